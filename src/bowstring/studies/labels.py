"""What a study calls its agents, environments and settings."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from bowstring.agents.catalogue import AGENTS, name_of
from bowstring.core.agent import Agent
from bowstring.core.errors import UsageError
from bowstring.core.schedules import Schedule
from bowstring.training.sources import Source

MAX_LABEL = 200


def label_of(subject: Any) -> str:
    """A name for an agent or an environment that was given none."""
    if isinstance(subject, Agent):
        name = name_of(subject)
        implied = AGENTS[name].switches if name else {}
        own = [
            field for field in type(subject).model_fields if field in subject.model_fields_set - {*implied}
        ]
        words = (f"{field}={as_typed(getattr(subject, field))}" for field in own)
        return " ".join([name or type(subject).__name__, *words])[:MAX_LABEL]
    return (
        subject
        if isinstance(subject, str)
        else getattr(subject, "__name__", "").strip("<>") or Source(subject).name
    )


def checked_label(name: Any) -> str:
    label = str(name).strip()
    if not (0 < len(label) <= MAX_LABEL and label.isprintable()):
        raise UsageError(f"A label needs 1 to {MAX_LABEL} printable characters, unlike {label!r:.60}.")
    return label


def as_typed(value: Any) -> str:
    """A setting as a user would type it, and the same in every process."""
    if isinstance(value, list | tuple):
        return ",".join(map(as_typed, value))
    if isinstance(value, Mapping):
        return ",".join(f"{name}:{as_typed(each)}" for name, each in value.items())
    if value is None or isinstance(value, bool):
        return str(value).lower()
    is_plain = isinstance(value, str | Real | Schedule)
    return str(value) if is_plain else getattr(value, "__name__", type(value).__name__)
