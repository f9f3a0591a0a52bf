"""Work that is already decided: committed projects, and bridges or treatments that are ruled out."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bowstring.core.errors import UsageError
from bowstring.envs.maintenance_model import NOTHING
from bowstring.fleet import columns
from bowstring.fleet.cells import EARLIEST_YEAR, Cells
from bowstring.fleet.nbi import bridge_key
from bowstring.fleet.options import TableOptions
from bowstring.fleet.tables import Source, read_table

TWO_DIGIT_YEARS_FROM = 20  # 27 is likelier to mean 2027 than the 28th year of a plan


def read_committed(
    source: Source | None,
    bridges: pd.Series,
    treatments: Sequence[str],
    years: int,
    start_year: int | None,
    options: TableOptions,
) -> pd.DataFrame:
    """`asset` (a position in `bridges`), `year` from 0, `treatment`, and `cost` (NaN for the model's)."""
    if source is None:
        return pd.DataFrame({"asset": 0, "year": 0, "treatment": 0, "cost": 0.0}, index=[])
    cells = _read(source, ("treatment",), ("year", "cost"), options)
    asset, treatment, cost = _assets(cells, bridges), _treatments(cells, treatments), cells.dollars("cost")
    year = cells.numbers("year") if "year" in cells else np.zeros(len(asset))
    cut_short = (year >= TWO_DIGIT_YEARS_FROM) & (year < 100)
    if start_year is None:
        cells.reject(
            year >= EARLIEST_YEAR, "is a calendar year. Say which is year 0 with --start-year", "year"
        )
    else:
        year = np.where(year >= EARLIEST_YEAR, year - start_year, year)
    cells.reject(~np.isin(year, range(years)), f"is not among the {years} years planned, from 0", "year")
    cells.reject(cut_short, "may be a calendar year. Write it in full, with --start-year", "year")
    per_unit = {"per", "unit"} & set(columns.words(cells.table.header.get("cost", "")))
    cells.reject(bool(per_unit) & (cost > 0), "is a rate. Give the project's whole cost", "cost")
    cells.reject(treatment == NOTHING, f"is not one of {', '.join(treatments[1:])}", "treatment")
    cells.reject(cost < 0, "is negative", "cost")
    year = np.nan_to_num(year).astype(int)  # blank in a row of totals
    projects = pd.DataFrame({"asset": asset, "year": year, "treatment": treatment, "cost": cost})
    cells.reject(projects.duplicated(["asset", "year"]).to_numpy(), "already has a project that year", "id")
    return projects[cells.kept].reset_index(drop=True)


def read_excluded(
    source: Source | None, bridges: pd.Series, treatments: Sequence[str], options: TableOptions
) -> np.ndarray:
    """`[asset, treatment]`: what may never be done. A row that names no treatment rules out them all."""
    excluded = np.zeros((len(bridges), len(treatments)), bool)
    if source is not None:
        cells = _read(source, (), ("treatment",), options)
        excluded[_assets(cells, bridges)[cells.kept], _treatments(cells, treatments)[cells.kept]] = True
        excluded |= excluded[:, [NOTHING]]
        excluded[:, NOTHING] = False
    return excluded


def _read(
    source: Source, required: tuple[str, ...], optional: tuple[str, ...], options: TableOptions
) -> Cells:
    cells = Cells(read_table(source, lambda header: columns.of_projects(header, required, optional)), options)
    cells.leave_out_totals()
    return cells


def _assets(cells: Cells, bridges: pd.Series) -> np.ndarray:
    ids = bridges.tolist()
    exact = {bridge: at for at, bridge in enumerate(ids)}
    loose = {bridge_key(bridge): at for at, bridge in enumerate(ids)}
    if len(loose) < len(exact):  # the padding matters in this inventory
        loose = {}
    asset = cells.map("id", lambda text: exact.get(text, loose.get(bridge_key(text), -1)), int)
    cells.reject(asset < 0, f"is not among the bridges planned, whose ids look like '{ids[0]}'", "id")
    return asset


def _treatments(cells: Cells, treatments: Sequence[str]) -> np.ndarray:
    known = {"": NOTHING} | {columns.plain(name): at for at, name in enumerate(treatments) if at != NOTHING}
    treatment = cells.map("treatment", lambda text: known.get(columns.plain(text), -1), int)
    cells.reject(treatment < 0, f"is not one of {', '.join(treatments[1:])}", "treatment")
    return treatment


def require_no_conflict(committed: pd.DataFrame, excluded: np.ndarray, bridges: pd.Series) -> None:
    clashes = committed["asset"][excluded[committed["asset"], committed["treatment"]]]
    if len(clashes):
        raise UsageError(f"Bridge {bridges[clashes.iloc[0]]} has work that is both committed and excluded.")
