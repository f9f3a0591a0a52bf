"""TD3, and DDPG, which is TD3 with one critic, no delay and no noise on the target action."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from bowstring.agents.critics import CriticAgent, Networks, SquashedPolicy
from bowstring.core.agent import Metrics
from bowstring.core.observations import Observation
from bowstring.core.schedules import Clock, Schedule, constant
from bowstring.core.task import Task
from bowstring.core.traced import NonNegative
from bowstring.core.validation import Count
from bowstring.networks.heads import Readout
from bowstring.networks.learner import Learner
from bowstring.replay.batches import Batch

# A saturated tanh passes no gradient, so an actor that drifted far into it could never come back.
SATURATION_PENALTY = 1e-3


class TD3(CriticAgent):
    action_noise: Schedule = constant(0.2)
    """The deviation of exploration noise, as a share of each action's half-range."""
    target_noise: NonNegative = 0.2
    """The deviation of the noise that smooths the target action."""
    target_noise_clip: NonNegative = 0.5
    """The largest size of that noise."""
    policy_delay: Count = 2
    """Critic updates for each actor update."""

    def init_networks(self, task: Task, key: PRNGKeyArray) -> Networks:
        networks = self.actor_and_critics(task, task.actions.n_features, key)
        return networks._replace(target_actor=networks.actor.network)

    def explore(
        self, policy: SquashedPolicy, observation: Observation, key: PRNGKeyArray, clock: Clock
    ) -> Array:
        action = policy.act(observation)
        noise = self.noise(clock, action.shape)
        return self.unless_warming_up((action + self.action_noise(clock) * noise).clip(-1, 1), noise, clock)

    def update(
        self, networks: Networks, batch: Batch, key: PRNGKeyArray, clock: Clock
    ) -> tuple[Networks, Array, Metrics]:
        assert networks.target_actor is not None
        noise = self.target_noise * jax.random.normal(key, batch.action.shape)
        final_action = jnp.tanh(networks.target_actor(batch.final_observation))
        final_action = (final_action + noise.clip(-self.target_noise_clip, self.target_noise_clip)).clip(
            -1, 1
        )
        final_value = networks.target_critics.lowest(batch.final_observation, final_action)
        networks, error, metrics = self.fit_critics(networks, batch, final_value, clock)

        def actor_loss(actor: Readout) -> tuple[Array, None]:
            outputs = actor(batch.observation)
            value = networks.critics.network.each[0](batch.observation, jnp.tanh(outputs))
            return SATURATION_PENALTY * jnp.square(outputs).mean() - value.mean(), None

        def improve(actor: Learner[Readout]) -> Learner[Readout]:
            return self.descend(actor, actor_loss, clock)[0]

        is_due = self.policy_delay == 1 or networks.critics.adam.count % self.policy_delay == 0
        return (
            networks._replace(actor=jax.lax.cond(is_due, improve, lambda actor: actor, networks.actor)),
            error,
            metrics,
        )
