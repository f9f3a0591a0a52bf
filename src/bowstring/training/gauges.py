"""Running summaries of a run's experience: how large its returns are, and where it has been."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from bowstring.core.observations import Layout, Observation

# Without a discount, a task that only ever times out would have returns of no finite size.
MAX_GAMMA = 0.999
VISITS_KEPT = 2048
VISIT_COLUMNS = 16
VISITS_PER_BLOCK = 64


class ReturnSize(NamedTuple):
    running: Float[Array, "lanes"]
    samples: Float[Array, ""]
    mean_square: Float[Array, ""]
    largest_reward: Float[Array, ""]
    typical: Float[Array, ""]
    """The root mean square of discounted reward sums or, where rewards are rare, the largest reward."""

    @classmethod
    def start(cls, lanes: int) -> Self:
        return cls(jnp.zeros(lanes), jnp.zeros(()), jnp.zeros(()), jnp.zeros(()), jnp.ones(()))

    def unit(self, return_scale: float | None) -> Float[Array, ""] | np.float32:
        """The reward that an agent sees as 1, if typical returns are to have the size `return_scale`."""
        return np.float32(1) if return_scale is None else self.typical / return_scale

    def updated(
        self,
        reward: Float[Array, "time lanes"],
        terminated: Bool[Array, "time lanes"],
        gamma: float,
        leeway: Array,
    ) -> "ReturnSize":
        def step(running: Array, outcome: tuple[Array, Array]) -> tuple[Array, Array]:
            total = jnp.minimum(gamma, MAX_GAMMA) * running + outcome[0]
            return jnp.where(outcome[1], 0.0, total), total

        running, totals = jax.lax.scan(step, self.running, (reward, terminated))
        samples = self.samples + reward.size
        mean_square = self.mean_square + (jnp.square(totals).mean() - self.mean_square) * (
            reward.size / samples
        )
        largest = jnp.maximum(self.largest_reward, jnp.abs(reward).max())
        wanted = jnp.where(largest > 0, jnp.maximum(jnp.sqrt(mean_square), largest), 1.0)
        typical = wanted.clip(self.typical / leeway, self.typical * leeway)
        return ReturnSize(running, samples, mean_square, largest, typical)


class Visits(NamedTuple):
    """An even sample of the observations met in training (a reservoir), for histograms."""

    values: Float[Array, "kept columns"]
    offered: Int[Array, ""]

    @classmethod
    def start(cls, layout: Layout) -> Self:
        return cls(jnp.zeros((VISITS_KEPT, min(len(layout.categories), VISIT_COLUMNS))), jnp.int32(0))

    def updated(self, observations: Observation, key: PRNGKeyArray) -> "Visits":
        available = len(observations.values)
        count = min(available, VISITS_PER_BLOCK)
        row_bits, slot_bits = (jax.random.bits(key, (2, count)) >> 1).astype(jnp.int32)
        rows = row_bits % available if count < available else slice(None)
        arrival = self.offered + np.arange(count)
        slots = jnp.where(arrival < VISITS_KEPT, arrival, jax.lax.rem(slot_bits, arrival + 1))
        values = self.values.at[slots].set(observations.values[rows, : self.values.shape[1]], mode="drop")
        return Visits(values, jnp.minimum(self.offered + count, 2**30))
