"""The linear programme: what a dollar of each year's budget is worth, and the cost that no plan can beat.

It holds each budget only on average and treats deck area as divisible, so it runs over groups and states
and its size does not depend on the number of bridges.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from bowstring.core.errors import BowstringError
from bowstring.envs.maintenance_model import NOTHING
from bowstring.fleet import exact
from bowstring.fleet.problem import Problem


class Prices(NamedTuple):
    by_year: np.ndarray
    """What one more dollar in each year's budget would save, in today's dollars."""
    values: np.ndarray
    """`[year, group, state, treatment]`: action values when work also pays for the budget that it takes."""
    bound: float


def solve_prices(problem: Problem) -> Prices:
    return at_prices(problem, _budget_duals(problem))


def do_nothing_cost(problem: Problem, prices: Prices) -> float:
    """The exact expected cost of doing only the committed work until the horizon."""
    eligible = problem.model.eligible.copy()
    idle = eligible[: problem.years]
    idle[..., NOTHING + 1 :] &= ~idle[..., [NOTHING]]
    by_year = np.where(counts_afterwards(problem), prices.by_year, 0)
    return at_prices(replace(problem, model=problem.model._replace(eligible=eligible)), by_year).bound


def counts_afterwards(problem: Problem) -> np.ndarray:
    """`[year]`: the years that the terminal value stands for."""
    return (np.arange(len(problem.budget)) >= problem.years) & (problem.model.years > problem.years)


def at_prices(problem: Problem, by_year: np.ndarray) -> Prices:
    """By weak duality this is a bound for any prices, so it does not rest on the solver's tolerance."""
    model = problem.model
    values = exact.action_values(model._replace(charge=model.charge + problem.budget_charge(by_year)))
    priced_cost = -(exact.starting_size(model) * values[0].max(-1)).sum()
    return Prices(by_year, values, float(priced_cost - by_year @ problem.budget))


def _budget_duals(problem: Problem) -> np.ndarray:
    """A variable is the share of the fleet's area in one year, group and state that gets one treatment."""
    model = problem.model
    year, group, state, work = np.nonzero(model.eligible)
    cells = np.arange(np.prod(model.eligible.shape[:-1])).reshape(model.eligible.shape[:-1])
    reward = (model.transition * exact.rewards(model)).sum(-1)[year, group, state, work]
    total, dollars = model.size.sum(), max(np.abs(reward).mean(), 1.0)

    leaving = sparse.coo_array((np.ones(len(year)), (cells[year, group, state], np.arange(len(year)))))
    onward = model.transition[group, state, work] * (year < model.years - 1)[:, None]
    source, reached = np.nonzero(onward)
    arriving = sparse.coo_array(
        (onward[source, reached], (cells[year[source] + 1, group[source], reached], source)), leaving.shape
    )
    start = np.zeros(cells.shape)
    start[0] = exact.starting_size(model) / total

    due = problem.payments[year, group, work] / dollars
    payer, later = np.nonzero(due)
    spending = sparse.coo_array(
        (due[payer, later], (year[payer] + later, payer)), (len(problem.budget), len(year))
    )
    solution = optimize.linprog(
        -reward * problem.present_value[year] / dollars,
        A_ub=spending,
        b_ub=problem.budget / (total * dollars),
        A_eq=leaving - arriving,
        b_eq=start.ravel(),
        method="highs-ipm",
    )
    if not solution.success:
        raise BowstringError(f"The budget's linear programme could not be solved: {solution.message}")
    return np.maximum(-solution.ineqlin.marginals, 0)
