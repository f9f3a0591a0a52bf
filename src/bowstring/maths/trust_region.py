"""The natural-gradient step of TRPO, on a flat vector of weights."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Objective = Callable[[Array], Float[Array, ""]]
BACKTRACKS = 10
SHRINK = 0.8


def trust_region_step(
    weights: Array,
    gain: Objective,
    divergence: Objective,
    max_kl: Array | float,
    damping: float,
    iterations: int,
) -> tuple[Array, Array]:
    """Raise `gain` while `divergence` stays within `max_kl`. Returns the weights and whether they moved."""
    before, gradient = jax.value_and_grad(gain)(weights)
    _, curvature = jax.linearize(jax.grad(divergence), weights)

    def fisher(vector: Array) -> Array:
        return curvature(vector) + damping * vector

    direction, _ = jax.scipy.sparse.linalg.cg(fisher, gradient, maxiter=iterations)
    # Conjugate gradients leave a residual orthogonal to `direction`, so this is its Fisher length.
    full_step = direction * jnp.sqrt(2 * max_kl / (direction @ gradient + 1e-12))

    def attempt(search: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        tries = search[0]
        candidate = weights + SHRINK**tries * full_step
        return tries + 1, candidate, (gain(candidate) > before) & (divergence(candidate) <= max_kl)

    _, candidate, accepted = jax.lax.while_loop(
        lambda search: (search[0] < BACKTRACKS) & ~search[2],
        attempt,
        (jnp.zeros(()), weights, jnp.array(False)),
    )
    return jnp.where(accepted, candidate, weights), accepted
