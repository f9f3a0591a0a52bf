"""Reading n-step windows out of the ring."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int

from bowstring.core.block import Lens
from bowstring.core.observations import Observation
from bowstring.core.transition import take
from bowstring.maths.returns import n_step_return
from bowstring.replay.ring import Ring


class Batch(NamedTuple):
    observation: Observation
    action: Array
    reward: Float[Array, "batch"]
    """The discounted sum over the window."""
    discount: Float[Array, "batch"]
    """Gamma to the length of the window, or zero where the task itself ended."""
    final_observation: Observation
    next_observation: Observation
    """One step after `observation`, whatever the window."""
    weight: Float[Array, "batch"] | float = 1.0

    def target(self, final_value: Float[Array, "batch"]) -> Float[Array, "batch"]:
        return self.reward + self.discount * final_value

    def mean(self, losses: Float[Array, "batch"]) -> Float[Array, ""]:
        return (self.weight * losses).mean()


def read_batch(ring: Ring, positions: Int[Array, "batch"], n_step: int, gamma: float, lens: Lens) -> Batch:
    """A window follows one lane, and stops early at the end of an episode or at the newest step."""
    lanes = ring.task.lanes
    windows = (
        (positions + lanes * np.arange(n_step)[:, None]) % ring.capacity if n_step > 1 else positions[None]
    )
    steps = ring.read(windows)
    stops = steps.ended | ring.is_newest(windows)
    reward, discount, last = n_step_return(lens.reward(steps), steps.discount(gamma), stops)
    first = take(steps, 0)
    final = ring.read((positions + lanes * last) % ring.capacity) if n_step > 1 else first
    see = lens.normaliser
    return Batch(
        see(first.observation),
        first.action,
        reward,
        discount,
        see(final.next_observation),
        see(first.next_observation),
    )
