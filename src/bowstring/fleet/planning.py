"""`plan`: from an inventory and a budget to a work programme, with planners compared and risk measured."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bowstring.core.errors import UsageError
from bowstring.core.validation import validated
from bowstring.fleet import planners, risk
from bowstring.fleet.deterioration import Fit
from bowstring.fleet.inventory import Inventory, read_inventory
from bowstring.fleet.model_file import complete_model, model_entries, stated_scale
from bowstring.fleet.options import PlanOptions, TableOptions
from bowstring.fleet.portfolio import Portfolio, make_portfolio
from bowstring.fleet.prices import Prices, do_nothing_cost, solve_prices
from bowstring.fleet.problem import Problem, make_problem
from bowstring.fleet.programme import unfunded, work_programme
from bowstring.fleet.simulation import PROGRAMME_YEARS, simulate
from bowstring.fleet.sweep import Sweep, sweep_budgets
from bowstring.fleet.tables import Source

MAX_BRIDGE_YEARS = 5_000_000_000  # bridges x years x simulations
SIMULATIONS_RANGE, SIMULATED_BRIDGES = (50, 500), 2_000_000
SWEEP_BRIDGES, SWEEP_SIMULATIONS = 100_000, 200

Model = str | Path | Mapping[str, Any] | Fit | None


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
    if any(given.budget) and not problem.model.eligible[..., 1:].any():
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
