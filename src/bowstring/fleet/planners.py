"""The planners that need no training.

A planner is a table `[year, group, state, treatment]` of what work is worth, in dollars a square metre, after
its cost. Only differences within a state matter. The allocator turns it into a year's work.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bowstring.envs.maintenance_model import NOTHING
from bowstring.fleet import exact
from bowstring.fleet.prices import Prices
from bowstring.fleet.problem import Problem
from bowstring.fleet.risk import tail_risk
from bowstring.fleet.scales import GOOD
from bowstring.fleet.simulation import simulate

HEAD_STARTS = (0.1, 0.03, 0.15)
TRIAL_YEARS, TRIAL_FUTURES, TRIAL_BRIDGES = 30, 100, 200_000
MORE_FUTURES_FOR_A_TAIL = 10


def do_nothing(problem: Problem) -> np.ndarray:
    return np.zeros(problem.model.eligible.shape)


def worst_first(problem: Problem) -> np.ndarray:
    """The worst bridges first, each with the cheapest work that makes it good, or else does the most."""
    model, portfolio = problem.model, problem.portfolio
    states, bands = np.arange(len(model.states))[:, None], np.array(portfolio.assumptions.scale.bands)
    helps = model.eligible & (portfolio.result < states) & (bands[states] != GOOD)
    shortfall = np.where(bands[portfolio.result] == GOOD, 0, portfolio.result)
    preference = shortfall + portfolio.unit_cost / (1 + portfolio.unit_cost.max())
    choice = np.where(helps, preference, np.inf).argmin(-1, keepdims=True)
    chosen = helps & (np.arange(len(model.treatments)) == choice)
    return chosen * states * problem.payments[:, :, None, :, 0].clip(np.finfo(np.float32).eps)


def benefit_cost(problem: Problem) -> np.ndarray:
    """The loss that work avoids if the bridge is then left alone, for each dollar of its whole cost."""
    model = problem.model
    worth = (model.transition * exact.rewards(model)).sum(-1)
    for year in reversed(range(model.years - 1)):
        worth[year] += model.discount * exact.expected(model, worth[year + 1, ..., NOTHING])
    return (worth - worth[..., [NOTHING]]) * problem.share_paid_at_once[:, :, None]


def optimised(problem: Problem, prices: Prices, head_start: float = HEAD_STARTS[0]) -> np.ndarray:
    """Later years' money is charged at its price. This year's is not: it would lapse, so it is rationed."""
    rationed = _price_then(problem, prices) * problem.payments[:, :, None, :, 0]
    return prices.values + rationed + head_start * bulk(problem, prices)


def bulk(problem: Problem, prices: Prices) -> np.ndarray:
    """What work takes from this year's budget, at its price, times its share of that budget.

    Values for a square metre cannot see that a large project no longer fits after small ones of nearly the
    same merit, year after year. A part of this is added to them as a head start.
    """
    payment, budget = problem.payments[:, :, None, :, 0], problem.budget[: problem.model.years]
    share = payment * problem.typical_size[:, None, None] / budget.clip(1)[:, None, None, None]
    return (1 + _price_then(problem, prices)) * payment * share.clip(max=1)


def _price_then(problem: Problem, prices: Prices) -> np.ndarray:
    return (prices.by_year / problem.present_value)[: problem.model.years, None, None, None]


def by_name(name: str, problem: Problem, prices: Prices) -> np.ndarray:
    if name == "optimised":
        return optimised(problem, prices)
    return {"do-nothing": do_nothing, "worst-first": worst_first, "benefit-cost": benefit_cost}[name](problem)


def tuned_optimised(problem: Problem, prices: Prices, seed: int) -> np.ndarray:
    return best_in_trial(problem, prices, [optimised(problem, prices, each) for each in HEAD_STARTS], seed)


def best_in_trial(
    problem: Problem, prices: Prices, tables: Sequence[np.ndarray], seed: int, tail: float | None = None
) -> np.ndarray:
    """The table that costs least in a short trial, on average or in the worst `tail` of the futures.

    The trial's draws are not used again, and its length is fixed so that the horizon cannot sway it. The
    first table stands for a fleet too large to try.
    """
    futures = min(TRIAL_FUTURES, TRIAL_BRIDGES // len(problem.model.size))
    if futures == 0:
        return tables[0]
    trial = replace(
        problem, portfolio=replace(problem.portfolio, years=min(TRIAL_YEARS, problem.model.years))
    )

    def cost(worth: np.ndarray) -> float:
        tried = simulate(trial, prices, worth, futures * (MORE_FUTURES_FOR_A_TAIL if tail else 1), seed + 1)
        return tail_risk(tried.cost, tail)[1] if tail else tried.cost_without_luck.mean()

    return min(tables, key=cost)
