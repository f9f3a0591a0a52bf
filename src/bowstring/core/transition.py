"""The unit of experience."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PyTree

from bowstring.core.observations import Observation
from bowstring.core.task import Task


class Transition(NamedTuple):
    observation: Observation
    action: Array
    reward: Float[Array, "*batch"]
    next_observation: Observation
    """Where the step really led, before any reset."""
    terminated: Bool[Array, "*batch"]
    """The task itself ended, so nothing follows. It wins when `truncated` is set too."""
    truncated: Bool[Array, "*batch"]
    """The episode was cut short, so the value of `next_observation` still counts."""

    @classmethod
    def blank(cls, task: Task) -> Self:
        observation, flag = task.observations.blank(), jnp.zeros((), bool)
        return cls(observation, task.actions.blank(), jnp.zeros(()), observation, flag, flag)

    @property
    def ended(self) -> Bool[Array, "*batch"]:
        return self.terminated | self.truncated

    def discount(self, gamma: float) -> Float[Array, "*batch"]:
        return jnp.where(self.terminated, 0.0, gamma)


def merge_time(tree: PyTree) -> PyTree:
    """From `[time, lanes, ...]` to `[time * lanes, ...]`."""
    return jax.tree.map(lambda leaf: leaf.reshape(leaf.shape[0] * leaf.shape[1], *leaf.shape[2:]), tree)


def take(tree: PyTree, index: PyTree) -> PyTree:
    return jax.tree.map(lambda leaf: leaf[index], tree)
