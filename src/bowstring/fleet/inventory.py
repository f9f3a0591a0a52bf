"""A fleet as it stands today, and its summary in good, fair and poor."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bowstring.core.errors import UsageError
from bowstring.core.validation import validated
from bowstring.fleet.cells import account
from bowstring.fleet.columns import Purpose
from bowstring.fleet.nbi import code
from bowstring.fleet.options import RecordOptions
from bowstring.fleet.records import Records
from bowstring.fleet.scales import BANDS, POOR, THREE_STATES, Scale
from bowstring.fleet.tables import Source

NHS_POOR_LIMIT_PERCENT = 10.0
SQUARE_METRES_IN = {"m2": 1.0, "ft2": 0.3048**2}


@dataclass(frozen=True)
class Inventory:
    name: str
    scale: Scale
    bridges: pd.DataFrame
    """`bridge`, `condition` (a position on the scale), `area` in m2, `on_nhs`, and what else was given."""
    left_out: pd.DataFrame
    """The `row`, `bridge` and `reason` of every row that is not in `bridges`."""
    columns: dict[str, str]
    """The column that each field was read from."""
    notes: list[str]

    def on(self, scale: Scale) -> "Inventory":
        """With its conditions put on a model's scale."""
        if (states := self.scale.onto(scale)) is None:
            raise UsageError(
                f"{self.name} gives conditions as {', '.join(self.scale.states)}, but the model has "
                f"{', '.join(scale.states)}. Use a model with the file's states, or leave --model out."
            )
        return replace(
            self, scale=scale, bridges=self.bridges.assign(condition=states[self.bridges["condition"]])
        )

    def summary(self) -> dict[str, Any]:
        band = np.array(self.scale.bands)[self.bridges["condition"]]
        area, nhs = self.bridges["area"].to_numpy(), self.bridges["on_nhs"].to_numpy()
        by_band = np.bincount(band, area, len(BANDS))
        return {
            "bridges": len(area),
            "deck_area_m2": float(area.sum()),
            "count": dict(zip(BANDS, np.bincount(band, minlength=len(BANDS)).tolist(), strict=True)),
            "area_m2": dict(zip(BANDS, by_band.tolist(), strict=True)),
            "area_percent": dict(zip(BANDS, (100 * by_band / area.sum()).tolist(), strict=True)),
            "nhs_bridges": int(nhs.sum()),
            "nhs_poor_area_percent": (
                float(100 * area[nhs & (band == POOR)].sum() / area[nhs].sum()) if nhs.any() else None
            ),
            "rows": len(area) + len(self.left_out),
            "left_out": account(self.left_out),
            "columns": self.columns,
            "notes": self.notes,
        }


def summary(source: Source, **options: Any) -> dict[str, Any]:
    """Good, fair and poor by count and by deck area. `options` are the fields of `RecordOptions`."""
    return read_inventory(
        source, validated(RecordOptions, options, "fleet summary"), purpose="summary"
    ).summary()


def read_inventory(
    source: Source,
    options: RecordOptions,
    scale: Scale | None = None,
    class_by: str | None = None,
    purpose: Purpose = "plan",
) -> Inventory:
    """`scale` is the one to expect if the options name none."""
    records = Records(source, options, purpose, class_by)
    scale, condition = records.condition(options.scale() or scale)
    area = records.area()
    if "year" in records or "date" in records:
        _keep_latest_records(records)
    ids = _ids(records)
    _leave_out_copies(records, pd.DataFrame({"bridge": ids, "condition": condition, "area": area}))
    records.require_rows()
    names = zip(records.text("name"), records.text("crosses"), strict=True)
    bridges = pd.DataFrame(
        {
            "bridge": ids,
            "name": [
                f"{road} over {crosses}" if road and crosses else road or crosses for road, crosses in names
            ],
            "condition": condition,
            "area": area,
            "on_nhs": records.on_nhs(),
            **{field: _amounts(records, field) for field in ("traffic", "detour")},
            **{field: records.degrees(field) for field in ("latitude", "longitude")},
            "class": pd.Categorical(records.classes()),
        }
    )
    bridges = bridges[records.kept].reset_index(drop=True)
    if scale != THREE_STATES and not scale.is_nbi:
        records.notes.append(f"The states count as: {', '.join(scale.labels)}.")
    table = records.table
    return Inventory(table.name, scale, bridges, records.left_out_rows(), table.header, records.notes)


def _ids(records: Records) -> np.ndarray:
    """Ids are unique only within a state, so in a file of several the state's code goes in front."""
    states = records.map("state_code", code, object)
    several = len(set(states[records.kept]) - {""}) > 1
    return states + "-" + records.text("id") if several else records.text("id")


def _amounts(records: Records, field: str) -> np.ndarray:
    values = records.numbers(field, essential=False)
    return np.where(values >= 0, values, np.nan)


def _keep_latest_records(records: Records) -> None:
    """A filter cannot bring back an old record: a bridge belongs to the owner in its latest one."""
    state = records.map("state_code", code, object)
    if records.lenient and "year" in records:
        # An export of several years also lists bridges that have since been removed or renumbered.
        year = pd.Series(records.dates("year"))
        records.leave_out(
            (year < year.groupby(state).transform("max")).to_numpy(), "an earlier year's inventory"
        )
        return
    counted = records.kept | records.filtered_out
    rows = pd.DataFrame({"state": state, "id": records.text("id")})
    if rows[counted].duplicated().any():
        dates = pd.Series(records.dates("year") if "year" in records else records.inspected()).where(counted)
        latest = dates.groupby([rows["state"], rows["id"]]).transform("max")
        records.leave_out((dates < latest).to_numpy(), "an earlier record of the same bridge")


def _leave_out_copies(records: Records, bridges: pd.DataFrame) -> None:
    def among_kept(flags: pd.Series) -> np.ndarray:
        return flags.reindex(bridges.index, fill_value=False).to_numpy()

    rows = bridges[records.kept]
    rows = rows[rows.duplicated("bridge", keep=False)]
    records.leave_out(among_kept(rows.duplicated()), "a copy of an earlier row")
    problem = "is also on an earlier row, with another condition or size"
    records.reject(among_kept(rows.duplicated("bridge")), problem, "id")
