"""Returns over several steps. Time is the first axis, and `discount` is zero only where the task ended."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


def n_step_return(
    reward: Float[Array, "n *batch"], discount: Float[Array, "n *batch"], stops: Bool[Array, "n *batch"]
) -> tuple[Float[Array, "*batch"], Float[Array, "*batch"], Int[Array, "*batch"]]:
    """Sum rewards up to and including the first step that `stops`.

    Returns that sum, the discount on the value that follows it, and the index of the last step used.
    """
    total, carried = reward[0], discount[0]
    last, going = jnp.zeros(total.shape, jnp.int32), ~stops[0]
    for step in range(1, len(reward)):
        total = jnp.where(going, total + carried * reward[step], total)
        carried = jnp.where(going, carried * discount[step], carried)
        last, going = last + going, going & ~stops[step]
    return total, carried, last


def generalised_advantage(
    td_error: Float[Array, "time *batch"], ended: Bool[Array, "time *batch"], decay: float | Array
) -> Float[Array, "time *batch"]:
    """GAE with `decay` = gamma x lambda. A time limit cuts the sum, though its TD error bootstraps."""

    def back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        error, carried = step
        advantage = error + carried * later
        return advantage, advantage

    steps = (td_error, jnp.where(ended, 0.0, decay))
    return jax.lax.scan(back, jnp.zeros_like(td_error[0]), steps, reverse=True)[1]


def standardised(advantage: Array) -> Array:
    return (advantage - advantage.mean()) / (advantage.std() + 1e-8)
