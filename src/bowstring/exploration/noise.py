"""Randomness in the choice of action."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray


def epsilon_greedy(
    scores: Float[Array, "*batch actions"],
    allowed: Bool[Array, "*batch actions"],
    epsilon: Array,
    key: PRNGKeyArray,
) -> Int[Array, "*batch"]:
    """With probability `epsilon` any allowed action, else one of the best. Ties are broken at random."""
    draws = jax.random.uniform(key, (*scores.shape[:-1], scores.shape[-1] + 1))
    scores = jnp.where(allowed, scores, -jnp.inf)
    is_best = ~(scores < scores.max(axis=-1, keepdims=True))
    candidates = allowed & (is_best | (draws[..., :1] < epsilon))
    return jnp.where(candidates, draws[..., 1:], -1.0).argmax(axis=-1)


def correlated_noise(key: PRNGKeyArray, time: Int[Array, ""], length: int, shape: tuple[int, ...]) -> Array:
    """Unit Gaussian noise that drifts to a fresh value every `length` steps; a length of 1 is white noise.

    It does the job of an Ornstein-Uhlenbeck process, but is a function of time and so needs no state.
    """
    knot, angle = time // length, (time % length) * (jnp.pi / 2 / length)
    last = jax.random.normal(jax.random.fold_in(key, knot), shape)
    if length == 1:
        return last
    return jnp.cos(angle) * last + jnp.sin(angle) * jax.random.normal(
        jax.random.fold_in(key, knot + 1), shape
    )
