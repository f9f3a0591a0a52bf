import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bowstring.fleet.allocator import allocate, cut_off, first_fit

QUICK = settings(max_examples=50, derandomize=True, deadline=None)


@QUICK
@given(
    st.lists(st.tuples(st.integers(0, 60), st.lists(st.integers(1, 30), max_size=10)), min_size=1, max_size=4)
)
def test_first_fit_is_the_plain_loop(queues):
    expected = []
    for left, sizes in queues:
        for size in sizes:
            expected.append(size <= left)
            left -= size * expected[-1]
    queue = np.array([at for at, (_, sizes) in enumerate(queues) for _ in sizes], int)
    size = np.array([size for _, sizes in queues for size in sizes], float)
    taken, _ = first_fit(queue, size, np.array([capacity for capacity, _ in queues], float))
    assert taken.tolist() == expected


@QUICK
@given(
    sizes=st.lists(st.floats(1, 3000), min_size=1, max_size=12),
    budgets=st.lists(st.floats(0, 2e6), min_size=1, max_size=4),
    staged=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_any_values_give_eligible_work_within_every_years_budget(problem_for, sizes, budgets, staged, seed):
    problem = problem_for([5] * len(sizes), sizes, budgets, 4, staged_funding=staged, terminal_value="none")
    model, random = problem.model, np.random.default_rng(seed)
    room = np.tile(problem.budget, (3, 1))
    paid = np.zeros_like(room)
    for year in range(4):
        condition = random.integers(7, size=(3, len(sizes)))
        work = allocate(problem, year, random.normal(size=model.eligible.shape[1:]), condition, room)
        assert model.eligible[year, model.group, condition, work].all()
        due = np.einsum("a,fak->fk", model.size, problem.payments[year, model.group, work])
        paid[:, year : year + due.shape[1]] += due
    assert (paid <= problem.budget + 1e-4).all()
    assert room == pytest.approx(problem.budget - paid, abs=1e-4)


@pytest.mark.parametrize(
    ("budget", "chosen", "margin"),
    [(99, [0, 0], 5), (100, [1, 0], 3), (200, [1, 1], 0.5), (400, [2, 1], 0), (10_000, [2, 1], 0)],
)
def test_money_goes_to_the_most_gain_per_dollar(problem_for, budget, chosen, margin):
    treatments = {
        "patch": {"cost_per_m2": 100, "result": {4: 5, 5: 6}},
        "rebuild": {"cost_per_m2": 300, "result": {4: 9, 5: 9}},
    }
    problem = problem_for([4, 5], [1, 1], [10_000], 1, treatments=treatments, terminal_value="none")
    worth = np.zeros(problem.model.eligible.shape[1:])
    worth[0, 5], worth[0, 4] = (0, 500, 600), (0, 300, 250)
    room = np.full((1, len(problem.budget)), float(budget))
    assert allocate(problem, 0, worth, np.array([[5, 4]]), room).tolist() == [chosen]
    assert cut_off(problem, 0, worth, np.array([[0, 0, 0, 0, 1, 1, 0]]), budget) == margin
