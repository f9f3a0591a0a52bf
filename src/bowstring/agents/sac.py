"""Soft actor-critic: maximise return plus entropy, at a temperature that is learned."""

from typing import Annotated

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from bowstring.agents.critics import CriticAgent, Networks, SquashedPolicy
from bowstring.core.agent import Metrics
from bowstring.core.observations import Observation
from bowstring.core.schedules import Clock
from bowstring.core.task import Task
from bowstring.core.traced import TRACED, Positive
from bowstring.maths.distributions import Gaussian, Squashed
from bowstring.networks.heads import Readout
from bowstring.networks.learner import Learner
from bowstring.replay.batches import Batch

LOG_STD_RANGE = (-10.0, 2.0)


def action_distribution(actor: Readout, observation: Observation) -> Squashed:
    mean, log_std = jnp.split(actor(observation), 2, axis=-1)
    return Squashed(Gaussian(mean, log_std.clip(*LOG_STD_RANGE)))


class SAC(CriticAgent):
    temperature: Positive = 0.05
    """The weight of entropy at the start."""
    learn_temperature: bool = True
    """Adjust the temperature until the policy has the target entropy."""
    target_entropy: Annotated[float, TRACED] = -1.0
    """The entropy to aim for, per action dimension."""

    def init_networks(self, task: Task, key: PRNGKeyArray) -> Networks:
        networks = self.actor_and_critics(task, 2 * task.actions.n_features, key)
        return networks._replace(log_temperature=Learner.of(jnp.log(jnp.float32(self.temperature))))

    def explore(
        self, policy: SquashedPolicy, observation: Observation, key: PRNGKeyArray, clock: Clock
    ) -> Array:
        distribution = action_distribution(policy.actor, observation)
        noise = self.noise(clock, distribution.inner.mean.shape)
        return self.unless_warming_up(distribution.from_noise(noise)[0], noise, clock)

    def update(
        self, networks: Networks, batch: Batch, key: PRNGKeyArray, clock: Clock
    ) -> tuple[Networks, Array, Metrics]:
        assert networks.log_temperature is not None
        log_temperature, temperature = networks.log_temperature, jnp.exp(networks.log_temperature.network)
        final_noise, noise = jax.random.normal(key, (2, *batch.action.shape))

        final_action, final_log_prob = action_distribution(
            networks.actor.network, batch.final_observation
        ).from_noise(final_noise)
        final_value = networks.target_critics.lowest(batch.final_observation, final_action)
        networks, error, metrics = self.fit_critics(
            networks, batch, final_value - temperature * final_log_prob, clock
        )

        def actor_loss(actor: Readout) -> tuple[Array, Array]:
            action, log_prob = action_distribution(actor, batch.observation).from_noise(noise)
            value = networks.critics.network.lowest(batch.observation, action)
            return (temperature * log_prob - value).mean(), -log_prob.mean()

        actor, entropy = self.descend(networks.actor, actor_loss, clock)

        if self.learn_temperature:
            excess = entropy - self.target_entropy * noise.shape[-1]
            log_temperature, _ = log_temperature.descend(lambda log: (log * excess, None), self.lr(clock))
        networks = networks._replace(actor=actor, log_temperature=log_temperature)
        return networks, error, {**metrics, "entropy": entropy, "temperature": temperature}
