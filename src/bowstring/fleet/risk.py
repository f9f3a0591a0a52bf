"""What the simulated futures say of a plan's risk."""

from typing import Any

import numpy as np
import pandas as pd

from bowstring.fleet.inventory import NHS_POOR_LIMIT_PERCENT
from bowstring.fleet.portfolio import Portfolio
from bowstring.fleet.problem import Problem
from bowstring.fleet.scales import BANDS, POOR
from bowstring.fleet.simulation import Futures

BAND = (0.05, 0.95)
TAIL = 0.05
PENALTY_YEARS = 3  # this many in a row over the limit force a state to set funds aside


def tail_risk(cost: np.ndarray, tail: float = TAIL) -> tuple[float, float]:
    """The value at risk, which all but `tail` of the costs stay within, and the mean of that tail (CVaR)."""
    at_risk = np.quantile(cost, 1 - tail, method="inverted_cdf")
    return float(at_risk), float(at_risk + np.maximum(cost - at_risk, 0).mean() / tail)


def poor_percent(futures: Futures) -> np.ndarray:
    return 100 * futures.area[..., POOR] / futures.area.sum(-1).clip(1e-9)


def nhs_poor_percent(portfolio: Portfolio, futures: Futures) -> np.ndarray | None:
    nhs_area = portfolio.bridges["area"] @ portfolio.bridges["on_nhs"]
    return 100 * futures.nhs_poor_area / nhs_area if nhs_area else None


def measure(problem: Problem, futures: Futures) -> dict[str, Any]:
    """One planner's figures. Costs are in today's dollars."""
    cost, (at_risk, beyond) = futures.cost_without_luck, tail_risk(futures.cost)
    expected, loss = cost.mean(), (futures.loss @ problem.present_value[: problem.years]).mean()
    figures = {
        "expected_cost": float(expected),
        "standard_error": float(cost.std(ddof=1) / np.sqrt(len(cost))),
        "simulated_cost": {
            "work": float(max((futures.cost - futures.afterwards).mean() - loss, 0)),
            "loss": float(loss),
            "afterwards": float(futures.afterwards.mean()),
        },
        "var_95": at_risk,
        "cvar_95": beyond,
        "most_spent_in_a_year": float(futures.spent.max()),
        "final_poor_area_percent": float(poor_percent(futures)[:, -1].mean()),
        "nhs_breach_chance": None,
        "nhs_penalty_chance": None,
    }
    if (nhs_poor := nhs_poor_percent(problem.portfolio, futures)) is not None:
        over = np.pad(nhs_poor > NHS_POOR_LIMIT_PERCENT, ((0, 0), (0, PENALTY_YEARS)))
        in_a_row = np.lib.stride_tricks.sliding_window_view(over, PENALTY_YEARS, axis=1).all(-1)
        figures |= {
            "nhs_breach_chance": float(over.any(1).mean()),
            "nhs_penalty_chance": float(np.any(in_a_row, axis=-1).mean()),
        }
    return figures


def outlook(problem: Problem, futures: Futures) -> pd.DataFrame:
    """A row for each year: means, with the 5th and 95th percentiles as `_low` and `_high`. Not discounted."""
    banded = {
        "spent": futures.spent,
        "loss": futures.loss,
        "poor_area_m2": futures.area[..., POOR],
        "poor_percent": poor_percent(futures),
    }
    table = pd.DataFrame({"year": range(problem.years), "budget": problem.budget[: problem.years]})
    if (nhs_poor := nhs_poor_percent(problem.portfolio, futures)) is not None:
        banded["nhs_poor_percent"] = nhs_poor
        table["nhs_breach_chance"] = (nhs_poor > NHS_POOR_LIMIT_PERCENT).mean(0)
    for name, values in banded.items():
        table[name] = values.mean(0)
        table[f"{name}_low"], table[f"{name}_high"] = np.quantile(values, BAND, axis=0)
    for band, name in enumerate(BANDS[:POOR]):
        table[f"{name}_percent"] = 100 * futures.area[..., band].mean(0) / problem.model.size.sum()
    return table
