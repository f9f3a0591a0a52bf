"""One row for each inspection record of an FHWA file, an InfoBridge export or a user's own table."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bowstring.core.errors import UsageError, suggestion
from bowstring.fleet import columns, nbi
from bowstring.fleet.cells import BLANKS, Cells
from bowstring.fleet.columns import COMPONENTS, METRES_IN, Purpose, plain, unit_of
from bowstring.fleet.nbi import code
from bowstring.fleet.options import RecordOptions
from bowstring.fleet.scales import BANDS, NBI_RATINGS, THREE_STATES, Scale, state_key
from bowstring.fleet.tables import Source, read_table

MAX_AREA = 10_000_000  # m2; the largest real decks are a twentieth of this
ON_NHS = {**dict.fromkeys(("1", "y", "yes", "true", "x"), 1), **dict.fromkeys(("0", "n", "no", "false"), 0)}
CLASS_FIELDS = ("material", "owner", "county", "nhs", "state_code")


class Records(Cells):
    """The rows of one file that pass the filters, read as bridges."""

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
        table = read_table(
            source, lambda header: columns.of_inventory(header, options.columns, purpose), options.sheet
        )
        super().__init__(table, options, lenient=columns.is_published(table.header.get("id", "")))
        self.options: RecordOptions = options
        under = self.map("record_type", lambda text: bool(re.fullmatch("[2A-Za-z]", text)), bool)
        self.leave_out(under, "a route under a bridge, not a bridge (item 5A)")
        if "before" not in self:
            self.leave_out(self.map("id", lambda text: text.lower() in BLANKS, bool), "no id")
        self.leave_out_totals()
        self._note_choice_of_columns()
        bridges = self.kept.copy()
        self._apply_filters()
        self.filtered_out = bridges & ~self.kept

    def _note_choice_of_columns(self) -> None:
        """Where a reader of the file might expect other columns to count."""
        header = self.table.header
        parts = [part for part in COMPONENTS if part in self]
        if parts and not set(parts) >= set(COMPONENTS[:3]):
            self.notes.append(f"The condition is from {' and '.join(parts)} alone; other parts may be worse.")
        names = {word for name in self.table.all_columns for word in columns.words(name)}
        rivals = {"condition": names & set(COMPONENTS[1:3]), "size": names >= {"length", "width"}}
        for field, rival in rivals.items():
            if rival and field in self and not self.lenient and field not in self.options.columns:
                self.notes.append(f"The {field} is from '{header[field]}', not its parts (see --columns).")

    def _apply_filters(self) -> None:
        options = self.options
        owners = [nbi.owner(name) for name in options.owner] if self.lenient else options.owner
        self._filter("owner", owners, self.map("owner", code, object), self.owners())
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
            self.reject(width < 0, "is negative", "width")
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
        if metres := unit_of(column, METRES_IN) or self.lenient:
            return float(metres)
        unit = {"m2": "metres", "ft2": "feet"}[self.options.units]
        self.notes.append(f"'{column}' was read in {'square ' * (field == 'size')}{unit} (see --units).")
        return METRES_IN[unit]

    def inspected(self) -> np.ndarray:
        """The year of each inspection with its fraction, NaN where the file does not say."""
        if self.lenient and "date" in self and any(text.isdecimal() for text in self.distinct("date")):
            return self.parsed("date", nbi.month_and_year, "is not a month and year (MMYY)")
        return self.dates("date" if "date" in self else "year")

    def on_nhs(self) -> np.ndarray:
        return self.parsed("nhs", _on_nhs, None if self.lenient else "is not yes or no") == 1

    def owners(self) -> np.ndarray:
        return self.map("owner", nbi.owner if self.lenient else str, object)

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
        return self.map(field, nbi.material if field == "material" and self.lenient else code, object)

    def degrees(self, field: str) -> np.ndarray:
        """Latitude or longitude in decimal degrees, NaN where it is missing or impossible."""
        value = self.numbers(field, essential=False)
        if self.lenient:  # FHWA counts longitude westward
            value = nbi.unpacked(value, 1 if field == "latitude" else -1)
        return np.where((value != 0) & (np.abs(value) <= (90 if field == "latitude" else 180)), value, np.nan)

    def left_out_rows(self) -> pd.DataFrame:
        rows = {"row": self.rows, "bridge": self.text("id"), "reason": self.left_out}
        return pd.DataFrame({name: column[~self.kept] for name, column in rows.items()})

    def require_rows(self) -> None:
        if not self.kept.any():
            reasons = self.left_out_rows().groupby("reason", sort=False)["row"].agg(["size", "first"])
            told = (f"{reason} ({count:,}, from row {row})" for reason, count, row in reasons.itertuples())
            raise UsageError(f"No row of {self.table.name} can be used: {'; '.join(told)}.")


def _place_key(text: str) -> str:
    return plain(code(text.strip())).removesuffix("county")


def _on_nhs(text: str) -> float:
    said = set(columns.words(text))
    if "nhs" in said:
        return not said & {"not", "non", "off"}
    if state_key(text) not in ON_NHS:
        raise ValueError(text)
    return ON_NHS[state_key(text)]
