"""A plan as a workbook and as CSV. Text from the inventory never becomes a formula."""

from pathlib import Path
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter

from bowstring.core.files import FORMULA_STARTS, inert, replacing
from bowstring.fleet.planning import Plan
from bowstring.reports import plan_text

MAX_SHEET_ROWS = 20_000
COLUMN_WIDTHS = (11, 90)
SPELLINGS = {"nhs": "NHS", "var": "VaR", "cvar": "CVaR", "m2": "m²", "ft2": "ft²"}
# The first word that a column's name holds decides how its numbers are shown.
NUMBER_FORMATS = {
    ("likelihood", "chance", "share"): "0.0%",
    ("percent",): "0.00",
    ("area",): "#,##0",
    ("cost", "budget", "spent", "loss", "var", "cvar", "error", "gap"): "$#,##0",
}


def write_csv(table: pd.DataFrame, path: Path) -> None:
    texts = {name: table[name].map(inert) for name in table.select_dtypes(exclude="number")}
    with replacing(path) as scratch:
        table.assign(**texts).to_csv(scratch, index=False, encoding="utf-8-sig")


def write_workbook(plan: Plan, path: Path) -> None:
    assumptions = plan_text.assumptions(plan)
    by_year = pd.concat(plan.outlooks, names=["planner"]).reset_index("planner")
    sheets = {
        "Summary": pd.DataFrame({"findings": plan_text.findings(plan) + plan.notes}),
        "Programme": plan.programme,
        "Unfunded": plan.unfunded,
        "Planners": pd.json_normalize(
            [{"planner": name, **each} for name, each in plan.planners.items()], sep="_"
        ),
        "By year": by_year.reset_index(drop=True),
        **({"Budget sweep": plan.sweep.trials} if plan.sweep else {}),
        "Assumptions": pd.DataFrame(assumptions.rows, columns=assumptions.header),
        "Left out": plan.inventory.left_out,
    }
    book = Workbook(write_only=True)
    for title, table in sheets.items():
        _fill(book.create_sheet(title), plan_text.in_users_terms(plan, table))
    with replacing(path) as scratch:
        book.save(scratch)


def _fill(sheet: Any, table: pd.DataFrame) -> None:
    shown = table.head(MAX_SHEET_ROWS)
    for index, name in enumerate(shown, start=1):
        longest = max((len(value) for value in shown[name].head(200) if isinstance(value, str)), default=15)
        width = min(max(longest + 2, COLUMN_WIDTHS[0]), COLUMN_WIDTHS[1])
        sheet.column_dimensions[get_column_letter(index)].width = width
    sheet.freeze_panes = "A2"
    formats = [_number_format(name) for name in shown]
    bold, wrapped = Font(bold=True), Alignment(wrap_text=True, vertical="top")

    def cell(value: Any, number_format: str | None = None, heading: bool = False) -> Any:
        if pd.isna(value) or value == "":
            return None
        if not isinstance(value, str):
            written = WriteOnlyCell(sheet, value)
            if number_format:
                written.number_format = number_format
            return written
        written = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", value))
        written.data_type = "s"
        if value.startswith(FORMULA_STARTS):
            written.quotePrefix = True  # so that it stays text when someone edits the cell
        if heading:
            written.font = bold
        if heading or len(value) > COLUMN_WIDTHS[1]:
            written.alignment = wrapped
        return written

    sheet.append([cell(_heading(name), heading=True) for name in shown])
    for row in shown.itertuples(index=False):
        sheet.append(list(map(cell, row, formats)))
    if len(table) > len(shown):
        sheet.append(
            [f"The first {len(shown):,} of {len(table):,} rows. The CSV beside this file has them all."]
        )


def _heading(column: str) -> str:
    return " ".join(SPELLINGS.get(word.lower(), word) for word in column.capitalize().split("_"))


def _number_format(column: str) -> str | None:
    return next((form for words, form in NUMBER_FORMATS.items() if set(words) & set(column.split("_"))), None)
