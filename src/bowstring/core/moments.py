"""Running means and spreads, and the observation normaliser built on them."""

from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bowstring.core.observations import Layout, Observation

CLIP = 10.0
CALIBRATION_STEPS = 1000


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

    def calibrated(self, samples: Float[Array, "samples *columns"]) -> "Moments":
        """Updated at first and then frozen, for cells that must stay where they are."""
        is_early = self.size < CALIBRATION_STEPS
        return jax.tree.map(lambda new, old: jnp.where(is_early, new, old), self.updated(samples), self)

    def standardised(self, values: Array) -> Array:
        # The floor keeps rounding in a constant column from passing for signal.
        floor = 1e-16 + 1e-12 * self.mean**2
        return ((values - self.mean) * jax.lax.rsqrt(self.variance + floor)).clip(-CLIP, CLIP)


class Normaliser(eqx.Module):
    """Standardises real-valued columns. Categories, and columns declared to lie in [0, 1], are left."""

    moments: Moments
    image_moments: tuple[Moments | None, ...]
    """By channel, for each image whose bounds do not give its scale."""
    columns: tuple[bool, ...] = eqx.field(static=True)

    @classmethod
    def start(cls, layout: Layout, first: Observation, enabled: bool) -> Self:
        described = zip(layout.categories, layout.low, layout.high, strict=True)
        columns = tuple(enabled and not size and (low, high) != (0, 1) for size, low, high in described)
        image_moments = tuple(
            Moments.around(_by_channel(pixels).mean(axis=0)) if enabled and image.brightest is None else None
            for pixels, image in zip(first.images, layout.images, strict=True)
        )
        return cls(Moments.around(first.values.mean(axis=0)), image_moments, columns)

    def updated(self, observations: Observation) -> "Normaliser":
        pairs = zip(self.image_moments, observations.images, strict=True)
        return Normaliser(
            self.moments.updated(_by_channel(observations.values)) if any(self.columns) else self.moments,
            tuple(moments and moments.updated(_by_channel(pixels)) for moments, pixels in pairs),
            self.columns,
        )

    def __call__(self, observation: Observation) -> Observation:
        values, pairs = observation.values, zip(self.image_moments, observation.images, strict=True)
        if any(self.columns):
            values = jnp.where(np.array(self.columns), self.moments.standardised(values), values)
        images = tuple(moments.standardised(pixels) if moments else pixels for moments, pixels in pairs)
        return observation._replace(values=values, images=images)


def _by_channel(array: Array) -> Array:
    return array.reshape(-1, array.shape[-1])
