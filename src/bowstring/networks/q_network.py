"""The network of the DQN family. Its outputs are always `[branches, actions, atoms]`."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from bowstring.core.actions import Choices
from bowstring.core.observations import Observation
from bowstring.core.task import Task
from bowstring.networks.encoders import Architecture, Encoder
from bowstring.networks.forward_model import ForwardModel
from bowstring.networks.layers import MLP, Dense, Style

COSINES = 32
OUTPUT_GAIN = 0.1


class Head(NamedTuple):
    atoms: int | None
    """Outputs for each action, or None for one output at each quantile level that is asked for."""
    dueling: bool
    noise: float
    stream_width: int
    predict_next: bool


def dueling(value: Array, advantage: Array, exists: np.ndarray) -> Array:
    """Q = V + A - mean(A), with the mean over the actions of one state and branch."""
    share = (exists / exists.sum(axis=-1, keepdims=True)).astype(np.float32)[..., None]
    return value + advantage - (share * advantage).sum(axis=-2, keepdims=True)


class QNetwork(eqx.Module):
    encoder: Encoder
    level_embedding: Dense | None
    advantage: MLP
    value: MLP | None
    forward_model: ForwardModel | None
    actions: Choices = eqx.field(static=True)

    def __init__(self, task: Task, architecture: Architecture, head: Head, key: PRNGKeyArray) -> None:
        assert isinstance(task.actions, Choices)
        keys = jax.random.split(key, 5)
        self.actions = task.actions
        self.encoder = Encoder(task.observations, architecture, keys[0])
        width, style = self.encoder.width, architecture.style

        def stream(outputs: int, key: PRNGKeyArray) -> MLP:
            sizes = [width, *filter(None, [head.stream_width]), outputs * (head.atoms or 1)]
            return MLP(sizes, style._replace(noise=head.noise), key, OUTPUT_GAIN)

        self.advantage = stream(task.actions.n_features, keys[1])
        self.value = stream(len(task.actions.sizes), keys[2]) if head.dueling else None
        plain = Style(precision=style.precision)
        self.level_embedding = None if head.atoms else Dense(COSINES, width, plain, keys[3])
        self.forward_model = ForwardModel(task, width, [width], plain, keys[4]) if head.predict_next else None

    def __call__(
        self, observation: Observation, levels: Array
    ) -> Float[Array, "batch branches actions atoms"]:
        return self.head(self.encoder(observation), levels)

    def head(self, features: Array, levels: Float[Array, "atoms"]) -> Array:
        if self.level_embedding is None:
            return self._streams(features)
        cosines = jnp.cos(jnp.pi * np.arange(COSINES) * levels[:, None])
        # Starting the gate at 1 lets the state's features through before anything is learned.
        gate = jax.nn.relu(1 + self.level_embedding(cosines))
        return jnp.moveaxis(self._streams(features[:, None] * gate)[..., 0], 1, -1)

    def _streams(self, features: Array) -> Array:
        batch, (branches, actions) = features.shape[:-1], self.actions.shape
        advantage = self.advantage(features).reshape(*batch, branches, actions, -1)
        if self.value is None:
            return advantage
        return dueling(self.value(features).reshape(*batch, branches, 1, -1), advantage, self.actions.exists)
