"""Turn a table's text into numbers and dates, and keep account of every row that is left out."""

import itertools
import re
import string
import unicodedata
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from bowstring.core.errors import UsageError
from bowstring.fleet.columns import MULTIPLES, unit_of
from bowstring.fleet.options import TableOptions
from bowstring.fleet.tables import Table

BLANKS = frozenset({"", "-", "--", "\u2013", "\u2014", "?", "n/a", "#n/a", "na", "nan", "none", "null"})
TOTALS = frozenset({"total", "totals", "grand total", "subtotal", "sum"})
NUMBER_FIELDS = ("size", "length", "width", "interval", "cost", "latitude", "longitude", "detour", "traffic")
EARLIEST_YEAR, LATEST_YEAR = 1900, 2200
SPREADSHEET_EPOCH = datetime(1899, 12, 30)

_DIGIT_SPACING = re.compile(r"(?<=\d)[\s'\u2019_](?=\d{3})|^[$€£]\s*|\s*[$€£]$")
_WRITTEN_WITH = {
    ".": re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d*)?(?:[eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*)(?:,\d*)?(?:[eE][-+]?\d+)?"),
}
_DAY_AND_MONTH = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(?:\d{4}|\d{2})(?!\d)")


class Cells:
    """A table being read. `left_out` holds, for each row, the reason why it is not used, or nothing.

    A wrong value in a user's own table is an error, since they can correct it. With `lenient`, which is for
    published files, its row is left out instead. `notes` says what had to be assumed.
    """

    def __init__(self, table: Table, options: TableOptions, lenient: bool = False) -> None:
        self.table, self.options, self.lenient = table, options, lenient
        self.rows = table.cells.index.to_numpy()
        self.left_out = np.full(len(self.rows), "", dtype=object)
        self.kept = np.ones(len(self.rows), bool)
        self.notes: list[str] = []
        self.reject(table.overlong, "more cells than the header; put text that holds the separator in quotes")

    def __contains__(self, field: str) -> bool:
        return field in self.table.header

    def leave_out(self, rows: np.ndarray, reason: str) -> None:
        self.left_out[rows & self.kept] = reason
        self.kept &= ~rows

    def leave_out_totals(self) -> None:
        totals = self.map("id", lambda text: text.lower().rstrip(":") in TOTALS, bool)
        self.leave_out(totals, "a row of totals")

    def reject(self, rows: np.ndarray, problem: str, field: str | None = None) -> None:
        if not len(wrong := np.flatnonzero(rows & self.kept)):
            return
        if self.lenient:
            self.leave_out(rows, f"{self.table.header[field]} {problem}" if field else problem)
        else:
            value = f"{self.table.header[field]} {self.text(field)[wrong[0]]!r:.60} " if field else ""
            others = f" So too in {len(wrong) - 1:,} more." if len(wrong) > 1 else ""
            raise UsageError(f"{self.table.name}, row {self.rows[wrong[0]]}: {value}{problem}.{others}")

    def distinct(self, field: str) -> list[str]:
        return self.table.cells[field].cat.categories.tolist()

    def map(self, field: str, read: Callable[[str], Any], dtype: Any = float) -> np.ndarray:
        """Read each distinct text once. A column that is not there reads as blank."""
        if field not in self:
            return np.full(len(self.rows), read(""), dtype)
        return np.array([read(text) for text in self.distinct(field)], dtype)[
            self.table.cells[field].cat.codes
        ]

    def text(self, field: str) -> np.ndarray:
        return self.map(field, str, object)

    def parsed(self, field: str, read: Callable[[str], float], problem: str | None) -> np.ndarray:
        """NaN where blank. Text that makes `read` raise ValueError is a `problem`; with none, it is blank."""

        def attempt(text: str) -> float:
            try:
                return np.nan if text.lower() in BLANKS else read(text)
            except (ValueError, OverflowError):
                return np.inf

        values = self.map(field, attempt)
        if problem:
            self.reject(np.isinf(values), problem, field)
        elif len(unread := self.rows[np.isinf(values) & self.kept]):
            note = f"{self.table.header[field]} is unreadable, and so blank, in {len(unread):,} of the rows"
            if (note := f"{note} (from row {unread[0]}).") not in self.notes:
                self.notes.append(note)
        return np.where(np.isinf(values), np.nan, values)

    def numbers(self, field: str, essential: bool = True) -> np.ndarray:
        mark = self._decimal_mark(field) if field in self else "."
        problem = "is not a number" if essential or not self.lenient else None
        return self.parsed(field, lambda text: _number(text, mark), problem)

    def dollars(self, field: str) -> np.ndarray:
        """As in `$1.5M`, or `1.5` under `Cost ($M)`."""
        mark = self._decimal_mark(field) if field in self else "."
        unit = unit_of(self.table.header.get(field, ""), MULTIPLES) or 1

        def read(text: str) -> float:
            number = text.rstrip(string.ascii_letters)
            multiple = text[len(number) :].lower()
            if multiple and multiple not in MULTIPLES:
                raise ValueError(text)
            return _number(number.strip(), mark) * MULTIPLES.get(multiple, unit)

        return self.parsed(field, read, "is not a number")

    def dates(self, field: str) -> np.ndarray:
        """As years with a fraction."""
        day_first = field in self and self._day_first(field)
        return self.parsed(field, lambda text: _date(text, day_first), "is not a year or a date")

    def _decimal_mark(self, field: str) -> str:
        """The mark that this column's numbers prove, or else those of the table's other columns."""
        if self.options.decimal:
            return self.options.decimal
        marked = [text for text in self.distinct(field) if "," in text or "." in text]
        unclear = next((text for text in marked if _marks_that_fit(text)), None)
        others = (text for other in NUMBER_FIELDS if other in self for text in self.distinct(other))
        for text in itertools.chain(marked, others) if unclear else ():
            if len(fits := _marks_that_fit(text)) == 1:
                return fits[0]
        # Where commas separate the cells, the mark is a point; a workbook stores its numbers with one.
        if unclear and self.table.separator not in (",", None):
            raise self._ambiguous(field, unclear, "--decimal . or --decimal ,")
        return "."

    def _day_first(self, field: str) -> bool:
        if self.options.date_order:
            return self.options.date_order == "dmy"
        unclear = None
        for match in filter(None, map(_DAY_AND_MONTH.match, self.distinct(field))):
            first, second = int(match[1]), int(match[3])
            if match[2] == "." or max(first, second) > 12:
                return second <= 12
            unclear = unclear or (match.string if first != second else None)
        if unclear:
            raise self._ambiguous(field, unclear, "--date-order dmy or --date-order mdy")
        return False

    def _ambiguous(self, field: str, text: str, remedy: str) -> UsageError:
        row = self.rows[np.argmax(self.text(field) == text)]
        return UsageError(
            f"{self.table.name}, row {row}: {self.table.header[field]} {text!r} can be read two ways. "
            f"Say which with {remedy}"
        )


def _bare(number: str) -> str:
    return _DIGIT_SPACING.sub("", unicodedata.normalize("NFKC", number)).replace("\u2212", "-")


def _marks_that_fit(text: str) -> list[str]:
    return [mark for mark, form in _WRITTEN_WITH.items() if form.fullmatch(_bare(text))]


def _number(text: str, mark: str) -> float:
    if mark == "." and text.replace(".", "", 1).isdecimal():  # nearly every cell, so worth its own path
        return float(text)
    text = _bare(text)
    if not _WRITTEN_WITH[mark].fullmatch(text):
        raise ValueError(text)
    return float(text.replace("," if mark == "." else ".", "").replace(mark, "."))


def _date(text: str, day_first: bool) -> float:
    if re.fullmatch(r"\d[,. ]?\d{3}([.,]0+)?", text):
        year = float(re.sub(r"\D", "", text)[:4])
    else:
        if re.fullmatch(r"\d{5}(\.\d+)?", text):
            day = SPREADSHEET_EPOCH + timedelta(float(text))
        else:
            day = pd.Timestamp(_spelled_out(text, day_first))
        year = day.year + (day.month - 1 + (day.day - 1) / 31) / 12
    if not EARLIEST_YEAR <= year <= LATEST_YEAR:
        raise ValueError(text)
    return year


def _spelled_out(text: str, day_first: bool) -> str:
    """Put the year first, so that the parser cannot swap day and month to make a wrong date fit."""
    if not (match := _DAY_AND_MONTH.match(text)):
        return text
    day, month = (match[1], match[3]) if day_first else (match[3], match[1])
    year = match[0].rpartition(match[2])[2]
    return datetime(full_year(int(year)), int(month), int(day)).isoformat()


def full_year(year: int) -> int:
    """The National Bridge Inventory began in the 1970s, so 70 is 1970 and 69 is 2069."""
    return year if year >= 100 else year + (1900 if year >= 70 else 2000)


def account(left_out: pd.DataFrame, listed: int = 20) -> list[dict[str, Any]]:
    """Each reason in a table of rows left out, with how many rows it covers and the first few of them."""
    return [
        {"reason": reason, "count": len(rows), "rows": rows["row"].head(listed).tolist()}
        for reason, rows in left_out.groupby("reason", sort=False)
    ]
