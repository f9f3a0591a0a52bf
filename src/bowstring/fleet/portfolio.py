"""An inventory joined to a model file: everything about a plan but its budget."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bowstring.core.errors import UsageError
from bowstring.envs.maintenance_model import NOTHING
from bowstring.fleet.columns import plain
from bowstring.fleet.inventory import Inventory
from bowstring.fleet.model_file import ModelFile
from bowstring.fleet.options import TableOptions
from bowstring.fleet.projects import read_committed, read_excluded, require_no_conflict
from bowstring.fleet.scales import POOR
from bowstring.fleet.tables import Source

# Bridges are planned in groups, so weights are rounded to a ladder with this ratio between its rungs.
WEIGHT_STEP = 1.25
WEIGHT_RANGE = (0.1, 10.0)
WEIGHED_BY = {"traffic": "traffic", "detour": "detour", "nhs": "on_nhs"}


@dataclass(frozen=True)
class Portfolio:
    bridges: pd.DataFrame
    """The inventory's columns with `state`, `kind` (its row of `wear`), `weight` and `terms`.

    Bridges with the same commitments and exclusions have the same `terms`. Like bridges are together, the
    largest first and then by id, so that the order of the file's rows cannot change a plan.
    """
    assumptions: ModelFile
    years: int
    committed: pd.DataFrame
    excluded: np.ndarray
    notes: list[str]

    @property
    def treatments(self) -> tuple[str, ...]:
        return ("nothing", *self.assumptions.treatments)

    @property
    def unit_cost(self) -> np.ndarray:
        return np.array([0, *(work.cost_per_m2 for work in self.assumptions.treatments.values())])

    @property
    def poor(self) -> np.ndarray:
        """`[asset]`: whether each bridge is poor today."""
        return np.array(self.assumptions.scale.bands)[self.bridges["state"]] == POOR

    @cached_property
    def wear(self) -> np.ndarray:
        """`[kind, state, next state]`."""
        return np.array([wear.matrix() for wear in (self.assumptions, *self.assumptions.classes.values())])

    @cached_property
    def suitable(self) -> np.ndarray:
        """`[state, treatment]`: the work that each condition is eligible for."""
        states = range(len(self.assumptions.states))
        return np.array(
            [[True, *(state in result for result in self.assumptions.results())] for state in states]
        )

    @cached_property
    def result(self) -> np.ndarray:
        """`[state, treatment]`: the state just after the work.

        Committed work goes ahead in any state. It then lifts a bridge as it would from the nearest eligible
        state: to the same result from above it, and by as many steps from below it.
        """
        states = np.arange(len(self.assumptions.states))
        columns = [states]
        for result in self.assumptions.results():
            nearest = np.array([min(result, key=lambda eligible: abs(eligible - state)) for state in states])
            lifted = np.array([result[state] for state in nearest]) + np.maximum(states - nearest, 0)
            columns.append(np.where(nearest == states, lifted, np.minimum(lifted, states)))
        return np.stack(columns, axis=1)


def make_portfolio(
    inventory: Inventory,
    assumptions: ModelFile,
    years: int,
    commit: Source | None = None,
    exclude: Source | None = None,
    start_year: int | None = None,
    options: TableOptions | None = None,
) -> Portfolio:
    notes: list[str] = []
    bridges = inventory.on(assumptions.scale).bridges.sort_values(
        ["area", "bridge"], ascending=[False, True], ignore_index=True
    )
    bridges["state"] = bridges.pop("condition")
    bridges["kind"] = _kinds(bridges, assumptions, notes)
    bridges["weight"] = _weights(bridges, assumptions, inventory.name, notes)

    treatments, options = ("nothing", *assumptions.treatments), options or TableOptions()
    committed = read_committed(commit, bridges["bridge"], treatments, years, start_year, options)
    excluded = read_excluded(exclude, bridges["bridge"], treatments, options)
    require_no_conflict(committed, excluded, bridges["bridge"])
    bridges["terms"] = _terms(committed, excluded)

    bridges = bridges.sort_values(["kind", "weight", "terms"], kind="stable")
    order = bridges.index.to_numpy()
    committed["asset"] = np.argsort(order)[committed["asset"]]
    return Portfolio(bridges.reset_index(drop=True), assumptions, years, committed, excluded[order], notes)


def _kinds(bridges: pd.DataFrame, assumptions: ModelFile, notes: list[str]) -> np.ndarray:
    if not assumptions.classes:
        return np.zeros(len(bridges), int)
    known = {plain(name): at for at, name in enumerate(assumptions.classes, start=1)}
    labels = bridges["class"].cat
    kinds = np.array([known.get(plain(label), 0) for label in labels.categories])[labels.codes]
    if others := (kinds == 0).sum():
        notes.append(f"{others:,} bridges are in none of the model's classes and wear at its general rates.")
    return kinds


def _weights(bridges: pd.DataFrame, assumptions: ModelFile, name: str, notes: list[str]) -> np.ndarray:
    """Each share of the loss follows its field, relative to that field's mean over the fleet's deck area."""
    weight = np.ones(len(bridges))
    for field, share in assumptions.weights:
        if share == 0:
            continue
        values = bridges[WEIGHED_BY[field]].to_numpy(float)
        known = ~np.isnan(values)
        if not values[known].any():
            raise UsageError(f"{name} gives no {field} to weigh by. Name its column: --columns {field}=NAME")
        relative = values / np.average(values[known], weights=bridges["area"][known])
        weight += share * np.nan_to_num(relative - 1)
        if not known.all():
            notes.append(f"{(~known).sum():,} bridges give no {field} and are weighed as average.")
    return WEIGHT_STEP ** np.round(np.log(weight.clip(*WEIGHT_RANGE)) / np.log(WEIGHT_STEP))


def _terms(committed: pd.DataFrame, excluded: np.ndarray) -> np.ndarray:
    schedules = np.zeros(len(excluded), int)
    numbered: dict[tuple, int] = {(): NOTHING}
    for asset, projects in committed.sort_values(["asset", "year"]).groupby("asset"):
        schedule = tuple(zip(projects["year"], projects["treatment"], strict=True))
        schedules[asset] = numbered.setdefault(schedule, len(numbered))
    treatments = excluded.shape[1]
    return (schedules << treatments) + excluded @ (1 << np.arange(treatments))
