"""Find the table in a delimited file, a workbook or a DataFrame, and hand over its cells as text."""

import csv
import itertools
import zipfile
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bowstring.core.errors import UsageError

MAX_BYTES = 1_500_000_000
MAX_WORKBOOK_BYTES = 500_000_000  # once unzipped
MAX_ROWS = 2_500_000
BATCH_ROWS = 40  # few enough to stay in the processor's cache
HEADER_ROWS = 50
HEADER_CHARACTERS = 200_000
SEPARATORS = ",;\t|"
WORKBOOKS = (".xlsx", ".xlsm")
OTHER_FORMATS = (".zip", ".gz", ".xls", ".xlsb", ".ods")

Source: TypeAlias = str | Path | pd.DataFrame
Row = tuple[int, list[str]]
Chooser = Callable[[list[str]], dict[str, int]]
"""Gives the position of each wanted field in a header, or raises a UsageError that says what is missing."""


@dataclass(frozen=True)
class Table:
    name: str
    header: dict[str, str]
    """Each field's column, as the file spells it."""
    all_columns: list[str]
    cells: pd.DataFrame
    """A categorical column of trimmed text for each field, indexed by the row's number in the file."""
    overlong: np.ndarray
    """The rows with more cells than the header, whose values may be in the wrong columns."""
    separator: str | None


def read_table(source: Source, choose: Chooser, sheet: str | None = None) -> Table:
    """Read the fields that `choose` picks from the first row that it accepts as a header."""
    if isinstance(source, pd.DataFrame):
        values = source.astype(object).where(source.notna(), None).itertuples(index=False)
        return _collect("the table", _as_text(itertools.chain([source.columns], values), first=0), choose)
    path = Path(source)
    if path.suffix.lower() in OTHER_FORMATS:
        raise UsageError(
            f"{path} is not a text file or .xlsx. Unzip it, or save it as CSV UTF-8 or as .xlsx."
        )
    try:
        if path.suffix.lower() in WORKBOOKS:
            return _read_workbook(path, choose, sheet)
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is over the limit of {MAX_BYTES:,} bytes.")
        return _read_delimited(path, choose)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error


def _read_delimited(path: Path, choose: Chooser) -> Table:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        lines = file.read(HEADER_CHARACTERS).splitlines()[:HEADER_ROWS]
        # A title may hold any punctuation, so the separator is the one that yields a header.
        splits = [
            (mark, next(csv.reader([line[: csv.field_size_limit()]], delimiter=mark, skipinitialspace=True)))
            for line in lines
            for mark in SEPARATORS
        ]
        separator, _ = _find_header(f"{path}, read as UTF-8", splits, choose)
        file.seek(0)
        return _collect(str(path), _delimited_rows(path, file, separator), choose, separator)


def _delimited_rows(path: Path, lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(reader, start=1):
            yield number, cells
    except csv.Error as error:
        raise UsageError(f"{path}, row {number + 1}: a double quote is out of place ({error}).") from error


def _read_workbook(path: Path, choose: Chooser, sheet: str | None) -> Table:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise UsageError(f"{path} unzips to over {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV.")
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            pages = {page.title: page for page in book.worksheets}
            for page in pages.values():
                page.reset_dimensions()  # some programs record the wrong size
            title = _choose_sheet(path, pages, choose, sheet)
            return _collect(str(path), _as_text(pages[title].values), choose)
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise UsageError(f"{path} is not a readable workbook ({error}). Save it again as .xlsx.") from error


def _choose_sheet(path: Path, pages: dict[str, Any], choose: Chooser, sheet: str | None) -> str:
    if sheet is not None:
        if sheet not in pages:
            raise UsageError(f"{path} has no sheet '{sheet}'. It has: {', '.join(pages)}.")
        return sheet
    tops = [
        (title, cells)
        for title, page in pages.items()
        for _, cells in itertools.islice(_as_text(page.values), HEADER_ROWS)
    ]
    title, _ = _find_header(str(path), tops, choose)
    try:
        other, _ = _find_header(str(path), [top for top in tops if top[0] != title], choose)
    except UsageError:
        return title
    raise UsageError(f"{path} has such a table on sheets '{title}' and '{other}'. Choose one with --sheet.")


def _as_text(rows: Iterable[Iterable[Any]], first: int = 1) -> Iterator[Row]:
    for number, values in enumerate(rows, start=first):
        yield number, [_cell_text(value) for value in values]


def _cell_text(value: Any) -> str:
    return "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)


def _find_header(name: str, rows: Iterable[tuple[Any, list[str]]], choose: Chooser) -> tuple[Any, list[str]]:
    """The first row that `choose` accepts. Failing that, its complaint about the fullest row."""
    fullest, complaint = 0, "it is empty."
    for label, cells in rows:
        header = [_trimmed(cell) for cell in cells]
        try:
            choose(header)
        except UsageError as error:
            if (filled := sum(map(bool, header))) > fullest:
                fullest, complaint = filled, str(error)
        else:
            return label, header
    raise UsageError(f"{name}: {complaint}")


def _collect(name: str, rows: Iterator[Row], choose: Chooser, separator: str | None = None) -> Table:
    _, header = _find_header(name, itertools.islice(rows, HEADER_ROWS), choose)
    positions, width = choose(header), len(header)
    columns = {field: _Column() for field in positions}
    numbers: list[int] = []
    overlong: list[bool] = []
    filled = (
        (number, _squared(cells, width, separator)) for number, cells in rows if any(map(str.strip, cells))
    )
    while batch := list(itertools.islice(filled, BATCH_ROWS)):
        numbers += (number for number, _ in batch)
        overlong += (len(cells) > width for _, cells in batch)
        if len(numbers) > MAX_ROWS:
            raise UsageError(f"{name} is over the limit of {MAX_ROWS:,} rows.")
        for field, at in positions.items():
            columns[field].extend([cells[at] for _, cells in batch])
    table = pd.DataFrame({field: column.trimmed() for field, column in columns.items()}, index=numbers)
    names = {field: header[at] for field, at in positions.items()}
    # Files that were joined end to end repeat their header.
    data = ~np.all([table[field] == names[field] for field in names], axis=0)
    if not data.any():
        raise UsageError(f"{name} has a header but no rows.")
    return Table(name, names, header, table[data], np.array(overlong)[data], separator)


class _Column:
    """Each distinct text is kept once, which is what lets a national file fit in little memory."""

    def __init__(self) -> None:
        self.texts: defaultdict[str, int] = defaultdict(itertools.count().__next__)
        self.codes = array("i")

    def extend(self, cells: list[str]) -> None:
        self.codes.extend(map(self.texts.__getitem__, cells))

    def trimmed(self) -> pd.Categorical:
        merged, texts = pd.factorize(np.array([_trimmed(text) for text in self.texts], dtype=object))
        return pd.Categorical.from_codes(merged[np.array(self.codes, int)], pd.Index(texts, dtype=object))


def _squared(cells: list[str], width: int, separator: str | None) -> list[str]:
    """As many cells as the header has, unless there is text beyond them."""
    if len(cells) == width:
        return cells
    if len(cells) > width and separator:
        cells = _rejoin_quoted(cells, separator)
    return cells if any(map(str.strip, cells[width:])) else (cells + [""] * width)[:width]


def _rejoin_quoted(cells: list[str], separator: str) -> list[str]:
    """FHWA puts text between apostrophes and escapes nothing, so 'MAIN ST, O'NEAL RD' arrives in pieces."""
    joined: list[str] = []
    for cell in cells:
        last = joined[-1].rstrip() if joined else ""
        if last.startswith("'") and not last[1:].endswith("'"):
            joined[-1] += f"{separator} {cell}"
        else:
            joined.append(cell)
    return joined


def _trimmed(text: str) -> str:
    text = text.strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == "'" else text
