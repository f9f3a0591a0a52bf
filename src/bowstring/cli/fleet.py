"""`bowstring fleet summary|fit|plan|example`."""

import dataclasses
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import tyro
from pydantic import BaseModel
from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table

from bowstring import fleet
from bowstring.api.fleet import new_plan_folder, require_room_for_plan, save_plan
from bowstring.cli.output import Result, parse
from bowstring.core.errors import UsageError, suggestion
from bowstring.fleet.inventory import NHS_POOR_LIMIT_PERCENT
from bowstring.fleet.records import RecordOptions
from bowstring.reports import plan_text
from bowstring.reports.plan_text import TextTable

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


def _summary(arguments: Sequence[str]) -> Result:
    given, options = _parse("summary", _Summary, RecordOptions, arguments)
    found = fleet.summary(given.file, **options)
    lines = plan_text.left_out_lines(found["left_out"]) + found["notes"]
    if found["nhs_poor_area_percent"] is not None:
        lines.insert(
            0,
            f"Poor deck area on the National Highway System: {found['nhs_poor_area_percent']:.2f}% "
            f"({found['nhs_bridges']:,} bridges; the limit is {NHS_POOR_LIMIT_PERCENT:.0f}%).",
        )
    heading = f"{found['bridges']:,} bridges from {found['rows']:,} rows."
    return Result(found, Group(heading, _table(plan_text.condition_table(found, given.units)), *lines))


def _fit(arguments: Sequence[str]) -> Result:
    from bowstring.fleet.deterioration import FitOptions

    given, options = _parse("fit", _Fit, FitOptions, arguments)
    fitted = fleet.fit(given.files, **options)
    found, saved = fitted.findings, given.out and fitted.save(given.out, given.overwrite)
    parts: list[RenderableType] = []
    for name, each in {"All bridges": found, **found["classes"]}.items():
        gap = each["interval_years"]
        parts += [
            f"{name}: {each['pairs']:,} pairs of inspections of {each['bridges']:,} bridges, "
            f"{gap['min']:g} to {gap['max']:g} years apart (median {gap['median']:g}).",
            _table(_rate_table(each["rates"])),
        ]
    parts += _back_test(found["back_test"], found["states"])
    parts += [f"Set aside {count:,}: {reason}." for reason, count in found["set_aside"].items()]
    for file in found["files"]:
        parts += [
            f"{file['file']}: {line}" for line in plan_text.left_out_lines(file["left_out"]) + file["notes"]
        ]
    parts.append("The worst bridges are repaired before they fall, so low states can look too durable.")
    parts.append(
        f"Wrote {saved}. Plan with it: --model {saved}" if saved else "Save the model with --out model.yaml"
    )
    return Result({**found, "out": saved}, Group(*parts))


def _rate_table(rates: list[dict[str, Any]]) -> TextTable:
    rows = [
        [
            step["state"],
            f"{step['pairs']:,}",
            f"{step['falls']:,}",
            f"{step['rate']:.4f}",
            f"{step['rate_low']:.4f} to {step['rate_high']:.4f}"
            if step["source"] == "data"
            else "too few falls",
            f"{step['mean_years']:.1f}",
            step["source"],
        ]
        for step in rates
    ]
    return TextTable(
        ["State", "Pairs", "Falls", "Rate a year", "95% interval", "Mean years", "From"], rows, range(1, 6)
    )


def _back_test(test: dict[str, Any] | None, states: list[str]) -> list[RenderableType]:
    if test is None:
        return ["No back-test: that needs dated pairs that end in different years."]
    counts = [[name, *(f"{count:,.0f}" for count in test[name])] for name in ("predicted", "observed")]
    scores = ", ".join(f"{name.replace('_', ' ')} {score:.3f}" for name, score in test["brier_score"].items())
    return [
        f"Back-test: fitted to {test['fitted_on']:,} pairs that end before {test['from_year']}, tested on "
        f"{test['tested_on']:,} later ones.",
        _table(TextTable(["State", *states], counts, range(1, len(states) + 1))),
        f"Brier score (lower is better): {scores}.",
    ]


def _plan(arguments: Sequence[str]) -> Result:
    from bowstring.fleet.planning import PlanOptions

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
    data = plan.as_dict()
    today = data["inventory"]
    text = Group(
        f"{today['bridges']:,} bridges, {plan_text.area(today['deck_area_m2'], given.units)} of deck.",
        *plan_text.left_out_lines(today["left_out"]),
        *plan.notes,
        _table(plan_text.planner_table(plan)),
        *plan_text.findings(plan),
        _table(plan_text.yearly_table(plan)),
        f"The report is {files['report']}, with the workbook, map layer and lists beside it.",
    )
    return Result({**data, "files": files}, text)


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
