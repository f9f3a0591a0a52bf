"""`bowstring fleet summary|fit|plan|example`."""

import dataclasses
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import tyro
from pydantic import BaseModel
from rich import box
from rich.console import Group
from rich.table import Column, Table

from bowstring import fleet
from bowstring.api.fleet import new_plan_folder, require_room_for_plan, save_plan
from bowstring.cli.output import Result, parse
from bowstring.core.errors import UsageError, suggestion
from bowstring.fleet.options import FitOptions, PlanOptions, RecordOptions
from bowstring.reports import plan_text
from bowstring.reports.plan_fit_text import fit_text
from bowstring.reports.wording import TextTable

# These are typed as words, and the options themselves make sense of them.
TYPED_AS_WORDS = ("budget", "columns")


@dataclasses.dataclass(kw_only=True)
class _Summary:
    """Count good, fair and poor bridges and deck area, and account for every row left out."""

    file: tyro.conf.Positional[Path]
    """An FHWA delimited file, an InfoBridge export, or your own CSV or xlsx with id, condition and size."""


@dataclasses.dataclass(kw_only=True)
class _Fit:
    """Fit how fast bridges wear, back-test it, and write a model file for fleet plan."""

    files: tyro.conf.Positional[list[Path]]
    """Inventories of several years, a history table, or a table of before, after and interval."""
    out: Path | None = None
    """The model file to write."""
    overwrite: bool = False
    """Replace that file if it exists."""


@dataclasses.dataclass(kw_only=True)
class _Plan:
    """Plan work under a hard yearly budget, and write a report, a workbook and a map layer."""

    file: tyro.conf.Positional[Path]
    """The inventory, as for fleet summary."""
    model: Path | None = None
    """A model file with your wear, treatments and costs. What it leaves out takes the default."""
    commit: Path | None = None
    """A table of committed projects: bridge, treatment, and optionally year and cost."""
    exclude: Path | None = None
    """A table of bridges to leave alone: bridge, and optionally the one treatment to rule out."""
    out: Path | None = None
    """The folder to write. By default, a new one under plans/."""
    overwrite: bool = False
    """Replace a plan that is already in that folder."""
    figures: bool = False
    """Also save each figure as PNG and PDF."""


@dataclasses.dataclass(kw_only=True)
class _Example:
    """Write synthetic inventories and the default model, to try the other commands on."""

    folder: tyro.conf.Positional[Path] = Path("fleet-example")
    """Where to write them."""


def _parse(
    name: str, own: type, options: type[BaseModel], arguments: Sequence[str]
) -> tuple[Any, dict[str, Any]]:
    """A command's own arguments, and apart from them the options that it shares with its Python call."""
    fields = []
    for option, field in sorted(
        options.model_fields.items(), key=lambda item: item[0] in RecordOptions.model_fields
    ):
        kind, default = (
            (tuple[str, ...], ()) if option in TYPED_AS_WORDS else (field.annotation, field.default)
        )
        described = Annotated[kind, tyro.conf.arg(help=field.description)]  # type: ignore[valid-type]
        fields.append(
            (
                option,
                described,
                dataclasses.field() if field.is_required() else dataclasses.field(default=default),
            )
        )
    command = dataclasses.make_dataclass(
        name, fields, bases=(own,), namespace={"__doc__": own.__doc__}, kw_only=True
    )
    given = parse(command, f"fleet {name}", arguments)
    return given, {option: getattr(given, option) for option in options.model_fields}


def _table(table: TextTable) -> Table:
    columns = [
        Column(name, justify="right" if index in table.numeric else "left", overflow="fold")
        for index, name in enumerate(table.header)
    ]
    shown = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in table.rows:
        shown.add_row(*row)
    return shown


def _shown(*parts: str | TextTable) -> Group:
    return Group(*(part if isinstance(part, str) else _table(part) for part in parts))


def _summary(arguments: Sequence[str]) -> Result:
    given, options = _parse("summary", _Summary, RecordOptions, arguments)
    found = fleet.summary(given.file, **options)
    return Result(found, _shown(*plan_text.summary_text(found, given.units)))


def _fit(arguments: Sequence[str]) -> Result:
    given, options = _parse("fit", _Fit, FitOptions, arguments)
    fitted = fleet.fit(given.files, **options)
    saved = given.out and fitted.save(given.out, given.overwrite)
    last = (
        f"Wrote {saved}. Plan with it: --model {saved}" if saved else "Save the model with --out model.yaml"
    )
    return Result({**fitted.findings, "out": saved}, _shown(*fit_text(fitted.findings), last))


def _plan(arguments: Sequence[str]) -> Result:
    given, options = _parse("plan", _Plan, PlanOptions, arguments)
    require_room_for_plan(given.out or new_plan_folder(given.file), given.overwrite)

    def progress(stage: str) -> None:
        print(f"{stage}...", file=sys.stderr, flush=True)

    plan = fleet.plan(
        given.file,
        model=given.model,
        commit=given.commit,
        exclude=given.exclude,
        progress=progress,
        **options,
    )
    progress("Writing the report")
    files = save_plan(plan, given.out or new_plan_folder(given.file), given.overwrite, given.figures)
    last = f"The report is {files['report']}, with the workbook, map layer and lists beside it."
    return Result({**plan.as_dict(), "files": files}, _shown(*plan_text.overview(plan), last))


def _example(arguments: Sequence[str]) -> Result:
    folder = parse(_Example, "fleet example", arguments).folder
    files = fleet.write_example(folder)
    next_step = f"bowstring fleet plan {folder / 'inventory-2025.txt'} --budget 6M"
    return Result({"files": files}, f"Wrote a synthetic fleet to {folder}. Try:\n  {next_step}")


COMMANDS: dict[str, tuple[Callable[[Sequence[str]], Result], type]] = {
    "summary": (_summary, _Summary),
    "fit": (_fit, _Fit),
    "plan": (_plan, _Plan),
    "example": (_example, _Example),
}


def main(arguments: Sequence[str]) -> Result:
    if not arguments or arguments[0] in ("-h", "--help"):
        about = {name: described.__doc__ for name, (_, described) in COMMANDS.items()}
        rows = "\n".join(f"  {name:<9}{summary}" for name, summary in about.items())
        return Result({"commands": about}, f"usage: bowstring fleet COMMAND ...\n\n{rows}")
    if arguments[0] not in COMMANDS:
        hint = suggestion(arguments[0], COMMANDS) or f" There are: {', '.join(COMMANDS)}."
        raise UsageError(f"There is no command 'fleet {arguments[0]}'.{hint}")
    return COMMANDS[arguments[0]][0](arguments[1:])
