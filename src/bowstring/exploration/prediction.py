"""Bonuses for what a network fails to predict: the next state, or a fixed random function of it."""

from abc import abstractmethod
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from bowstring.core.bonus import Bonus
from bowstring.core.observations import Layout
from bowstring.core.task import Task
from bowstring.core.traced import NonNegative, Positive
from bowstring.core.transition import Transition
from bowstring.exploration.model_fitting import Fitting
from bowstring.networks.forward_model import ForwardModel
from bowstring.networks.layers import MLP, Style

HIDDEN = 64
EMBEDDING = 16
# One freak transition must not outweigh the task.
MAX_RELATIVE_ERROR = 10.0


class PredictionBonus(Bonus):
    beta: NonNegative = 0.05
    """The bonus for an error of the usual size, in the environment's reward units."""
    lr: Positive = 1e-3
    """The predictor's learning rate."""

    @abstractmethod
    def predictor(self, task: Task, key: PRNGKeyArray) -> Any: ...

    def init(self, task: Task, key: PRNGKeyArray) -> Fitting:
        return Fitting.start(self.predictor(task, key), task, self.lr)

    def update(self, state: Fitting, transitions: Transition, key: PRNGKeyArray) -> Fitting:
        return state.updated(transitions, key)

    def reward(self, state: Fitting, transitions: Transition) -> Float[Array, "batch"]:
        return self.beta * jnp.minimum(state.relative_error(transitions), MAX_RELATIVE_ERROR)


class Dynamics(eqx.Module):
    model: ForwardModel

    def error(self, steps: Transition, key: PRNGKeyArray | None) -> Float[Array, "batch"]:
        features = self.model.task.observations.flat(steps.observation)
        return self.model.error(features, steps.observation, steps.action, steps.next_observation)


class SurprisalBonus(PredictionBonus):
    """The error in predicting the next observation (Achiam and Sastry, 2017)."""

    def predictor(self, task: Task, key: PRNGKeyArray) -> Dynamics:
        return Dynamics(ForwardModel(task, task.observations.n_flat, [HIDDEN], Style(), key))


class Distillation(eqx.Module):
    teacher: MLP
    student: MLP
    layout: Layout = eqx.field(static=True)

    def error(self, steps: Transition, key: PRNGKeyArray | None) -> Float[Array, "batch"]:
        reached = self.layout.flat(steps.next_observation)
        return jnp.square(self.student(reached) - jax.lax.stop_gradient(self.teacher(reached))).mean(axis=-1)


class DistillationBonus(PredictionBonus):
    """Random network distillation (Burda et al., 2019). Unlike surprisal, it is not drawn to chance."""

    def predictor(self, task: Task, key: PRNGKeyArray) -> Distillation:
        sizes = [task.observations.n_flat, HIDDEN, EMBEDDING]
        teacher_key, student_key = jax.random.split(key)
        return Distillation(
            MLP(sizes, Style(), teacher_key), MLP(sizes, Style(), student_key), task.observations
        )
