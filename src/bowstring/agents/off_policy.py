"""What DQN, DDPG, TD3 and SAC share: replay, the pace of updates, and target networks."""

from abc import abstractmethod
from typing import Annotated, Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray
from pydantic import Field

from bowstring.agents.neural import NeuralAgent
from bowstring.agents.repetition import repeat
from bowstring.core.agent import Metrics
from bowstring.core.block import Block
from bowstring.core.errors import UsageError
from bowstring.core.memory import gigabytes, memory_allowance
from bowstring.core.schedules import Clock, Schedule, crossings
from bowstring.core.task import Task
from bowstring.core.traced import TRACED, Fraction, OptionalPositive
from bowstring.core.validation import Count, Whole
from bowstring.replay.batches import Batch, read_batch
from bowstring.replay.priorities import Priorities, importance_weights
from bowstring.replay.ring import Ring

DEFAULT_BUFFER_SIZE = 100_000
DEFAULT_BUFFER_BYTES = 2**30
# With many lanes, a default buffer must still reach back over whole episodes.
DEFAULT_BUFFER_STEPS = 100
PRIORITY_FLOOR = 1e-6


class State(NamedTuple):
    networks: Any
    ring: Ring
    priorities: Priorities | None


class OffPolicyAgent(NeuralAgent):
    return_scale: OptionalPositive = 10.0
    buffer_size: Count | None = None
    """Transitions kept for replay. By default 100,000, or as many as fit in 1 GB."""
    batch_size: Annotated[Count, Field(le=2**20)] = 64
    """Transitions in each update."""
    learning_starts: Annotated[Whole, TRACED] = 500
    """Steps of random play before the first update."""
    train_every: Count = 1
    """Environment steps between rounds of updates."""
    gradient_steps: Annotated[Count, TRACED] = 1
    """Updates in each round."""
    n_step: Annotated[Count, Field(le=100)] = 1
    """Rewards to sum before bootstrapping."""
    tau: Fraction = 0.02
    """The share by which target networks follow after each update."""
    target_sync: Annotated[Count | None, TRACED] = None
    """Copy the target networks every so many environment steps, in place of following by tau."""
    prioritized: bool = False
    """Replay surprising transitions more often."""
    priority_exponent: Fraction = 0.5
    """How strongly errors set priorities (alpha)."""
    importance_exponent: Schedule = Schedule(start=0.5, end=1.0, over=0.5)
    """How fully the bias of priorities is undone (beta)."""

    @abstractmethod
    def init_networks(self, task: Task, key: PRNGKeyArray) -> Any: ...

    @abstractmethod
    def update(
        self, networks: Any, batch: Batch, key: PRNGKeyArray, clock: Clock
    ) -> tuple[Any, Float[Array, "batch"], Metrics]:
        """One gradient step. Also returns the size of each example's error, for its priority."""

    @abstractmethod
    def follow(self, networks: Any, share: Array | float) -> Any:
        """Move the target networks toward the trained ones."""

    def notice(self, networks: Any, block: Block) -> Any:
        """A look at new experience, in order, before it is replayed."""
        return networks

    @property
    def block_length(self) -> int:
        return max(1, self.train_every // self.n_envs)

    def fitted(self, task: Task) -> Self:
        row_bytes = Ring.bytes_per_row(task)
        least = task.lanes * (self.block_length + self.n_step - 1)
        usual = max(DEFAULT_BUFFER_SIZE, task.lanes * DEFAULT_BUFFER_STEPS)
        size = self.buffer_size or max(least, min(usual, DEFAULT_BUFFER_BYTES // row_bytes))
        if size < least:
            raise UsageError(
                f"buffer_size={size:,} cannot hold one round of steps. It needs at least {least:,}."
            )
        if size * row_bytes > memory_allowance():
            fits = int(float(f"{0.9 * memory_allowance() / row_bytes:.2g}"))
            raise UsageError(
                f"A replay buffer of {size:,} transitions needs {gigabytes(size * row_bytes)}, and this "
                f"machine can spare {gigabytes(memory_allowance())}. buffer_size={fits} would fit."
            )
        return self.model_copy(update={"buffer_size": size})

    def init(self, task: Task, key: PRNGKeyArray) -> State:
        ring = Ring.empty(task, self.buffer_size or DEFAULT_BUFFER_SIZE)
        return State(
            self.init_networks(task, key), ring, Priorities.empty(ring.capacity) if self.prioritized else None
        )

    def interrupted(self, state: State) -> State:
        return state._replace(ring=state.ring.interrupted())

    def learn(self, state: State, block: Block, key: PRNGKeyArray) -> tuple[State, Metrics]:
        clock, ring = block.clock, state.ring.add(block.raw)
        priorities = state.priorities and state.priorities.added(state.ring.upcoming(block.raw.reward.size))

        def replay(index: Array, carry: tuple[Any, Priorities | None]) -> tuple[tuple[Any, Any], Metrics]:
            networks, priorities = carry
            draw_key, update_key = jax.random.split(jax.random.fold_in(key, index))
            if priorities is None:
                positions, weight = ring.draw(draw_key, self.batch_size), jnp.ones(())
            else:
                positions, drawn = priorities.draw(draw_key, self.batch_size)
                weight = importance_weights(drawn, self.importance_exponent(clock))
            batch = read_batch(ring, positions, self.n_step, self.gamma, block.lens)._replace(weight=weight)
            networks, error, metrics = self.update(networks, batch, update_key, clock)
            if priorities is not None:
                priorities = priorities.updated(positions, (error + PRIORITY_FLOOR) ** self.priority_exponent)
            if self.target_sync is None:
                networks = self.follow(networks, self.tau)
            return (networks, priorities), metrics

        since = jnp.clip(self.learning_starts, block.first_step, clock.step)
        due = self.gradient_steps * crossings(since, clock.step, self.train_every)
        (networks, priorities), metrics = repeat(
            due, replay, (self.notice(state.networks, block), priorities)
        )
        if self.target_sync is not None:
            networks = self.follow(
                networks, 1.0 * (crossings(block.first_step, clock.step, self.target_sync) > 0)
            )
        if "value" in metrics:
            metrics["value"] *= block.lens.reward_unit
        return State(networks, ring, priorities), metrics
