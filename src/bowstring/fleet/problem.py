"""A portfolio under a budget, as a maintenance model and the payments that each piece of work needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bowstring.core.errors import UsageError
from bowstring.envs.maintenance_model import NOTHING, MaintenanceModel
from bowstring.fleet import exact
from bowstring.fleet.portfolio import Portfolio

# With a terminal value, decisions look this far ahead whatever horizon is reported, so it cannot sway them.
LOOK_AHEAD_YEARS, YEARS_PAST_HORIZON = 60, 20
SETTLING_YEARS = 100  # enough for the value of carrying on for ever to settle
STAGES = np.array([2, 3, 5, 10, 15, 20, 30])
INSTALMENT_SHARE = 0.5  # of a year's budget, so that one project leaves room for the rest
TYPICAL_YEARS = 10
RULED_OUT = 0
ROUNDING = 1e-6  # dollars; work that costs exactly the budget must fit
MAX_CHOICES = 1_000_000


@dataclass(frozen=True)
class Problem:
    portfolio: Portfolio
    model: MaintenanceModel
    """Rewards are negative dollars a square metre. It may run past the portfolio's horizon."""
    budget: np.ndarray
    """`[year]`, on past the model's last year for as long as an instalment can be due."""
    inflation: np.ndarray
    """`[year]`: the cost of work, relative to today's."""
    payments: np.ndarray
    """`[year, group, treatment, years later]`, in dollars a square metre."""
    forced: np.ndarray
    """`[year, group]`: the committed treatment, or NOTHING."""
    reserved: np.ndarray
    """`[year]`: what committed projects take from the budget."""

    @property
    def years(self) -> int:
        return self.portfolio.years

    @cached_property
    def edges(self) -> np.ndarray:
        """Group `g` is the assets from `edges[g]` up to `edges[g + 1]`, the largest first."""
        return np.searchsorted(self.model.group, np.arange(len(self.model.weight) + 1))

    @cached_property
    def typical_size(self) -> np.ndarray:
        """`[group]`: the mean size of the bridge that a square metre belongs to."""
        model = self.model
        return np.bincount(model.group, model.size**2) / np.bincount(model.group, model.size)

    @cached_property
    def present_value(self) -> np.ndarray:
        """`[year]`: what a dollar then is worth today."""
        return self.model.discount ** np.arange(len(self.budget))

    @property
    def share_paid_at_once(self) -> np.ndarray:
        """`[year, group, treatment]`: the first payment, as a share of the cost."""
        cost = self.model.cost
        return np.divide(self.payments[..., 0], cost, out=np.ones_like(cost), where=cost > 0)

    def budget_charge(self, prices: np.ndarray) -> np.ndarray:
        """`[year, group, treatment]`: the worth of the budget that work takes, in that year's dollars.

        `prices` has the worth today of a dollar in each year's budget.
        """
        years, *_, stages = self.payments.shape
        ahead = np.lib.stride_tricks.sliding_window_view(prices, stages)[:years]
        return np.einsum("ygak,yk->yga", self.payments, ahead / self.present_value[:years, None])


class OverCommittedError(UsageError):
    """The committed projects alone break the budget."""


def make_problem(portfolio: Portfolio, budgets: Sequence[float]) -> Problem:
    """`budgets` runs from year 0, and its last amount goes on for every later year."""
    bridges, assumptions = portfolio.bridges, portfolio.assumptions
    continuing = assumptions.terminal_value == "continuing"
    years = max(LOOK_AHEAD_YEARS, portfolio.years + YEARS_PAST_HORIZON) if continuing else portfolio.years
    budget = np.array(budgets, float)[np.minimum(np.arange(years + STAGES[-1]), len(budgets) - 1)]
    inflation = (1 + assumptions.cost_inflation) ** np.arange(years)
    discount = 1 / (1 + assumptions.discount_rate)
    buys = budget[:years] / inflation + ROUNDING  # each year's budget at today's prices

    size = bridges["area"].to_numpy()
    price = size[:, None] * portfolio.unit_cost
    stages = _stages(price, buys, discount, assumptions.staged_funding)
    committed = _priced_commitments(portfolio, budget, inflation, discount)
    own_stages = np.bincount(committed["asset"], committed["stages"] * (1.0 + committed["year"]), len(size))
    alike = np.c_[bridges[["kind", "weight", "terms"]], stages, price <= buys[0], own_stages]
    group = np.r_[0, (alike[1:] != alike[:-1]).any(axis=1).cumsum()]
    largest = np.flatnonzero(np.diff(group, prepend=-1))
    smallest = np.r_[largest[1:], len(size)] - 1
    _require_solvable(years * len(largest) * portfolio.suitable.sum(), len(largest))

    cost = np.tile(inflation[:, None, None] * portfolio.unit_cost, (1, len(largest), 1))
    stages = np.where(price[largest] <= buys[:, None, None], 1, stages[largest])
    first_payment = price[smallest] * _instalment(stages.clip(1), discount)
    allowed = (stages != RULED_OUT) & (first_payment <= buys[:, None, None]) & ~portfolio.excluded[largest]
    eligible = allowed[:, :, None] & portfolio.suitable
    forced = np.full(cost.shape[:2], NOTHING)
    area = np.bincount(group, size)
    for (year, members), projects in committed.groupby(["year", group[committed["asset"]]]):
        work = forced[year, members] = projects["treatment"].iloc[0]
        cost[year, members, work] = projects["cost"].sum() / area[members]
        stages[year, members, work] = projects["stages"].max()
        eligible[: year + 1, members, :, NOTHING + 1 :] = False  # it waits for its project
    for year, members in zip(*np.nonzero(forced), strict=True):
        eligible[year, members] = np.arange(cost.shape[-1]) == forced[year, members]

    stages = stages.clip(1)
    payments = (cost * _instalment(stages, discount))[..., None] * (
        np.arange(stages.max()) < stages[..., None]
    )
    reserved = np.zeros(len(budget))
    for year, members in zip(*np.nonzero(forced), strict=True):
        reserved[year : year + stages.max()] += area[members] * payments[year, members, forced[year, members]]
    _require_commitments_fit(reserved, budget)

    states = np.eye(len(assumptions.states), dtype=np.float32)
    weight = bridges["weight"].to_numpy()[largest]
    model = MaintenanceModel(
        states=assumptions.scale.states,
        treatments=portfolio.treatments,
        transition=portfolio.wear[bridges["kind"].to_numpy()[largest]][:, portfolio.result],
        eligible=eligible,
        cost=cost,
        charge=cost,  # instalments carry interest at the discount rate, so they are worth the cost
        benefit=-np.tile(assumptions.loss_per_m2, (len(states), 1)),
        weight=weight,
        final_value=np.zeros((len(largest), len(states))),
        discount=discount,
        traits=weight[:, None],
        size=size,
        group=group,
        start=states[bridges["state"]],
    )
    if continuing:
        model = model._replace(final_value=_value_of_carrying_on(model))
    return Problem(portfolio, model, budget, inflation, payments, forced, reserved)


def _instalment(stages: np.ndarray, discount: float) -> np.ndarray:
    """Each of `stages` equal yearly payments, the first at once, that are together worth one dollar."""
    return 1 / (discount ** np.arange(STAGES[-1])).cumsum()[stages - 1]


def _stages(price: np.ndarray, buys: np.ndarray, discount: float, staged: bool) -> np.ndarray:
    """Over how many years work at each price is paid, or RULED_OUT."""
    at_once = np.where(price <= buys.max(), 1, RULED_OUT)
    funded = buys[:TYPICAL_YEARS][buys[:TYPICAL_YEARS] > ROUNDING]
    if not staged or not len(funded):
        return at_once
    typical = np.median(funded)
    dearest = INSTALMENT_SHARE * typical / _instalment(STAGES, discount)
    dearest[-1] /= INSTALMENT_SHARE  # the longest schedule may take the whole budget
    spread = np.r_[STAGES, RULED_OUT][np.searchsorted(dearest, price)]
    return np.where(price <= typical, 1, np.where(spread == RULED_OUT, at_once, spread))


def _priced_commitments(
    portfolio: Portfolio, budget: np.ndarray, inflation: np.ndarray, discount: float
) -> pd.DataFrame:
    committed = portfolio.committed
    year, area = committed["year"].to_numpy(), portfolio.bridges["area"].to_numpy()[committed["asset"]]
    usual = area * portfolio.unit_cost[committed["treatment"]] * inflation[year]
    cost = np.where(committed["cost"].isna(), usual, committed["cost"])
    stages = _stages(cost, budget + ROUNDING, discount, portfolio.assumptions.staged_funding)
    return committed.assign(cost=cost, stages=np.where(cost <= budget[year] + ROUNDING, 1, stages.clip(1)))


def _require_commitments_fit(reserved: np.ndarray, budget: np.ndarray) -> None:
    for year in np.flatnonzero(reserved > budget + ROUNDING):
        raise OverCommittedError(
            f"Committed projects need ${reserved[year]:,.0f} in year {year}, but its budget is "
            f"${budget[year]:,.0f}. Move a project to another year, or raise the budget."
        )


def _require_solvable(choices: int, groups: int) -> None:
    if choices > MAX_CHOICES:
        raise UsageError(
            f"Classes, weights and commitments split these bridges into {groups:,} groups, with {choices:,} "
            f"choices over the years; the limit is {MAX_CHOICES:,}. Use fewer classes or weights."
        )


def _value_of_carrying_on(model: MaintenanceModel) -> np.ndarray:
    """`[group, state]`: the value of being well looked after from then on, at the last year's costs."""
    last = np.full(SETTLING_YEARS, -1)
    steady = model._replace(eligible=model.eligible[last], cost=model.cost[last], charge=model.charge[last])
    return exact.action_values(steady)[0].max(-1)
