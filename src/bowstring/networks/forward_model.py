"""Next-state prediction, for DQN's auxiliary head and for the surprisal bonus."""

from collections.abc import Sequence

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from bowstring.core.observations import Observation
from bowstring.core.task import Task
from bowstring.networks.layers import MLP, Style


class ForwardModel(eqx.Module):
    """Features of a state, and an action -> how the observation will change."""

    network: MLP
    task: Task = eqx.field(static=True)

    def __init__(
        self, task: Task, inputs: int, hidden: Sequence[int], style: Style, key: PRNGKeyArray
    ) -> None:
        sizes = [inputs + task.actions.n_features, *hidden, task.observations.n_flat]
        self.network, self.task = MLP(sizes, style, key, gain=0.1), task

    def error(
        self, features: Array, observation: Observation, action: Array, next_observation: Observation
    ) -> Float[Array, "batch"]:
        """The mean squared error of the prediction."""
        flat = self.task.observations.flat
        predicted = self.network(jnp.concatenate([features, self.task.actions.features(action)], axis=-1))
        return jnp.square(flat(observation) + predicted - flat(next_observation)).mean(axis=-1)
