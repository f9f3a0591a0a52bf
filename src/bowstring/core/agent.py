"""The protocol of a learning algorithm."""

from abc import abstractmethod
from typing import Annotated, Any, Literal, Self

from jaxtyping import Array, PRNGKeyArray
from pydantic import Field

from bowstring.core.block import Block
from bowstring.core.bonus import BonusSetting
from bowstring.core.observations import Observation
from bowstring.core.policy import Policy
from bowstring.core.schedules import Clock
from bowstring.core.task import Task
from bowstring.core.traced import Fraction, OptionalPositive, TracedSettings
from bowstring.core.validation import Count

Metrics = dict[str, Any]
"""Scalars to log. The entry `updates`, 1 if absent, counts the updates that the others are the means of."""


class Agent(TracedSettings):
    """Frozen settings and pure functions of a state. An agent never steps an environment.

    The training loop looks after the settings below, for every agent.
    """

    gamma: Fraction = 0.99
    """The discount on future rewards."""
    n_envs: Annotated[Count, Field(le=65_536)] = 1
    """Environments stepped side by side."""
    frame_stack: Annotated[Count, Field(le=256)] = 1
    """How many of the latest observations the agent sees."""
    normalize: bool = True
    """Standardise real-valued observations by their running mean and spread."""
    return_scale: OptionalPositive = None
    """Scale rewards so that returns have about this size, whatever their units. None leaves them."""
    bonus: BonusSetting = None
    """An exploration bonus: count, learned-count, surprisal or rnd."""
    device: Literal["cpu", "cuda"] = "cpu"
    """Where to train. A device that is absent is an error."""

    @property
    @abstractmethod
    def block_length(self) -> int:
        """The steps that each environment takes between calls of `learn`."""

    @property
    def block_steps(self) -> int:
        return self.block_length * self.n_envs

    @abstractmethod
    def init(self, task: Task, key: PRNGKeyArray) -> Any:
        """The state: a pytree of arrays that holds all that changes, replay included."""

    @abstractmethod
    def policy(self, state: Any) -> Policy: ...

    @abstractmethod
    def explore(self, policy: Any, observation: Observation, key: PRNGKeyArray, clock: Clock) -> Array:
        """The action to take in each lane while training."""

    @abstractmethod
    def learn(self, state: Any, block: Block, key: PRNGKeyArray) -> tuple[Any, Metrics]: ...

    def objection(self, task: Task) -> str | None:
        """Why this agent cannot take on `task`, as in "needs discrete actions", or None if it can."""
        return None

    def fitted(self, task: Task) -> Self:
        """These settings, with those that depend on the task filled in."""
        return self

    def interrupted(self, state: Any) -> Any:
        """The state, told that the next block starts new episodes although the last ones did not end."""
        return state
