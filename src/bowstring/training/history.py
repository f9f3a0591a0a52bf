"""The tables that grow over a run: episodes, the log and evaluations."""

from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np

from bowstring.training.collector import Trace

RECENT_EPISODES = 20
SOLVED_WINDOW = 100
WHOLE_COLUMNS = {"step", "length", "episodes", "updates"}
# Stored tensors have no order, so this gives the columns theirs; any others follow by name.
LEADING_COLUMNS = ("step", "seconds", "episodes", "updates", "return", "length", "cost")


class Table:
    """Columns of numbers, eight bytes a value."""

    def __init__(self, columns: Mapping[str, Any]) -> None:
        self._columns = {
            name: array("d", np.asarray(values, float).tobytes()) for name, values in columns.items()
        }

    def __len__(self) -> int:
        return len(self._columns["step"])

    def has(self, column: str) -> bool:
        return column in self._columns

    def extend(self, rows: Mapping[str, Any]) -> None:
        for name, values in rows.items():
            self._columns.setdefault(name, array("d")).frombytes(np.asarray(values, float).tobytes())

    def tail(self, name: str, count: int) -> np.ndarray:
        return np.array(self._columns[name][-count:])

    def columns(self, since: int = 0) -> dict[str, np.ndarray]:
        names = [name for name in LEADING_COLUMNS if name in self._columns]
        return {
            name: np.array(self._columns[name][since:], int if name in WHOLE_COLUMNS else float)
            for name in names + sorted(self._columns.keys() - names)
        }


class History:
    def __init__(self, tensors: Mapping[str, np.ndarray] | None = None) -> None:
        def table(name: str, *columns: str) -> Table:
            saved = {
                key.split("/", 1)[1]: values
                for key, values in (tensors or {}).items()
                if key.startswith(f"{name}/")
            }
            return Table(saved or dict.fromkeys(("step", *columns), np.zeros(0)))

        self.episodes = table("episodes", "return", "length")
        self.log = table("log")
        self.evaluations = table("evaluations", "return", "std")
        self.unfinished = (tensors or {}).get("unfinished")
        """The return, length and cost so far of each environment's present episode."""

    @property
    def tables(self) -> dict[str, Table]:
        return {"episodes": self.episodes, "log": self.log, "evaluations": self.evaluations}

    @property
    def recent_return(self) -> float | None:
        return float(self.episodes.tail("return", RECENT_EPISODES).mean()) if len(self.episodes) else None

    def tensors(self) -> dict[str, np.ndarray]:
        columns = {
            f"{name}/{column}": values
            for name, table in self.tables.items()
            for column, values in table.columns().items()
        }
        return columns if self.unfinished is None else {**columns, "unfinished": self.unfinished}

    def add(self, trace: Trace, first_step: int) -> None:
        ticks, envs = trace.ended.shape
        carried = np.zeros((3, envs)) if self.unfinished is None else self.unfinished
        # Number the episodes, and add up each one in the order of its steps. Totals then do not depend on
        # how the run was cut into traces.
        ends = trace.ended.sum(axis=0)
        first = np.cumsum(ends + 1) - (ends + 1)
        episode = first + trace.ended.cumsum(axis=0) - trace.ended
        amounts = (trace.reward, np.ones((ticks, envs)), np.nan_to_num(trace.cost))
        totals = np.stack(
            [
                np.bincount(np.append(first, episode), np.append(before, amount), (ends + 1).sum())
                for before, amount in zip(carried, amounts, strict=True)
            ]
        )
        self.unfinished = totals[:, first + ends]
        returns, lengths, costs = totals[:, episode[trace.ended]]
        if not self.episodes.has("cost") and not np.isnan(trace.cost).all():
            self.episodes.extend({"cost": np.zeros(len(self.episodes))})
        steps = first_step + np.flatnonzero(trace.ended) + 1
        self.episodes.extend({"step": steps, "return": returns, "length": lengths})
        if self.episodes.has("cost"):
            self.episodes.extend({"cost": costs})


def solved_at(returns: np.ndarray, threshold: float | None) -> int | None:
    """The episode, counted from 1, that ends the first full window whose mean reaches `threshold`."""
    if threshold is None or len(returns) < SOLVED_WINDOW:
        return None
    totals = np.concatenate([[0], np.cumsum(returns - threshold)])
    reached = np.flatnonzero(totals[SOLVED_WINDOW:] >= totals[:-SOLVED_WINDOW] - 1e-9)
    return int(reached[0]) + SOLVED_WINDOW if len(reached) else None
