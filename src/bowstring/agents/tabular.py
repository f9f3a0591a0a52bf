"""Q-learning and SARSA, with one value for each cell of the observation space and each action."""

import math
from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray
from pydantic import Field

from bowstring.core.actions import Choices
from bowstring.core.agent import Agent, Metrics
from bowstring.core.block import Block
from bowstring.core.moments import Moments
from bowstring.core.observations import Layout, Observation
from bowstring.core.policy import Policy
from bowstring.core.schedules import Clock, Schedule
from bowstring.core.spaces import is_bounded
from bowstring.core.task import Task
from bowstring.core.transition import Transition, take
from bowstring.core.validation import Count
from bowstring.exploration.noise import epsilon_greedy

MAX_ENTRIES = 50_000_000
DEFAULT_CELLS = 20_000
MOST_DEFAULT_BINS = 24


def cell_sizes(layout: Layout, bins: int | None) -> tuple[int, ...]:
    real_columns = max(1, layout.categories.count(0))
    bins = bins or min(MOST_DEFAULT_BINS, max(2, 2 * round(DEFAULT_CELLS ** (1 / real_columns) / 2)))
    return tuple(size or bins for size in layout.categories)


class Table(Policy):
    q: Float[Array, "cells branches actions"]
    moments: Moments | None
    task: Task = eqx.field(static=True)
    sizes: tuple[int, ...] = eqx.field(static=True)
    actions: Choices = eqx.field(static=True)

    def cell(self, observation: Observation) -> Int[Array, "*batch"]:
        """Real numbers fall in equal bins between their bounds or, if they have none, around early play."""
        index = observation.values
        if self.moments is not None:
            layout = self.task.observations
            low, high = np.array(layout.low), np.array(layout.high)
            bounded = is_bounded(low, high) & (high > low)
            low, high = np.where(bounded, low, 0), np.where(bounded, high, 1)
            bent = 0.5 + jnp.arctan(self.moments.standardised(index) / 2) / jnp.pi
            share = jnp.where(bounded, (index - low) / (high - low), bent)
            index = jnp.where(np.array(layout.categories) > 0, index, share * np.array(self.sizes))
        return jnp.ravel_multi_index(
            tuple(jnp.moveaxis(index.astype(jnp.int32), -1, 0)), self.sizes, mode="clip"
        )

    def values(self, observation: Observation) -> Float[Array, "*batch branches actions"]:
        return self.q[self.cell(observation)]

    def of(self, observation: Observation, action: Array) -> Float[Array, "*batch branches"]:
        return jnp.where(self.actions.one_hot(action), self.values(observation), 0.0).sum(axis=-1)

    def act(self, observation: Observation) -> Array:
        return self.actions.best(self.values(observation), observation.mask)

    def value(self, observation: Observation) -> Float[Array, "batch"]:
        return self.of(observation, self.act(observation)).mean(axis=-1)


class State(NamedTuple):
    table: Table
    previous: Transition
    """Each lane's latest step, which SARSA learns from once it has seen the action that follows."""
    has_previous: Bool[Array, ""]


class TabularAgent(Agent):
    normalize: bool = False
    lr: Schedule = Schedule(start=0.3, end=0.01)
    """The share of each error that is corrected: a number, or a schedule such as 0.3:0.01."""
    epsilon: Schedule = Schedule(start=1.0, end=0.01, over=0.5)
    """The chance of a random action."""
    bins: Annotated[Count, Field(ge=2)] | None = None
    """Bins for each real-valued observation. By default, enough for about 20,000 cells."""

    @abstractmethod
    def lesson(self, state: State, block: Block, key: PRNGKeyArray) -> tuple[Transition, Array, Array]:
        """The steps to learn from now, the action that follows each, and whether there are any."""

    @property
    def block_length(self) -> int:
        return 1

    def objection(self, task: Task) -> str | None:
        if not isinstance(task.actions, Choices):
            return "needs discrete actions"
        entries = math.prod(cell_sizes(task.observations, self.bins)) * task.actions.n_features
        if task.observations.images or entries > MAX_ENTRIES:
            return f"would need a table of over {MAX_ENTRIES:,} entries for these observations"
        return None

    def init(self, task: Task, key: PRNGKeyArray) -> State:
        assert isinstance(task.actions, Choices)
        sizes = cell_sizes(task.observations, self.bins)
        moments = None if all(task.observations.categories) else Moments.around(jnp.zeros(len(sizes)))
        table = Table(jnp.zeros((math.prod(sizes), *task.actions.shape)), moments, task, sizes, task.actions)
        previous = jax.tree.map(
            lambda leaf: jnp.broadcast_to(leaf, (1, task.lanes, *leaf.shape)), Transition.blank(task)
        )
        return State(table, previous, jnp.array(False))

    def policy(self, state: State) -> Table:
        return state.table

    def explore(self, policy: Table, observation: Observation, key: PRNGKeyArray, clock: Clock) -> Array:
        allowed = policy.actions.allowed(observation.mask)
        return epsilon_greedy(policy.values(observation), allowed, self.epsilon(clock), key)

    def interrupted(self, state: State) -> State:
        return state._replace(has_previous=jnp.array(False))

    def learn(self, state: State, block: Block, key: PRNGKeyArray) -> tuple[State, Metrics]:
        steps, next_action, any_steps = self.lesson(state, block, key)
        table, lr = state.table, self.lr(block.clock) * any_steps
        target = steps.reward[:, None] + steps.discount(self.gamma)[:, None] * table.of(
            steps.next_observation, next_action
        )

        # Lanes take turns: several in one cell would otherwise overshoot together.
        def correct(q: Array, step: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            cell, action, target = step
            error = jnp.where(table.actions.one_hot(action), target[:, None] - q[cell], 0.0)
            return q.at[cell].add(lr * error), lr * jnp.abs(error).sum()

        q, changes = jax.lax.scan(correct, table.q, (table.cell(steps.observation), steps.action, target))
        moments = table.moments and table.moments.calibrated(block.transitions.observation.values[0])
        table = replace(table, q=q, moments=moments)
        return State(table, block.raw, jnp.array(True)), {
            "updates": any_steps,
            "loss": changes.mean(),
            "value": target.mean(),
        }


class QLearning(TabularAgent):
    """Learns the value of acting greedily, whatever it did."""

    def lesson(self, state: State, block: Block, key: PRNGKeyArray) -> tuple[Transition, Array, Array]:
        steps = take(block.transitions, 0)
        return steps, state.table.act(steps.next_observation), jnp.array(True)


class SARSA(TabularAgent):
    """Learns the value of acting as it really does, exploration included."""

    def lesson(self, state: State, block: Block, key: PRNGKeyArray) -> tuple[Transition, Array, Array]:
        steps = take(block.lens(state.previous), 0)
        # After a time limit no action was taken, so draw the one that would have been.
        unplayed = self.explore(state.table, steps.next_observation, key, block.clock)
        return steps, jnp.where(steps.ended[:, None], unplayed, block.raw.action[0]), state.has_previous
