"""Pairs of successive inspections, from yearly inventories, a history table or a table of pairs."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bowstring.core.errors import UsageError
from bowstring.fleet.cells import account
from bowstring.fleet.columns import YEARS_IN, plain, unit_of
from bowstring.fleet.default_model import planning_scale
from bowstring.fleet.nbi import bridge_key, code
from bowstring.fleet.options import RecordOptions
from bowstring.fleet.records import Records
from bowstring.fleet.scales import THREE_STATES, Scale
from bowstring.fleet.tables import Source

MAX_INTERVAL = 100


class Inspections(NamedTuple):
    scale: Scale
    pairs: pd.DataFrame
    """`bridge`, `before` and `after` (positions on the scale), `interval`, the later `date`, `class`."""
    set_aside: dict[str, int]
    """How many readable records or pairs say nothing about wear, by reason."""
    files: list[dict[str, Any]]
    """For each file: its rows, those that could not be used, and what was assumed."""


def read_inspections(
    sources: Sequence[Source], options: RecordOptions, class_by: str | None, file_years: Sequence[float]
) -> Inspections:
    if file_years and len(file_years) != len(sources):
        raise UsageError(f"--file-years needs one year for each of the {len(sources)} files, in their order.")
    scales, frames, files = [], [], []
    for source, year in itertools.zip_longest(sources, file_years):
        records = Records(source, options, "fit", class_by)
        scale, frame = _pair_rows(records) if "before" in records else _dated_rows(records, year)
        frame["class"] = records.classes()
        records.require_rows()
        scales.append(scale)
        frames.append(frame[records.kept])
        left_out = account(records.left_out_rows())
        files.append(
            {"file": records.table.name, "rows": len(frame), "left_out": left_out, "notes": records.notes}
        )

    target = options.scale() or (THREE_STATES if THREE_STATES in scales else scales[0])
    target = planning_scale(target) if len(target.states) == 10 else target
    for scale, frame, file in zip(scales, frames, files, strict=True):
        if (states := scale.onto(target)) is None:
            raise UsageError(
                f"{file['file']} gives conditions as {', '.join(scale.states)}, not as --states."
            )
        for column in frame.columns.intersection(["before", "after"]):
            frame[column] = states[frame[column].astype(int)]

    set_aside: Counter[str] = Counter()
    given = [frame for frame in frames if "before" in frame]
    dated = [frame for frame in frames if "before" not in frame]
    pairs = pd.concat(
        given + ([_successive(pd.concat(dated), set_aside)] if dated else []), ignore_index=True
    )
    pairs["class"] = _spelled_one_way(pairs["class"])
    rose = pairs["after"] < pairs["before"]
    set_aside["intervals in which the condition rose (repairs)"] = int(rose.sum())
    if rose.all():
        raise UsageError(
            "No bridge has two inspections to compare. Give inventories of different years whose ids match, "
            "a history with several rows a bridge, or a table with columns before, after and interval."
        )
    order = ["bridge", "date", "before", "after", "interval"]  # so that the files' order changes nothing
    return Inspections(target, pairs[~rose].sort_values(order, ignore_index=True), dict(+set_aside), files)


def _spelled_one_way(classes: pd.Series) -> pd.Series:
    """`Steel` and `STEEL` are one class, as they are when a model is planned with."""
    names = sorted(classes.unique())
    chosen = {plain(name): name for name in names}
    return classes.map({name: chosen[plain(name)] for name in names})


def _pair_rows(records: Records) -> tuple[Scale, pd.DataFrame]:
    scale, (before, after) = records.conditions(records.options.scale(), "before", "after")
    interval = records.numbers("interval") * (unit_of(records.table.header["interval"], YEARS_IN) or 1)
    records.reject(
        (interval < 0) | (interval > MAX_INTERVAL), f"is not 0 to {MAX_INTERVAL} years", "interval"
    )
    records.leave_out(np.isnan(before + after), "no condition")
    records.leave_out(~(interval > 0), "no interval")
    ids = records.map("id", bridge_key, object)
    bridge = np.where(ids == "", [f"row {row}" for row in records.rows], ids)
    columns = {"before": before, "after": after, "interval": interval, "date": records.inspected()}
    return scale, pd.DataFrame({"bridge": bridge, **columns})


def _dated_rows(records: Records, year: float | None) -> tuple[Scale, pd.DataFrame]:
    scale, condition = records.condition(records.options.scale())
    if "date" in records or "year" in records:
        date = records.inspected()
    elif year is not None:
        date = np.full(len(condition), year)
    else:
        raise UsageError(
            f"{records.table.name} has no year or inspection date. Name the column with --columns date=NAME, "
            "or give each file's year with --file-years. Inspection pairs need before, after and interval."
        )
    records.leave_out(np.isnan(date), "no inspection date")
    identity = {
        "state": records.map("state_code", code, object),
        "bridge": records.map("id", bridge_key, object),
    }
    return scale, pd.DataFrame({**identity, "after": condition, "date": date})


def _successive(records: pd.DataFrame, set_aside: Counter[str]) -> pd.DataFrame:
    if records["state"][records["state"] != ""].nunique() > 1:
        records["bridge"] = records["state"] + "-" + records["bridge"]
    # Where two files disagree about one inspection, the worse condition is kept.
    visits = records.sort_values(["bridge", "date", "after", "class"]).drop_duplicates(
        ["bridge", "date"], keep="last"
    )
    set_aside["repeats of an inspection already counted"] = len(records) - len(visits)
    set_aside["bridges inspected only once (new, removed or renumbered)"] = int(
        (~visits.duplicated("bridge", keep=False)).sum()
    )
    pairs = visits.assign(before=visits["after"].shift(fill_value=0), interval=visits["date"].diff())
    return pairs[visits.duplicated("bridge").to_numpy()].drop(columns="state")
