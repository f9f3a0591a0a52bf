import numpy as np
import pytest

from bowstring.fleet import planners, risk, simulation
from bowstring.fleet.prices import do_nothing_cost, solve_prices
from bowstring.fleet.simulation import simulate

SIZES = np.random.default_rng(0).lognormal(5.5, 1, 60)
RATINGS = [3, 4, 5, 5, 6, 6, 6, 7, 8, 9] * 6


def agree(samples, mean):
    return abs(samples.mean() - mean) <= 4 * samples.std() / np.sqrt(len(samples))


@pytest.mark.parametrize("terminal_value", ["none", "continuing"])
def test_leaving_out_luck_keeps_the_mean_and_cuts_the_spread(problem_for, terminal_value):
    problem = problem_for(RATINGS, SIZES, [6e5], 12, terminal_value=terminal_value, cost_inflation=0.01)
    prices = solve_prices(problem)
    assert problem.payments.shape[-1] > 1  # some work is staged
    for name in ("worst-first", "optimised"):
        futures = simulate(problem, prices, planners.by_name(name, problem, prices), 1500, seed=1)
        assert agree(futures.cost - futures.cost_without_luck, 0)
        assert futures.cost_without_luck.std() < 0.6 * futures.cost.std()
        assert futures.cost.mean() > prices.bound
        assert futures.spent.max() <= 6e5
    idle = simulate(problem, prices, planners.do_nothing(problem), 1500, seed=1)
    assert agree(idle.cost, do_nothing_cost(problem, prices))


def test_wear_that_skips_states_or_improves_follows_its_matrix(problem_for, monkeypatch):
    monkeypatch.setattr(simulation, "BATCH_BRIDGES", 7000)
    matrix = np.array([[0.7, 0.2, 0.1], [0.15, 0.8, 0.05], [0, 0.1, 0.9]])
    model = {"states": ["good", "fair", "poor"], "annual_matrix": matrix.tolist(), "terminal_value": "none"}
    problem = problem_for(["fair"] * 100, [1] * 100, [0], 3, **model)
    futures = simulate(problem, solve_prices(problem), planners.do_nothing(problem), 300, seed=0)
    assert futures.area[:, -1].mean(0) == pytest.approx(100 * np.linalg.matrix_power(matrix, 3)[1], abs=1)
    assert not np.array_equal(futures.area[:70], futures.area[70:140])


def test_planners_meet_the_same_draws(problem_for):
    problem = problem_for([9] * 50, SIZES[:50], [1e6], 3, terminal_value="none")
    prices = solve_prices(problem)
    first, second = (
        simulate(problem, prices, planners.by_name(name, problem, prices), 200, 5)
        for name in ("do-nothing", "worst-first")
    )
    assert first.loss.any()
    assert np.array_equal(first.loss, second.loss)  # no bridge can reach a rating that is eligible in time


def test_tail_risk_by_hand():
    assert risk.tail_risk(np.arange(1.0, 101)) == (95, 98)
