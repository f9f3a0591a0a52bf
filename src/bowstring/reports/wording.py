"""How reports print numbers, tables and settings."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from bowstring.studies.verdicts import rounded


class TextTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    numeric: Iterable[int] = ()
    """The columns to align right."""


def number(value: float | None) -> str:
    return rounded(math.nan if value is None else value)


def percent(share: float, _position: Any = None) -> str:
    """With no more digits than it needs. It also serves to label an axis."""
    return f"{100 * share:g}%"


def settings_in_words(settings: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Those that are set."""
    return [(name, _setting(value)) for name, value in settings.items() if value not in (None, {})]


def _setting(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={text}" for name, text in settings_in_words(value))
    if isinstance(value, list | tuple):
        return " ".join(map(_setting, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
