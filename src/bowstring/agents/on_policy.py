"""What the policy-gradient agents share: a stochastic actor, a state-value critic, and advantages."""

from typing import Annotated, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray
from pydantic import Field

from bowstring.agents.neural import NeuralAgent
from bowstring.core.agent import Metrics
from bowstring.core.observations import Observation
from bowstring.core.policy import Policy
from bowstring.core.schedules import Clock, Schedule
from bowstring.core.task import Task
from bowstring.core.traced import Fraction, NonNegative, OptionalPositive, Positive
from bowstring.core.transition import Transition, merge_time
from bowstring.core.validation import Count
from bowstring.maths.returns import generalised_advantage
from bowstring.networks.heads import Readout, StochasticActor
from bowstring.networks.layers import Activation
from bowstring.networks.learner import Learner


class ActorCritic(Policy):
    actor: StochasticActor
    critic: Readout

    def act(self, observation: Observation) -> Array:
        return self.actor(observation).mode()

    def value(self, observation: Observation) -> Float[Array, "batch"]:
        return self.critic(observation)[..., 0]


class Networks(eqx.Module):
    actor: Learner[StochasticActor]
    critic: Learner[Readout]


class Rollout(NamedTuple):
    """A block's steps, as one batch, with how much better each turned out than the critic expected."""

    observation: Observation
    action: Array
    advantage: Float[Array, "batch"]
    value_target: Float[Array, "batch"]


class OnPolicyAgent(NeuralAgent):
    n_envs: Annotated[Count, Field(le=65_536)] = 8
    return_scale: OptionalPositive = 3.0
    lr: Schedule = Schedule(start=1e-3, end=0.0)
    activation: Activation = "tanh"
    max_grad_norm: OptionalPositive = 0.5
    rollout_steps: Count = 128
    """Steps that each environment takes between updates."""
    gae_lambda: Fraction = 0.95
    """From 0, which trusts the critic after one step, to 1, which trusts only rewards."""
    entropy_bonus: NonNegative = 0.0
    """The weight of the policy's entropy in its objective."""
    action_std: Positive = 0.6
    """The starting deviation of Box actions, before tanh squashes them between their bounds."""

    @property
    def block_length(self) -> int:
        return self.rollout_steps

    def init(self, task: Task, key: PRNGKeyArray) -> Networks:
        actor_key, critic_key = jax.random.split(key)
        actor = StochasticActor(task, self.architecture, actor_key, self.action_std)
        return Networks(Learner.of(actor), Learner.of(Readout(task, self.architecture, critic_key, gain=0.1)))

    def policy(self, state: Networks) -> ActorCritic:
        return ActorCritic(state.actor.network, state.critic.network)

    def explore(
        self, policy: ActorCritic, observation: Observation, key: PRNGKeyArray, clock: Clock
    ) -> Array:
        return policy.actor(observation).sample(key)

    def rollout(self, state: Networks, steps: Transition) -> Rollout:
        policy = self.policy(state)
        value, next_value = policy.value(steps.observation), policy.value(steps.next_observation)
        td_error = steps.reward + steps.discount(self.gamma) * next_value - value
        advantage = generalised_advantage(td_error, steps.ended, self.gamma * self.gae_lambda)
        return merge_time(Rollout(steps.observation, steps.action, advantage, value + advantage))

    def fit_critic(
        self, critic: Learner[Readout], rollout: Rollout, clock: Clock, weight: Array | float = 1.0
    ) -> tuple[Learner[Readout], Metrics]:
        def loss(network: Readout) -> tuple[Array, Metrics]:
            total = (
                0.5
                * (weight * jnp.square(network(rollout.observation)[..., 0] - rollout.value_target)).mean()
            )
            return total, {"loss": total}

        return self.descend(critic, loss, clock)
