"""Losses, one value for each example."""

import math
from typing import Literal

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

Loss = Literal["squared", "huber", "l1"]


def regression_loss(error: Array, kind: Loss) -> Array:
    if kind == "l1":
        return jnp.abs(error)
    return optax.huber_loss(error) if kind == "huber" else optax.l2_loss(error)


def project(
    atoms: Float[Array, "*batch m"], probabilities: Float[Array, "*batch m"], low: Array, high: Array, n: int
) -> Float[Array, "*batch n"]:
    """Share each atom's mass between its two neighbours among `n` even points from `low` to `high`."""
    position = ((atoms - low) * ((n - 1) / (high - low))).clip(0, n - 1)
    # An atom on the last point counts as the far end of the last gap, so that no mass is lost.
    below = jnp.minimum(position.astype(jnp.int32), n - 2)
    upward = (position - below) * probabilities
    batch = atoms.shape[:-1]
    slot = below + n * jnp.arange(math.prod(batch)).reshape(*batch, 1)
    # The barrier has these computed row by row, in vector registers, before the scatter flattens them.
    slot, downward, upward = map(
        jnp.ravel, jax.lax.optimization_barrier((slot, probabilities - upward, upward))
    )
    mass = jnp.zeros(math.prod(batch) * n).at[slot].add(downward, mode="promise_in_bounds")
    return mass.at[slot + 1].add(upward, mode="promise_in_bounds").reshape(*batch, n)


def quantile_loss(
    quantiles: Float[Array, "*batch n"], levels: Float[Array, "n"], samples: Float[Array, "*batch m"]
) -> Float[Array, "*batch"]:
    """The pinball loss. Smoothing it with Huber's would fit expectiles, and bias the mean."""
    below = samples[..., :, None] < quantiles[..., None, :]
    # Averaging over the samples first leaves only `n` terms to differentiate.
    share_below = below.mean(axis=-2)
    sum_below = jnp.where(below, samples[..., :, None], 0.0).mean(axis=-2)
    gap = samples.mean(axis=-1, keepdims=True) - quantiles
    return (levels * gap + share_below * quantiles - sum_below).mean(axis=-1)


def clipped_surrogate(ratio: Array, advantage: Array, clip: float) -> Array:
    """PPO's objective, as a loss: nothing is gained by moving the probability ratio beyond 1 +- clip."""
    return -jnp.minimum(ratio * advantage, ratio.clip(1 - clip, 1 + clip) * advantage)
