"""One row for each inspection record of an FHWA file, an InfoBridge export or a user's own table."""

import re
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import ConfigDict, field_validator

from bowstring.core.errors import UsageError, suggestion
from bowstring.fleet import columns
from bowstring.fleet.cells import BLANKS, Cells, TableOptions, full_year
from bowstring.fleet.columns import COMPONENTS, metres_in, plain
from bowstring.fleet.scales import BANDS, NBI_RATINGS, THREE_STATES, Scale, make_scale, state_key
from bowstring.fleet.tables import Source, read_table

MAX_AREA = 10_000_000  # m2; the largest real decks are a twentieth of this
# Items 22 and 43A of FHWA's Recording and Coding Guide, in the words that InfoBridge uses for them.
OWNERS = {
    "1": "State Highway Agency", "2": "County Highway Agency", "3": "Town or Township Highway Agency",
    "4": "City or Municipal Highway Agency", "11": "State Park, Forest, or Reservation Agency",
    "12": "Local Park, Forest, or Reservation Agency", "21": "Other State Agencies",
    "25": "Other Local Agencies", "26": "Private (other than railroad)", "27": "Railroad",
    "31": "State Toll Authority", "32": "Local Toll Authority", "61": "Indian Tribal Government",
    "62": "Bureau of Indian Affairs", "64": "U.S. Forest Service", "66": "National Park Service",
    "70": "Corps of Engineers (Civil)", "80": "Unknown",
}  # fmt: skip
MATERIALS = {"prestressed": "56", "concrete": "12", "steel": "34", "timber": "7", "masonry": "8"}
ON_NHS = {**dict.fromkeys(("1", "y", "yes", "true", "x"), 1), **dict.fromkeys(("0", "n", "no", "false"), 0)}
TOTALS = frozenset({"total", "totals", "grand total", "subtotal", "sum"})
Purpose = Literal["summary", "fit", "plan"]
ONLY_FOR_PLANS = ("name", "crosses", "latitude", "longitude", "traffic", "detour")
CLASS_FIELDS = ("material", "owner", "county", "nhs", "state_code")
INVENTORY_FIELDS = tuple(
    field for field in columns.FIELDS if field not in ("before", "after", "interval", "treatment", "cost")
)


class RecordOptions(TableOptions):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    columns: dict[str, str] = {}
    """Your own column names, as in: id=Asset condition=Score size="Deck area"."""
    states: tuple[str, ...] = ()
    """Your own condition scale, best first. Without it: NBI ratings, or Good, Fair and Poor."""
    fair_from: str | None = None
    """The first state that counts as fair."""
    poor_from: str | None = None
    """The first state that counts as poor."""
    units: Literal["m2", "ft2"] = "m2"
    """The unit of area in the output, and of a size column whose name gives none."""
    owner: tuple[str, ...] = ()
    """Keep only these owners, by name or by code (item 22)."""
    county: tuple[str, ...] = ()
    """Keep only these counties, by name or by code (item 3)."""
    state_code: tuple[str, ...] = ()
    """Keep only these states of a national file, by code (item 1)."""
    nhs: bool = False
    """Keep only bridges on the National Highway System."""

    @field_validator("owner", "county", "state_code", "states", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str | int) else value

    @field_validator("states")
    @classmethod
    def _with_or_without_commas(cls, states: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(state.strip() for typed in states for state in typed.split(",") if state.strip())

    @field_validator("columns", mode="before")
    @classmethod
    def _as_typed_on_a_command_line(cls, value: Any) -> Any:
        if not isinstance(value, list | tuple):
            return value
        if not all("=" in str(pair) for pair in value):
            raise ValueError("Write each as FIELD=NAME, such as id=Asset")
        return dict(pair.split("=", 1) for pair in value)

    def scale(self) -> Scale | None:
        if self.states:
            nbi = [plain(state) for state in self.states] == ["nbi"]
            return make_scale(NBI_RATINGS.states if nbi else self.states, self.fair_from, self.poor_from)
        if self.fair_from or self.poor_from:
            raise UsageError("--fair-from and --poor-from need the scale that they split: give --states.")
        return None


class Records(Cells):
    """The rows of one file that pass the filters. `notes` says what had to be assumed to read them."""

    def __init__(
        self,
        source: Source,
        options: RecordOptions,
        purpose: Purpose,
        class_by: str | None = None,
    ) -> None:
        self.class_field = class_by and class_by.lower()
        if class_by and self.class_field not in CLASS_FIELDS:
            self.class_field = "class"
            options = options.model_copy(update={"columns": {"class": class_by, **options.columns}})
        table = read_table(source, lambda header: _choose(header, options, purpose), options.sheet)
        super().__init__(table, options, lenient=columns.is_published(table.header.get("id", "")))
        self.options: RecordOptions = options
        self.notes: list[str] = []
        under = self.map("record_type", lambda text: bool(re.fullmatch("[2A-Za-z]", text)), bool)
        self.leave_out(under, "a route under a bridge, not a bridge (item 5A)")
        if "before" not in self:
            self.leave_out(self.map("id", lambda text: text.lower() in BLANKS, bool), "no id")
        self.leave_out(
            self.map("id", lambda text: text.lower().rstrip(":") in TOTALS, bool), "a row of totals"
        )
        self._filter("owner", options.owner, self.map("owner", code, object), self.owners())
        self._filter("county", options.county, self.map("county", code, object), self.text("county_name"))
        self._filter("state_code", options.state_code, self.map("state_code", code, object))
        if options.nhs:
            self._filter("nhs", ["1"], np.where(self.on_nhs(), "1", "0"))

    def _require(self, field: str, purpose: str) -> None:
        if field not in self and f"{field}_name" not in self:
            raise UsageError(
                f"{purpose}: {self.table.name} has no such column. Name it: --columns {field}=NAME"
            )

    def _filter(self, field: str, wanted: Sequence[str], *names: np.ndarray) -> None:
        if not wanted:
            return
        flag = "--" + field.replace("_", "-")
        self._require(field, flag)
        present = sorted({name for column in names for name in pd.unique(column)} - {""})
        chosen: list[str] = []
        for value in wanted:
            matches = [name for name in present if _place_key(name) == _place_key(value)]
            if not matches:
                hint = suggestion(value, present) or f" It has: {'; '.join(present[:20])}."
                raise UsageError(f"No row of {self.table.name} has {field} '{value}'.{hint}")
            chosen += matches
        self.leave_out(~np.any([pd.Index(column).isin(chosen) for column in names], axis=0), f"not in {flag}")

    def conditions(self, stated: Scale | None, *fields: str) -> tuple[Scale, list[np.ndarray]]:
        """Positions of `fields`, NaN where blank: on the `stated` scale if they fit it, else their own."""
        own = stated and not (stated.is_nbi or stated.states == BANDS or self.lenient)
        scale = stated if stated and own else self._standard_scale(fields, stated is not None)
        onto = scale.onto(stated) if stated else None
        advice = f"is not one of {', '.join(scale.states)}. Give your scale, best first, with --states"

        def read(text: str) -> float:
            if text.upper() == "N" and "N" not in scale.states:
                return np.nan
            return scale.position(text) if onto is None else onto[scale.position(text)]

        positions = [self.parsed(field, read, "is no rating" if self.lenient else advice) for field in fields]
        return stated if stated and onto is not None else scale, positions

    def _standard_scale(self, fields: Sequence[str], stated: bool) -> Scale:
        keys = {state_key(text) for field in fields for text in self.distinct(field)}
        ratings = keys & set(NBI_RATINGS.states)
        if len(keys & {"g", "f", "p"}) > len(ratings):
            return THREE_STATES
        if ratings and not (stated or self.lenient or set(fields) <= set(COMPONENTS)):
            if max(ratings) <= "5" and min(ratings) <= "2":
                raise UsageError(
                    f"{self.table.name}: conditions run from {min(ratings)} to {max(ratings)}, which could "
                    "be your own scale. Give it best first, as in --states 1 2 3 4 5, or say --states nbi."
                )
            self.notes.append("Conditions were read as NBI ratings, 9 (best) to 0.")
        return NBI_RATINGS

    def condition(self, scale: Scale | None) -> tuple[Scale, np.ndarray]:
        """A bridge is as good as its worst part (23 CFR 490)."""
        scale, parts = self.conditions(
            scale, *(field for field in ("condition", *COMPONENTS) if field in self)
        )
        worst = np.fmax.reduce(parts)
        self.leave_out(np.isnan(worst), "no condition")
        return scale, np.nan_to_num(worst).astype(int)

    def area(self) -> np.ndarray:
        """Deck area in square metres."""
        if "size" in self:
            area = self.numbers("size") * self._metres("size") ** 2
        else:
            width = self.numbers("width") * self._metres("width")
            if "approach_width" in self:  # a culvert under fill has no deck of its own
                approach = self.numbers("approach_width", essential=False) * self._metres("approach_width")
                width = np.where(width > 0, width, approach)
            area = self.numbers("length") * self._metres("length") * width
        field = "size" if "size" in self else "length"
        self.reject((area < 0) | (area > MAX_AREA), f"gives an area outside 0 to {MAX_AREA:,} m2", field)
        self.leave_out(~(area > 0), "no deck area")
        return area

    def _metres(self, field: str) -> float:
        column = self.table.header[field]
        if metres := metres_in(column) or self.lenient:
            return float(metres)
        unit = {"m2": "metres", "ft2": "feet"}[self.options.units]
        self.notes.append(f"'{column}' was read in {'square ' * (field == 'size')}{unit} (see --units).")
        return columns.METRES_IN[unit]

    def inspected(self) -> np.ndarray:
        """The year of each inspection with its fraction, NaN where the file does not say."""
        if self.lenient and "date" in self and any(text.isdecimal() for text in self.distinct("date")):
            return self.parsed("date", _month_and_year, "is not a month and year (MMYY)")
        return self.dates("date" if "date" in self else "year")

    def on_nhs(self) -> np.ndarray:
        return self.parsed("nhs", _on_nhs, None if self.lenient else "is not yes or no") == 1

    def owners(self) -> np.ndarray:
        return self.map("owner", lambda text: OWNERS.get(code(text), text) if self.lenient else text, object)

    def classes(self) -> np.ndarray:
        """The class of each row, for fitting or planning by class; blank if no classes were asked for."""
        field = self.class_field
        if not field:
            return self.map("", str, object)
        self._require(field, f"Classes by {field}")
        if field == "nhs":
            return np.where(self.on_nhs(), "nhs", "other").astype(object)
        if field == "owner":
            return self.owners()
        if field == "county" and field not in self:
            return self.text("county_name")
        return self.map(field, _material if field == "material" and self.lenient else code, object)

    def degrees(self, field: str) -> np.ndarray:
        """Latitude or longitude in decimal degrees, NaN where it is missing or impossible."""
        value = self.numbers(field, essential=False)
        if self.lenient:  # FHWA packs DDMMSSss, with west positive
            whole, rest = np.divmod(np.abs(value), 1_000_000)
            unpacked = (whole + rest // 10_000 / 60 + rest % 10_000 / 360_000) * np.sign(value)
            value = np.where(np.abs(value) > 1_000_000, unpacked * (1 if field == "latitude" else -1), value)
        return np.where((value != 0) & (np.abs(value) <= (90 if field == "latitude" else 180)), value, np.nan)

    def left_out_rows(self) -> pd.DataFrame:
        rows = {"row": self.rows, "bridge": self.text("id"), "reason": self.left_out}
        return pd.DataFrame({name: column[~self.kept] for name, column in rows.items()})

    def require_rows(self) -> None:
        if not self.kept.any():
            reasons = self.left_out_rows().groupby("reason", sort=False)["row"].agg(["size", "first"])
            told = (f"{reason} ({count:,}, from row {row})" for reason, count, row in reasons.itertuples())
            raise UsageError(f"No row of {self.table.name} can be used: {'; '.join(told)}.")


def _choose(header: list[str], options: RecordOptions, purpose: Purpose) -> dict[str, int]:
    pair_fields = ("before", "after", "interval")
    found = columns.locate(header, INVENTORY_FIELDS + pair_fields * (purpose == "fit"), options.columns)
    if all(field in found for field in pair_fields):
        return found

    def drop(*fields: str) -> None:
        for field in fields:
            found.pop(field, None)

    def preferred(*fields: str) -> bool:
        return any(field in options.columns for field in fields)

    drop(*pair_fields, *ONLY_FOR_PLANS * (purpose != "plan"))
    # The parts of a value are used before a column that claims to hold it, but only when all are there.
    if preferred(*COMPONENTS) or (set(COMPONENTS) <= found.keys() and not preferred("condition")):
        drop("condition")
    elif "condition" in found:
        drop(*COMPONENTS)
    if preferred("length") or (
        {"length", "width", "approach_width"} <= found.keys() and not preferred("size")
    ):
        drop("size")
    elif "size" in found:
        drop("length", "width", "approach_width")
    has = {
        "id": "id" in found,
        "condition": bool(found.keys() & {"condition", *COMPONENTS}),
        "size": purpose == "fit" or "size" in found or {"length", "width"} <= found.keys(),
    }
    if absent := [field for field in has if not has[field]]:
        remedy = f" Name yours with --columns {' '.join(f'{field}=NAME' for field in absent)}"
        pairs = ". Inspection pairs need before, after and interval." * (purpose == "fit")
        raise columns.missing(header, f"{' or '.join(absent)} column", remedy + pairs)
    return found


def code(text: str) -> str:
    """Spreadsheets drop the leading zeros of a code, so they never count."""
    return text.lstrip("0") or text[:1] if text.isdecimal() else text


def bridge_key(text: str) -> str:
    """An id without the padding and letter case that change from one file to the next."""
    return " ".join(text.upper().split()).lstrip("0 ") or text


def _place_key(text: str) -> str:
    return plain(code(text.strip())).removesuffix("county")


def _on_nhs(text: str) -> float:
    said = set(columns.words(text))
    if "nhs" in said:
        return not said & {"not", "non", "off"}
    if state_key(text) not in ON_NHS:
        raise ValueError(text)
    return ON_NHS[state_key(text)]


def _material(text: str) -> str:
    said = columns.words(text)
    return next((name for name, codes in MATERIALS.items() if {name, *codes} & set(said)), "other")


def _month_and_year(text: str) -> float:
    month, year = divmod(int(text), 100)
    if not 1 <= month <= 12:
        raise ValueError(text)
    return full_year(year) + (month - 1) / 12
