"""Condition scales, and how each falls into good, fair and poor."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bowstring.core.errors import UsageError
from bowstring.fleet.columns import plain

BANDS = ("good", "fair", "poor")
GOOD, FAIR, POOR = range(3)
MAX_STATES = 20


class Scale(NamedTuple):
    states: tuple[str, ...]
    """Best first."""
    bands: tuple[int, ...]
    """Whether each state is GOOD, FAIR or POOR."""

    @property
    def is_nbi(self) -> bool:
        """Whether the states are a run of NBI ratings, such as 9 down to 3."""
        return self.states[0] in "89" and "".join(self.states) in "9876543210" and len(self.states[0]) == 1

    def position(self, text: str) -> int:
        """Raises ValueError for text that is no state."""
        return [state_key(state) for state in self.states].index(state_key(text))

    def onto(self, other: "Scale") -> np.ndarray | None:
        """The state of `other` for each of these, or None if these do not say enough."""
        if self.is_nbi and other.is_nbi:
            return np.clip(int(other.states[0]) - np.array(self.states, int), 0, len(other.states) - 1)
        if set(map(state_key, self.states)) <= set(map(state_key, other.states)):
            return np.array([other.position(state) for state in self.states])
        return np.array(self.bands) if other == THREE_STATES else None

    @property
    def labels(self) -> list[str]:
        """Such as `5 (fair)`."""
        pairs = zip(self.states, self.bands, strict=True)
        return [name if name == BANDS[band] else f"{name} ({BANDS[band]})" for name, band in pairs]


def state_key(text: str) -> str:
    """`7`, `07`, `7.0` and `7 - Good` are one state; so are `G`, `good` and `GOOD`."""
    if number := re.fullmatch(r"(\d+)(?:[.,]?0*[eE]\+?0+|[.,]0*|\s*[-:(]\s*[A-Za-z].*)?", text.strip()):
        return str(int(number[1]))
    key = "".join(text.split()).casefold() if re.search(r"\d|[-+]\s*$|^-", text) else plain(text) or text
    return {"good": "g", "fair": "f", "poor": "p"}.get(key, key)


def make_scale(states: Sequence[object], fair_from: object = None, poor_from: object = None) -> Scale:
    """NBI ratings are banded as in 23 CFR 490. Other scales split in thirds, unless told where."""
    names = tuple(str(state).strip() for state in states)
    keys = tuple(map(state_key, names))
    if not 2 <= len(names) <= MAX_STATES or len(set(keys)) < len(names) or not all(names):
        raise UsageError(f"states must be 2 to {MAX_STATES} different names, best first, not {list(names)}.")
    scale = Scale(BANDS if keys == ("g", "f", "p") else names, ())
    if scale.is_nbi:
        ratings = np.array(names, int)
        usual = int((ratings >= 7).sum()), int((ratings >= 5).sum())
    else:
        usual = round(len(names) / 3), len(names) - round(len(names) / 3)
    try:
        poor = usual[1] if poor_from is None else scale.position(str(poor_from))
        fair = min(usual[0], poor) if fair_from is None else scale.position(str(fair_from))
    except ValueError:
        raise UsageError(f"fair_from and poor_from must be among the states {', '.join(names)}.") from None
    if fair > poor:
        raise UsageError("fair_from must be a better state than poor_from; states are listed best first.")
    return scale._replace(bands=tuple((state >= fair) + (state >= poor) for state in range(len(names))))


THREE_STATES = make_scale(BANDS)
NBI_RATINGS = make_scale(range(9, -1, -1))
