"""Running means and spreads, and the observation normaliser built on them."""

from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bowstring.core.observations import Layout, Observation

CLIP = 10.0


class Moments(NamedTuple):
    size: Float[Array, ""]
    mean: Float[Array, "*columns"]
    variance: Float[Array, "*columns"]

    @classmethod
    def around(cls, mean: Array) -> Self:
        """A first guess, which the first data replace outright."""
        return cls(jnp.zeros(()), mean, jnp.ones_like(mean))

    def updated(self, samples: Float[Array, "samples *columns"]) -> "Moments":
        size = self.size + len(samples)
        share = len(samples) / size
        centred = samples - self.mean
        shift = centred.mean(axis=0)
        within = jnp.square(centred - shift).mean(axis=0)
        variance = (1 - share) * (self.variance + share * shift**2) + share * within
        return Moments(size, self.mean + share * shift, variance)

    def standardised(self, values: Array) -> Array:
        # The floor keeps rounding in a constant column from passing for signal.
        floor = 1e-16 + 1e-12 * self.mean**2
        return ((values - self.mean) * jax.lax.rsqrt(self.variance + floor)).clip(-CLIP, CLIP)


class Normaliser(eqx.Module):
    """Standardises real-valued columns. Categories, and columns declared to lie in [0, 1], are left."""

    moments: Moments
    columns: tuple[bool, ...] = eqx.field(static=True)

    @classmethod
    def start(cls, layout: Layout, first: Observation, enabled: bool) -> Self:
        described = zip(layout.categories, layout.low, layout.high, strict=True)
        columns = tuple(enabled and not size and (low, high) != (0, 1) for size, low, high in described)
        return cls(Moments.around(first.values.mean(axis=0)), columns)

    def updated(self, observations: Observation) -> "Normaliser":
        if not any(self.columns):
            return self
        return Normaliser(
            self.moments.updated(observations.values.reshape(-1, len(self.columns))), self.columns
        )

    def __call__(self, observation: Observation) -> Observation:
        if not any(self.columns):
            return observation
        standardised = self.moments.standardised(observation.values)
        return observation._replace(
            values=jnp.where(np.array(self.columns), standardised, observation.values)
        )
