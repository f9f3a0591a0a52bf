"""Drawing positions in proportion to their priority."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

# A wide, shallow tree suits vector units: a million rows take three levels, where a binary tree takes twenty.
FAN_OUT = 32
TOP_NODES = 128


class Priorities(NamedTuple):
    """A sum tree. Sums are always recomputed from their children, so rounding cannot build up."""

    levels: tuple[Float[Array, "nodes children"], ...]
    """From the top down to the priorities themselves."""
    largest: Float[Array, ""]

    @classmethod
    def empty(cls, capacity: int) -> Self:
        nodes = [-(-capacity // FAN_OUT)]
        while nodes[0] > TOP_NODES:
            nodes.insert(0, -(-nodes[0] // FAN_OUT))
        return cls(tuple(jnp.zeros((count, FAN_OUT)) for count in nodes), jnp.zeros(()))

    @property
    def total(self) -> Float[Array, ""]:
        return self.levels[0].sum()

    def added(self, positions: Int[Array, "count"]) -> "Priorities":
        """New rows get the largest priority so far, so that they are soon replayed."""
        first = jnp.where(self.largest > 0, self.largest, 1.0)
        return self.updated(positions, jnp.full(positions.shape, first))._replace(largest=self.largest)

    def updated(self, positions: Int[Array, "count"], priorities: Float[Array, "count"]) -> "Priorities":
        largest = jnp.maximum(self.largest, priorities.max())
        levels = []
        for level in reversed(self.levels):
            positions, child = jax.lax.div(positions, FAN_OUT), jax.lax.rem(positions, FAN_OUT)
            levels.append(level.at[positions, child].set(priorities, mode="promise_in_bounds"))
            priorities = _sums(_read_now(levels[-1], positions))
        return Priorities(tuple(reversed(levels)), largest)

    def draw(self, key: PRNGKeyArray, count: int) -> tuple[Int[Array, "count"], Float[Array, "count"]]:
        """One position from each of `count` equal slices of the total, and its priority."""
        top = _sums(self.levels[0])
        mass = (jax.random.uniform(key, (count,)) + np.arange(count)) * (top.sum() / count)
        node, mass, priority = _descend(top[None], mass)
        for level in self.levels:
            child, mass, priority = _descend(_read_now(level, node), mass)
            node = node * FAN_OUT + child
        return node, priority


def importance_weights(priorities: Float[Array, "batch"], beta: Array | float) -> Float[Array, "batch"]:
    """Undo the bias of drawing by priority, fully at beta = 1. The largest weight is 1."""
    return (priorities.min() / priorities) ** beta


def _read_now(level: Array, index: Array) -> Array:
    """XLA would otherwise put the read off until after the next write, and copy the level to allow that."""
    return jax.lax.optimization_barrier(level.at[index].get(mode="promise_in_bounds"))


def _sums(rows: Array) -> Array:
    return jnp.dot(rows, np.ones(FAN_OUT, np.float32), precision="highest")


def _descend(children: Float[Array, "#count children"], mass: Float[Array, "count"]) -> tuple[Array, ...]:
    """The child in which each `mass` falls, how far into it, and that child's priority."""
    order = np.arange(children.shape[-1])
    before = jnp.dot(children, (order[:, None] < order).astype(np.float32), precision="highest")
    # Only a child with mass can be taken, so no rounding leads to an empty slot.
    child = jnp.where((children > 0) & (before <= mass[:, None]), order, 0).max(axis=-1)
    passed, priority = (
        jnp.take_along_axis(each, child[:, None], 1, mode="promise_in_bounds")[:, 0]
        for each in (before, children)
    )
    return child, mass - passed, priority
