"""Many updates in one compiled loop, with their metrics averaged."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from bowstring.core.agent import Metrics

State = TypeVar("State")
Samples = TypeVar("Samples")


def repeat(
    count: Array | int, update: Callable[[Array, State], tuple[State, Metrics]], state: State
) -> tuple[State, Metrics]:
    """Run `update(index, state)` a number of times that may be traced, or zero."""
    update = jax.jit(update, inline=True)  # so that learning the metrics' names does not trace it twice
    names = jax.eval_shape(update, jnp.int32(0), state)[1]

    def step(index: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        state, metrics = update(index, carry[0])
        return state, carry[1] + jnp.array([metrics[name] for name in names], jnp.float32)

    state, sums = jax.lax.fori_loop(jnp.int32(0), jnp.int32(count), step, (state, jnp.zeros(len(names))))
    return state, {"updates": count, **dict(zip(names, sums / jnp.maximum(count, 1), strict=True))}


def minibatch_epochs(
    update: Callable[[State, Samples], tuple[State, Metrics]],
    state: State,
    samples: Samples,
    batch_size: int,
    epochs: int,
    key: PRNGKeyArray,
) -> tuple[State, Metrics]:
    """Run `update(state, minibatch)` over `epochs` shuffles of `samples`."""
    size = len(jax.tree.leaves(samples)[0])
    # Equal minibatches, a little over `batch_size` if need be: a short last one would be mostly noise.
    per_epoch = max(1, size // batch_size)
    length = size // per_epoch
    order = shuffles(key, epochs, size)[:, : per_epoch * length].reshape(-1, length)

    def step(index: Array, state: State) -> tuple[State, Metrics]:
        rows = order[index]
        return update(state, jax.tree.map(lambda leaf: leaf.at[rows].get(mode="promise_in_bounds"), samples))

    return repeat(epochs * per_epoch, step, state)


def shuffles(key: PRNGKeyArray, count: int, size: int) -> Int[Array, "count size"]:
    """Random orders of `range(size)`, without the sort that makes `jax.random.permutation` slow on a CPU.

    Each round turns the order by a random amount and then applies one fixed, well-mixed permutation.
    """
    mixing = jnp.asarray(np.random.default_rng(size).permutation(size).astype(np.int32))
    order = jnp.arange(size)
    for turn in jax.random.randint(key, (3, count, 1), 0, size):
        order = mixing.at[jax.lax.rem(order + turn, size)].get(mode="promise_in_bounds")
    return order
