"""Whole networks: an encoder and what is read from it."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from bowstring.core.actions import Choices, Controls
from bowstring.core.observations import Observation
from bowstring.core.task import Task
from bowstring.maths.distributions import Categorical, Gaussian, Squashed
from bowstring.networks.encoders import Architecture, Encoder
from bowstring.networks.layers import Dense

# A policy starts near uniform, so that its first actions explore.
POLICY_GAIN = 0.01
# Within this, a squashed action can still be told from its bound in 32 bits.
MEAN_LIMIT = 4.0


class Readout(eqx.Module):
    """Observation, and optionally an action -> `outputs` numbers."""

    encoder: Encoder
    output: Dense

    def __init__(
        self,
        task: Task,
        architecture: Architecture,
        key: PRNGKeyArray,
        outputs: int = 1,
        gain: float = 1.0,
        takes_action: bool = False,
    ) -> None:
        encoder_key, output_key = jax.random.split(key)
        extra = task.actions.n_features if takes_action else 0
        self.encoder = Encoder(task.observations, architecture, encoder_key, extra)
        self.output = Dense(self.encoder.width, outputs, architecture.style, output_key, gain)

    def __call__(self, observation: Observation, *action: Array) -> Float[Array, "*batch outputs"]:
        return self.output(self.encoder(observation, *action))


class StochasticActor(eqx.Module):
    """Observation -> a categorical over the allowed choices, or a Gaussian with a learned spread."""

    readout: Readout
    log_std: Float[Array, "size"] | None
    actions: Choices | Controls = eqx.field(static=True)

    def __init__(
        self, task: Task, architecture: Architecture, key: PRNGKeyArray, spread: float = 1.0
    ) -> None:
        self.actions = actions = task.actions
        self.readout = Readout(task, architecture, key, actions.n_features, POLICY_GAIN)
        self.log_std = jnp.zeros(actions.size) + jnp.log(spread) if isinstance(actions, Controls) else None

    def __call__(self, observation: Observation) -> Categorical | Gaussian | Squashed:
        outputs = self.readout(observation)
        if isinstance(self.actions, Choices):
            logits = outputs.reshape(*outputs.shape[:-1], *self.actions.shape)
            return Categorical.among(logits, self.actions.allowed(observation.mask))
        assert self.log_std is not None
        log_std = jnp.broadcast_to(self.log_std, outputs.shape)
        if not self.actions.bounded:
            return Gaussian(outputs, log_std)
        return Squashed(Gaussian(MEAN_LIMIT * jnp.tanh(outputs / MEAN_LIMIT), log_std))
