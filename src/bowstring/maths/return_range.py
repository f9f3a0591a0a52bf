"""The lowest and highest discounted return in a stream of rewards, in constant memory."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

SIGNS = np.array([[-1.0], [1.0]], np.float32)


class ReturnRange(NamedTuple):
    """Kadane's best-run search for each sign, under two discountings that between them bracket a return.

    `from_start` discounts from the start of the run, exactly as a return does. Its weights die away, so
    `from_end` discounts the past instead. Both carry on through time limits, as values do.
    """

    from_start: Float[Array, "2 lanes"]
    weight: Float[Array, "2 lanes"]
    from_end: Float[Array, "2 lanes"]
    extremes: Float[Array, "2"]

    @classmethod
    def start(cls, lanes: int) -> Self:
        return cls(jnp.zeros((2, lanes)), jnp.ones((2, lanes)), jnp.zeros((2, lanes)), jnp.zeros(2))

    @property
    def lowest(self) -> Float[Array, ""]:
        return -self.extremes[0]

    @property
    def highest(self) -> Float[Array, ""]:
        return self.extremes[1]

    def updated(
        self, reward: Float[Array, "time lanes"], terminated: Bool[Array, "time lanes"], gamma: float
    ) -> "ReturnRange":
        def step(seen: ReturnRange, outcome: tuple[Array, Array]) -> tuple[ReturnRange, None]:
            gain, goes_on = SIGNS * outcome[0], ~outcome[1]
            from_start, from_end = seen.from_start + seen.weight * gain, gamma * seen.from_end + gain
            extremes = jnp.maximum(seen.extremes, jnp.maximum(from_start, from_end).max(axis=1))
            worth_keeping = goes_on & (from_start > 0)
            return ReturnRange(
                jnp.where(worth_keeping, from_start, 0.0),
                jnp.where(worth_keeping, gamma * seen.weight, 1.0),
                jnp.where(goes_on, jnp.maximum(from_end, 0.0), 0.0),
                extremes,
            ), None

        return jax.lax.scan(step, self, (reward, terminated))[0]
