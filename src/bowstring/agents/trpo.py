"""Trust region policy optimisation: the best step that changes the policy by at most a set divergence."""

import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PRNGKeyArray

from bowstring.agents.on_policy import Networks, OnPolicyAgent
from bowstring.agents.repetition import minibatch_epochs
from bowstring.core.agent import Metrics
from bowstring.core.block import Block
from bowstring.core.schedules import Schedule, constant
from bowstring.core.traced import NonNegative
from bowstring.core.validation import Count
from bowstring.maths.returns import standardised
from bowstring.maths.trust_region import trust_region_step
from bowstring.networks.learner import Learner


class TRPO(OnPolicyAgent):
    lr: Schedule = constant(1e-3)
    """The critic's learning rate: a number, or a schedule such as 1e-3:0."""
    epochs: Count = 10
    """The critic's passes over each rollout."""
    batch_size: Count = 128
    """Steps in each of the critic's updates."""
    max_kl: Schedule = Schedule(start=0.02, end=0.002)
    """The most that one step may change the policy, as a mean KL divergence."""
    cg_iterations: Count = 10
    """Conjugate-gradient iterations toward the natural gradient."""
    cg_damping: NonNegative = 0.1
    """Added to the Fisher matrix's diagonal, to steady that search."""

    def learn(self, state: Networks, block: Block, key: PRNGKeyArray) -> tuple[Networks, Metrics]:
        rollout = self.rollout(state, block.transitions)
        advantage = standardised(rollout.advantage)
        weights, actor_with = ravel_pytree(state.actor.network)
        old = state.actor.network(rollout.observation)

        def gain(weights: Array) -> Array:
            new = actor_with(weights)(rollout.observation)
            ratio = jnp.exp(new.log_prob(rollout.action) - old.log_prob(rollout.action))
            return (ratio * advantage + self.entropy_bonus * new.entropy()).mean()

        def divergence(weights: Array) -> Array:
            return old.kl(actor_with(weights)(rollout.observation)).mean()

        weights, accepted = trust_region_step(
            weights, gain, divergence, self.max_kl(block.clock), self.cg_damping, self.cg_iterations
        )
        critic, metrics = minibatch_epochs(
            lambda critic, steps: self.fit_critic(critic, steps, block.clock),
            state.critic,
            rollout,
            self.batch_size,
            self.epochs,
            key,
        )
        metrics |= {"entropy": old.entropy().mean(), "kl": divergence(weights), "accepted": accepted}
        return Networks(Learner(actor_with(weights), state.actor.adam), critic), metrics
