"""The protocol of an exploration bonus."""

from abc import abstractmethod
from pkgutil import resolve_name
from typing import Annotated, Any

from jaxtyping import Array, Float, PRNGKeyArray
from pydantic import BeforeValidator, PlainSerializer

from bowstring.core.errors import suggestion
from bowstring.core.task import Task
from bowstring.core.traced import TracedSettings
from bowstring.core.transition import Transition
from bowstring.core.validation import CUSTOM, validated

# Settings name a bonus; its class is imported only when one does.
BONUSES = {
    "count": "bowstring.exploration.counts:CountBonus",
    "learned-count": "bowstring.exploration.counts:LearnedCountBonus",
    "surprisal": "bowstring.exploration.prediction:SurprisalBonus",
    "rnd": "bowstring.exploration.prediction:DistillationBonus",
}


class Bonus(TracedSettings):
    """Extra reward for novelty. Agents learn from it; replay never stores it, and returns never include it.

    Transitions come as a flat batch, not normalised.
    """

    @abstractmethod
    def init(self, task: Task, key: PRNGKeyArray) -> Any: ...

    @abstractmethod
    def update(self, state: Any, transitions: Transition, key: PRNGKeyArray) -> Any:
        """Take in new experience. Each step of training comes here once, and evaluation never does."""

    @abstractmethod
    def reward(self, state: Any, transitions: Transition) -> Float[Array, "batch"]:
        """What these transitions earn now, in the environment's reward units."""

    def visit_counts(self, state: Any) -> Array | None:
        """The table of counts, if the bonus keeps one."""
        return None


def _build(value: Any) -> Any:
    """A name, or a mapping of `name` and the bonus's own settings."""
    if not isinstance(value, str | dict):
        return value
    settings = {"name": value} if isinstance(value, str) else dict(value)
    name = str(settings.pop("name", "")).lower()
    if name not in BONUSES:
        raise ValueError(f"The bonuses are {', '.join(BONUSES)}.{suggestion(name, BONUSES)}")
    return validated(resolve_name(BONUSES[name]), settings, name)


def _describe(bonus: Bonus) -> Any:
    for name, path in BONUSES.items():
        if path == f"{type(bonus).__module__}:{type(bonus).__name__}":
            return {"name": name, **bonus.model_dump()}
    return CUSTOM


BonusSetting = Annotated[
    Bonus | None, BeforeValidator(_build), PlainSerializer(_describe, when_used="unless-none")
]
