"""Saving a bridge plan. `bowstring.fleet` has the calls that make one."""

import itertools
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from bowstring.core.errors import UsageError
from bowstring.core.files import replacing

if TYPE_CHECKING:
    from bowstring.fleet.planning import Plan

PLAN_FILES = {
    "report": "report.html",
    "workbook": "plan.xlsx",
    "layer": "bridges.geojson",
    "programme": "programme.csv",
    "unfunded": "unfunded.csv",
    "left_out": "left-out.csv",
    "model": "model-used.yaml",
}
FIGURE_FOLDER = "plan-figures"


def save_plan(
    plan: "Plan", folder: str | Path, overwrite: bool = False, figures: bool = False
) -> dict[str, Path]:
    """Write the report, workbook, map layer and lists, and with `figures` each figure as PNG and PDF."""
    from bowstring.reports.plan_geojson import write_geojson
    from bowstring.reports.plan_page import write_plan_page
    from bowstring.reports.plan_spreadsheets import write_csv, write_workbook
    from bowstring.reports.plan_text import in_users_terms

    folder = Path(folder)
    require_room_for_plan(folder, overwrite)
    paths = {kind: folder / name for kind, name in PLAN_FILES.items()}
    lists = {"programme": plan.programme, "unfunded": plan.unfunded, "left_out": plan.inventory.left_out}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write_workbook(plan, paths["workbook"])
        write_plan_page(plan, paths["report"], folder / FIGURE_FOLDER if figures else None)
        write_geojson(plan, paths["layer"])
        for kind, table in lists.items():
            write_csv(in_users_terms(plan, table), paths[kind])
        with replacing(paths["model"]) as scratch:
            scratch.write_text(
                plan.portfolio.assumptions.as_yaml("The model behind this plan."), encoding="utf-8"
            )
    except OSError as error:
        raise UsageError(f"Cannot write in {folder}: {error.strerror}.") from error
    return paths


def require_room_for_plan(folder: Path, overwrite: bool) -> None:
    """Call this before planning too, so that no one waits for a plan that cannot be saved."""
    try:
        for name in (*PLAN_FILES.values(), FIGURE_FOLDER):
            if (folder / name).exists() and not overwrite:
                raise UsageError(f"{folder} already holds {name}. Choose another --out, or use --overwrite.")
        tempfile.TemporaryFile(dir=next(filter(Path.exists, (folder, *folder.absolute().parents)))).close()
    except OSError as error:
        raise UsageError(f"Cannot write in {folder}: {error.strerror}.") from error


def new_plan_folder(inventory: Path) -> Path:
    """plans/NAME, or plans/NAME-2 and so on if that is taken."""
    names = itertools.chain([inventory.stem], (f"{inventory.stem}-{number}" for number in itertools.count(2)))
    return next(folder for name in names if not (folder := Path("plans", name)).exists())
