"""What other budgets would buy, and the least that holds today's condition or keeps the NHS limit."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bowstring.fleet import exact, planners
from bowstring.fleet.portfolio import Portfolio
from bowstring.fleet.prices import solve_prices
from bowstring.fleet.problem import OverCommittedError, make_problem
from bowstring.fleet.risk import measure
from bowstring.fleet.simulation import simulate

FIRST_MULTIPLES = (0, 0.5, 1, 2, 4)  # of what the fleet would spend a year if money were no object
PRECISION = 1.1
MAX_REFINEMENTS = 8


class Sweep(NamedTuple):
    """Each answer is the least constant budget from which on all those tried do it, or None."""

    planner: str
    trials: pd.DataFrame
    holds_condition: float | None
    """The poor share of deck area is expected to end no higher than it is today."""
    keeps_nhs_limit: float | None
    """No year breaks the NHS limit, with the confidence asked for."""


def sweep_budgets(
    portfolio: Portfolio,
    planner: str,
    known: Mapping[float, dict[str, Any]],
    confidence: float,
    simulations: int,
    seed: int,
) -> Sweep:
    """Plan again on a ladder of budgets, then close in on each answer. `known` ones are not run again."""
    bridges = portfolio.bridges
    poor_today = 100 * np.average(portfolio.poor, weights=bridges["area"])
    trials: dict[float, dict[str, Any] | None] = dict(known)

    def attempt(budget: float) -> dict[str, Any] | None:
        if budget not in trials:
            try:
                problem = make_problem(portfolio, [budget])
            except OverCommittedError:
                trials[budget] = None
            else:
                prices = solve_prices(problem)
                futures = simulate(
                    problem, prices, planners.by_name(planner, problem, prices), simulations, seed
                )
                trials[budget] = measure(problem, futures)
        return trials[budget]

    inflated = max(1, 1 + portfolio.assumptions.cost_inflation) ** portfolio.years
    ample = _rounded(
        2 * (bridges["area"].sum() * portfolio.unit_cost.max() * inflated + portfolio.committed["cost"].sum())
    )
    free = make_problem(portfolio, [ample]).model
    need = exact.evaluate(free, exact.optimal_rule(free)).cost / free.years
    for multiple in FIRST_MULTIPLES:
        attempt(_rounded(multiple * need))

    def least_budget(meets: Callable[[dict[str, Any]], bool]) -> float | None:
        def passes(budget: float) -> bool:
            return (figures := attempt(budget)) is not None and meets(figures)

        # Large projects make results uneven, so a budget that passes below one that fails is not trusted.
        short = max(itertools.filterfalse(passes, list(trials)), default=None)
        if short is None:
            return 0.0
        enough = min((budget for budget in trials if budget > short), default=ample)
        if not passes(enough):
            return None
        for _ in range(MAX_REFINEMENTS):
            if enough <= PRECISION * short:
                break
            middle = _rounded(np.sqrt(short * enough) if short else enough / 4)
            short, enough = (short, middle) if passes(middle) else (middle, enough)
        return enough

    holds = least_budget(lambda figures: figures["final_poor_area_percent"] <= poor_today + 1e-9)
    keeps = None
    if bridges["on_nhs"].any():
        keeps = least_budget(lambda figures: figures["nhs_breach_chance"] <= 1 - confidence + 1e-9)
    shown = ["expected_cost", "final_poor_area_percent", "nhs_breach_chance"]
    rows = [{"budget": budget, **figures} for budget, figures in sorted(trials.items()) if figures]
    return Sweep(planner, pd.DataFrame(rows, columns=["budget", *shown]), holds, keeps)


def _rounded(budget: float) -> float:
    return float(f"{budget:.2g}")
