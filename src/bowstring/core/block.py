"""What an agent learns from: a block of new experience, and the lens to see any experience through."""

from typing import Any, NamedTuple

from jaxtyping import Array, ArrayLike, Float, Int

from bowstring.core.bonus import Bonus
from bowstring.core.moments import Normaliser
from bowstring.core.schedules import Clock
from bowstring.core.transition import Transition, merge_time


class Lens(NamedTuple):
    """Normalises observations, adds the bonus and scales rewards, by the statistics of this moment.

    Experience is stored as the environment gave it, so none of it goes stale when those change.
    """

    normaliser: Normaliser
    reward_unit: Float[ArrayLike, ""] = 1.0
    bonus: Bonus | None = None
    bonus_state: Any = None

    def reward(self, raw: Transition) -> Float[Array, "time lanes"]:
        if self.bonus is None:
            return raw.reward / self.reward_unit
        bonus = self.bonus.reward(self.bonus_state, merge_time(raw)).reshape(raw.reward.shape)
        return (raw.reward + bonus) / self.reward_unit

    def __call__(self, raw: Transition) -> Transition:
        return raw._replace(
            observation=self.normaliser(raw.observation),
            reward=self.reward(raw),
            next_observation=self.normaliser(raw.next_observation),
        )


class Block(NamedTuple):
    """`[time, lanes]` consecutive transitions, all collected by the agent's present policy."""

    raw: Transition
    lens: Lens
    first_step: Int[Array, ""]
    """Environment steps before the block."""
    clock: Clock
    """The time after it."""
    leeway: Float[Array, ""] | float = float("inf")
    """The factor by which a scale that gives learned outputs their meaning may change with this block."""

    @property
    def transitions(self) -> Transition:
        return self.lens(self.raw)
