"""The protocol of a compiled environment."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import gymnasium as gym
from jaxtyping import Array, ArrayLike, Bool, PRNGKeyArray, PyTree


class Outcome(NamedTuple):
    """What one step led to."""

    observation: PyTree
    reward: ArrayLike
    """A scalar, or one entry per entity where the observation is `[entities, features]`."""
    terminated: ArrayLike
    cost: ArrayLike | None = None
    """What the step spent, if the environment keeps accounts. It is logged, never learned from."""


class Env(eqx.Module):
    """One instance of a task, as pure JAX functions.

    Observations and actions are members of the two spaces, with JAX arrays in place of NumPy's. The
    collector adds batching, the time limit and resets. Array fields are traced; all others must be hashable.
    """

    masks_by_default: ClassVar[bool] = True
    """False where `action_mask` is only advice, to be followed when the user asks."""

    @property
    @abstractmethod
    def observation_space(self) -> gym.Space: ...

    @property
    @abstractmethod
    def action_space(self) -> gym.Space: ...

    @property
    @abstractmethod
    def time_limit(self) -> int | None:
        """The number of steps after which an episode is truncated."""

    @abstractmethod
    def reset(self, key: PRNGKeyArray) -> tuple[Any, PyTree]:
        """The first state of an episode and its observation."""

    @abstractmethod
    def step(self, state: Any, action: Array, key: PRNGKeyArray) -> tuple[Any, Outcome]: ...

    def action_mask(self, state: Any) -> Bool[Array, "..."] | None:
        """Which actions `state` allows, laid out as Gymnasium's `info["action_mask"]`. None allows all."""
        return None
