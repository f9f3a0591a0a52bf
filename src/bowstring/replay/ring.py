"""The last so many steps of every lane, overwritten oldest first."""

import math
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bowstring.core.actions import Choices
from bowstring.core.task import Task
from bowstring.core.transition import Transition, merge_time


class Ring(eqx.Module):
    """Position `p` holds lane `p % lanes`, so a lane's next step lies `lanes` further on."""

    rows: Float[Array, "capacity width"]
    """All of a transition but its images, side by side, so that reading one touches one place."""
    images: tuple[Array, ...]
    cursor: Int[Array, ""]
    size: Int[Array, ""]
    task: Task = eqx.field(static=True)

    @classmethod
    def empty(cls, task: Task, capacity: int) -> Self:
        capacity = -(-capacity // task.lanes) * task.lanes
        row, images = _pack(jax.tree.map(lambda leaf: leaf[None], Transition.blank(task)))
        rows, *stores = (jnp.zeros((capacity, *each.shape[1:]), each.dtype) for each in (row, *images))
        return cls(rows, tuple(stores), jnp.int32(0), jnp.int32(0), task)

    @staticmethod
    def bytes_per_row(task: Task) -> int:
        actions = len(task.actions.sizes) if isinstance(task.actions, Choices) else task.actions.size
        return 2 * task.observations.bytes + 4 * (actions + 3)

    @property
    def capacity(self) -> int:
        return len(self.rows)

    def wrapped(self, positions: Array) -> Array:
        """For positions that are not negative, which spares the extra kernels of `%`."""
        return jax.lax.rem(positions, self.capacity)

    def upcoming(self, count: int) -> Int[Array, "count"]:
        return self.wrapped(self.cursor + np.arange(count))

    def add(self, block: Transition) -> "Ring":
        rows, images = _pack(merge_time(block))
        positions = self.upcoming(len(rows))
        rows, *stores = (
            store.at[positions].set(new, unique_indices=True, mode="promise_in_bounds")
            for store, new in zip((self.rows, *self.images), (rows, *images), strict=True)
        )
        cursor = self.wrapped(self.cursor + len(positions))
        return Ring(
            rows, tuple(stores), cursor, jnp.minimum(self.size + len(positions), self.capacity), self.task
        )

    def read(self, positions: Int[Array, "*batch"]) -> Transition:
        rows, *images = (
            store.at[positions].get(mode="promise_in_bounds") for store in (self.rows, *self.images)
        )
        blanks, structure = jax.tree.flatten(_without_images(Transition.blank(self.task)))
        columns = jnp.split(rows, np.cumsum([math.prod(blank.shape) for blank in blanks])[:-1], axis=-1)
        pairs = zip(columns, blanks, strict=True)
        leaves = [
            column.reshape(positions.shape + blank.shape).astype(blank.dtype) for column, blank in pairs
        ]
        transition = jax.tree.unflatten(structure, leaves)
        return _with_images(transition, tuple(images))

    def draw(self, key: PRNGKeyArray, count: int) -> Int[Array, "count"]:
        """Uniform over the filled positions. The remainder's bias, size / 2^32, is far below any noise."""
        return jax.lax.rem(jax.random.bits(key, (count,)), self.size.astype(jnp.uint32)).astype(jnp.int32)

    def is_newest(self, positions: Int[Array, "*batch"]) -> Array:
        """Whether the lane's next step has yet to be written."""
        return (self.cursor - 1 - positions) % self.capacity < self.task.lanes

    def interrupted(self) -> "Ring":
        """Mark each lane's newest step as truncated, because what comes next is another episode."""
        newest = (self.cursor - 1 - np.arange(self.task.lanes)) % self.capacity
        return eqx.tree_at(lambda ring: ring.rows, self, self.rows.at[newest, -1].set(1.0))


def _pack(transitions: Transition) -> tuple[Array, tuple[Array, ...]]:
    count = len(transitions.reward)
    leaves = jax.tree.leaves(_without_images(transitions))
    rows = jnp.concatenate([leaf.reshape(count, leaf.size // count) for leaf in leaves], 1, jnp.float32)
    return rows, transitions.observation.images + transitions.next_observation.images


def _without_images(transition: Transition) -> Transition:
    return _with_images(transition, ())


def _with_images(transition: Transition, images: tuple[Array, ...]) -> Transition:
    half = len(images) // 2
    return transition._replace(
        observation=transition.observation._replace(images=images[:half]),
        next_observation=transition.next_observation._replace(images=images[half:]),
    )
