"""Fitting a bonus's own small network to recent experience."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from bowstring.core.block import Lens
from bowstring.core.moments import Normaliser
from bowstring.core.schedules import crossings
from bowstring.core.task import Task
from bowstring.core.transition import Transition, take
from bowstring.networks.learner import Learner
from bowstring.replay.ring import Ring

MEMORY = 4096
BATCH_SIZE = 32
STEPS_PER_UPDATE = 8


class Fitting(NamedTuple):
    """It learns at the same pace whether steps arrive one at a time or in large blocks.

    The network has a method `error(transitions, key)` with one value for each transition.
    """

    learner: Learner
    normaliser: Normaliser
    recent: Ring
    phase: Array
    lr: Array
    typical_error: Array

    @classmethod
    def start(cls, network: Any, task: Task, lr: float) -> Self:
        blank = take(task.observations.blank(), None)
        normaliser = Normaliser.start(task.observations, blank, enabled=True)
        recent = Ring.empty(replace(task, lanes=1), MEMORY)
        return cls(Learner.of(network), normaliser, recent, jnp.int32(0), jnp.float32(lr), jnp.zeros(()))

    def updated(self, transitions: Transition, key: PRNGKeyArray) -> "Fitting":
        stride = -(-len(transitions.reward) // MEMORY)
        kept = take(transitions, slice(None, None, stride))
        recent, normaliser = self.recent.add(take(kept, None)), self.normaliser.updated(kept.observation)

        def fit(index: Array, state: tuple[Learner, Array]) -> tuple[Learner, Array]:
            learner, typical = state
            draw_key, error_key = jax.random.split(jax.random.fold_in(key, index))
            batch = Lens(normaliser)(recent.read(recent.draw(draw_key, BATCH_SIZE)))
            learner, error = learner.descend(lambda net: (net.error(batch, error_key).mean(),) * 2, self.lr)
            return learner, jnp.where(typical > 0, 0.99 * typical + 0.01 * error, error)

        phase = self.phase + len(kept.reward)
        due = crossings(self.phase, phase, STEPS_PER_UPDATE)
        learner, typical = jax.lax.fori_loop(0, due, fit, (self.learner, self.typical_error))
        return Fitting(learner, normaliser, recent, phase % STEPS_PER_UPDATE, self.lr, typical)

    def relative_error(self, transitions: Transition) -> Float[Array, "batch"]:
        """The error as a multiple of the recent average, or 0 before there is one."""
        error = self.learner.network.error(Lens(self.normaliser)(transitions), None)
        return jnp.where(self.typical_error > 0, error / (self.typical_error + 1e-8), 0.0)
