"""`plan`: from an inventory and a budget to a work programme, with planners compared and risk measured."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from bowstring.core.errors import UsageError, suggestion
from bowstring.core.validation import validated
from bowstring.fleet import planners, risk
from bowstring.fleet.cells import TableOptions
from bowstring.fleet.columns import plain
from bowstring.fleet.deterioration import Fit
from bowstring.fleet.inventory import Inventory, read_inventory
from bowstring.fleet.model_file import complete_model, model_entries, stated_scale
from bowstring.fleet.portfolio import Portfolio, make_portfolio
from bowstring.fleet.prices import Prices, do_nothing_cost, solve_prices
from bowstring.fleet.problem import Problem, make_problem
from bowstring.fleet.programme import unfunded, work_programme
from bowstring.fleet.records import RecordOptions
from bowstring.fleet.simulation import PROGRAMME_YEARS, simulate
from bowstring.fleet.sweep import Sweep, sweep_budgets
from bowstring.fleet.tables import Source

PLANNERS = ("do-nothing", "worst-first", "benefit-cost", "optimised", "learned")
MAX_YEARS = 100
MAX_BUDGET = 1e13
MAX_BRIDGE_YEARS = 5_000_000_000  # bridges x years x simulations
SIMULATIONS_RANGE, SIMULATED_BRIDGES = (50, 500), 2_000_000
SWEEP_BRIDGES, SWEEP_SIMULATIONS = 100_000, 200
MULTIPLES = {"": 1, "k": 1e3, "m": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "billion": 1e9}

Model = str | Path | Mapping[str, Any] | Fit | None


class PlanOptions(RecordOptions):
    budget: tuple[Annotated[float, Field(ge=0, le=MAX_BUDGET)], ...] = Field(min_length=1)
    """Dollars a year, such as 30e6 or 30M. With several, one for each year; the last goes on."""
    years: int = Field(30, ge=1, le=MAX_YEARS)
    """The horizon."""
    start_year: int | None = Field(None, ge=1900, le=2200)
    """The calendar year of year 0, for reports and for committed projects."""
    planners: tuple[str, ...] = Field(PLANNERS, min_length=1)
    """The planners to compare."""
    use: str | None = None
    """Take the programme from this planner, even if another is recommended."""
    risk: float | None = Field(None, gt=0, le=1)
    """Make the learned planner act on the mean of this worst share of each bridge's futures, such as 0.25."""
    simulations: int | None = Field(None, ge=2, le=100_000)
    """Futures for each planner. By default 500, falling to 50 for the largest fleets."""
    sweep: bool = True
    """Also try other budgets, for fleets of up to 100,000 bridges."""
    confidence: float = Field(0.9, gt=0, lt=1)
    """How sure the sweep must be of keeping the NHS limit."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds every random draw."""

    @field_validator("budget", mode="before")
    @classmethod
    def _as_people_type_money(cls, value: Any) -> Any:
        amounts = [value] if isinstance(value, str) or np.ndim(value) == 0 else list(value)
        return [
            each for amount in amounts for each in (_dollars(amount) if isinstance(amount, str) else [amount])
        ]

    @field_validator("planners", mode="before")
    @classmethod
    def _known_planners(cls, value: Any) -> Any:
        names = re.findall(r"[^,\s]+", value if isinstance(value, str) else " ".join(map(str, value)))
        return sorted(set(map(_planner, names)), key=PLANNERS.index)

    @field_validator("use")
    @classmethod
    def _known_planner(cls, value: str | None) -> str | None:
        return value and _planner(value)


def _dollars(text: str) -> list[float]:
    """`$30,000,000` is one amount, and `10M,20M` is two."""
    text = text.strip().lower().replace("$", "").replace("_", "")
    parts = (
        [text.replace(",", "")] if re.fullmatch(r"\d{1,3}(,\d{3})+(\.\d*)?[a-z]*", text) else text.split(",")
    )
    found = [re.fullmatch(r"\s*(-?[\d.]+(?:e[-+]?\d+)?)\s*([a-z]*)\s*", part) for part in parts if part]
    decimal_comma = len(parts) > 1 and re.search(r"(^|,)[1-9]\d{0,2},\d", text)  # 1,5M is not $1 and then $5M
    if decimal_comma or not all(amount and amount[2] in MULTIPLES for amount in found):
        raise ValueError("Write dollars as in 30e6, 30M or 30000000")
    return [float(amount[1]) * MULTIPLES[amount[2]] for amount in found if amount]


def _planner(name: str) -> str:
    known = {plain(each): each for each in PLANNERS} | {"optimized": "optimised", "nothing": "do-nothing"}
    if plain(name) not in known:
        raise ValueError(f"The planners are {', '.join(PLANNERS)}.{suggestion(name, PLANNERS)}".rstrip("."))
    return known[plain(name)]


@dataclass(frozen=True)
class Plan:
    """Costs that span years are in today's dollars. `bowstring.save_plan` writes the report and its files."""

    inventory: Inventory
    portfolio: Portfolio
    options: PlanOptions
    simulations: int
    bound: float
    """No plan within the budget can expect to cost less."""
    do_nothing_cost: float
    planners: dict[str, dict[str, Any]]
    recommended: str
    """The planner with the lowest expected cost."""
    used: str
    """The planner that `programme` and `unfunded` come from."""
    programme: pd.DataFrame
    unfunded: pd.DataFrame
    outlooks: dict[str, pd.DataFrame]
    """For each planner, spending, loss and condition by year."""
    sweep: Sweep | None
    notes: list[str]

    @property
    def programme_years(self) -> int:
        return min(PROGRAMME_YEARS, self.options.years)

    def as_dict(self) -> dict[str, Any]:
        """What `bowstring fleet plan --json` prints."""
        return {
            "inventory": self.inventory.summary(),
            "budget": self.outlooks[self.used]["budget"].tolist(),
            "years": self.options.years,
            "simulations": self.simulations,
            "bound": self.bound,
            "do_nothing_cost": self.do_nothing_cost,
            "planners": self.planners,
            "recommended": self.recommended,
            "used": self.used,
            "programme": self.programme.to_dict("records"),
            "unfunded": {"bridges": len(self.unfunded), "cost": float(self.unfunded["cost"].sum())},
            "by_year": self.outlooks[self.used].to_dict("records"),
            "sweep": self.sweep and {**self.sweep._asdict(), "trials": self.sweep.trials.to_dict("records")},
            "notes": self.notes,
        }


def plan(
    source: Source,
    budget: float | str | Sequence[float | str],
    model: Model = None,
    *,
    commit: Source | None = None,
    exclude: Source | None = None,
    progress: Callable[[str], None] = lambda _: None,
    **options: Any,
) -> Plan:
    """Plan the bridges in `source` under a hard yearly budget. `options` are the fields of `PlanOptions`.

    `model` is a model file, a mapping of its entries, or a `Fit`; what it leaves out takes the default.
    `commit` and `exclude` are tables of projects. `progress` is told of each stage as it starts.
    """
    given = validated(PlanOptions, {**options, "budget": budget}, "fleet plan")
    if given.use not in (None, *given.planners) or (given.risk and "learned" not in given.planners):
        needed = "learned" if given.use in (None, *given.planners) else given.use
        raise UsageError(f"--use and --risk apply to a planner that is run: add {needed} to --planners.")
    progress("Reading the inventory")
    inventory, portfolio = _read(source, model, commit, exclude, given)
    bridges = len(portfolio.bridges)
    simulations = given.simulations or int(np.clip(SIMULATED_BRIDGES // bridges, *SIMULATIONS_RANGE))
    if bridges * given.years * simulations > MAX_BRIDGE_YEARS:
        raise UsageError(
            f"Bridges x years x simulations is over the limit of {MAX_BRIDGE_YEARS:,}. Simulate fewer."
        )

    progress("Pricing the budget")
    problem = make_problem(portfolio, given.budget)
    prices = solve_prices(problem)
    idle_cost = do_nothing_cost(problem, prices)
    saving = idle_cost - prices.bound
    futures, figures = {}, {}
    for name in given.planners:
        progress(f"Planning and simulating: {name}")
        futures[name] = simulate(
            problem, prices, _worth(name, problem, prices, given), simulations, given.seed
        )
        measured = risk.measure(problem, futures[name])
        if name == "do-nothing":
            measured |= {"expected_cost": idle_cost, "standard_error": 0.0}
        gap = measured["expected_cost"] - prices.bound
        share = 1 - gap / saving if saving > 1e-9 * abs(idle_cost) else None
        figures[name] = {**measured, "gap_to_bound": gap, "share_of_saving": share}
    recommended = min(figures, key=lambda name: (round(figures[name]["expected_cost"]), name != "optimised"))
    used = given.use or recommended
    programme = work_programme(problem, prices, futures[used])

    sweep, notes = None, inventory.notes + portfolio.notes
    if given.sweep and bridges > SWEEP_BRIDGES:
        notes.append(f"Other budgets were not tried: the sweep takes up to {SWEEP_BRIDGES:,} bridges.")
    elif given.sweep:
        progress("Trying other budgets")
        swept = "optimised" if used in ("do-nothing", "learned") else used
        known = {given.budget[0]: figures[swept]} if swept in figures and len(set(given.budget)) == 1 else {}
        sweep = sweep_budgets(
            portfolio, swept, known, given.confidence, min(simulations, SWEEP_SIMULATIONS), given.seed
        )
    if not problem.model.eligible[..., 1:].any():
        notes.append("The budget pays for no work on any bridge. It is in dollars: write 30 million as 30M.")
    return Plan(
        inventory=inventory,
        portfolio=portfolio,
        options=given,
        simulations=simulations,
        bound=prices.bound,
        do_nothing_cost=idle_cost,
        planners=figures,
        recommended=recommended,
        used=used,
        programme=programme,
        unfunded=unfunded(problem, programme),
        outlooks={name: risk.outlook(problem, each) for name, each in futures.items()},
        sweep=sweep,
        notes=notes,
    )


def _read(
    source: Source, model: Model, commit: Source | None, exclude: Source | None, given: PlanOptions
) -> tuple[Inventory, Portfolio]:
    name = str(model) if isinstance(model, str | Path) else "the model"
    entries = model_entries(model.model.model_dump(exclude_none=True) if isinstance(model, Fit) else model)
    entries |= given.model_dump(include={"fair_from", "poor_from"}, exclude_none=True)
    class_by = str(entries["class_by"]) if entries.get("classes") and entries.get("class_by") else None
    inventory = read_inventory(source, given, stated_scale(entries, name), class_by)
    assumptions = complete_model(entries, inventory.scale, name)
    reading = TableOptions(decimal=given.decimal)
    return inventory.on(assumptions.scale), make_portfolio(
        inventory, assumptions, given.years, commit, exclude, given.start_year, reading
    )


def _worth(name: str, problem: Problem, prices: Prices, given: PlanOptions) -> np.ndarray:
    if name == "learned":
        from bowstring.fleet.learned import learned  # the only planner that needs JAX

        return learned(problem, given.risk, given.seed)
    if name == "optimised":
        return planners.tuned_optimised(problem, prices, given.seed)
    return planners.by_name(name, problem, prices)
