"""Proximal policy optimisation: several passes over each rollout, with the policy's change clipped."""

import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from bowstring.agents.on_policy import Networks, OnPolicyAgent, Rollout
from bowstring.agents.repetition import minibatch_epochs
from bowstring.core.agent import Metrics
from bowstring.core.block import Block
from bowstring.core.traced import Positive
from bowstring.core.validation import Count
from bowstring.maths.losses import clipped_surrogate
from bowstring.maths.returns import standardised
from bowstring.networks.heads import StochasticActor


class PPO(OnPolicyAgent):
    epochs: Count = 10
    """Passes over each rollout."""
    batch_size: Count = 128
    """Steps in each update."""
    clip: Positive = 0.2
    """How far from 1 the ratio of new to old action probability may profitably go."""

    def learn(self, state: Networks, block: Block, key: PRNGKeyArray) -> tuple[Networks, Metrics]:
        rollout = self.rollout(state, block.transitions)
        rollout = rollout._replace(advantage=standardised(rollout.advantage))
        log_prob = state.actor.network(rollout.observation).log_prob(rollout.action)

        def update(state: Networks, minibatch: tuple[Rollout, Array]) -> tuple[Networks, Metrics]:
            steps, old_log_prob = minibatch

            def loss(actor: StochasticActor) -> tuple[Array, Metrics]:
                distribution = actor(steps.observation)
                # The cap keeps a ratio over many action dimensions from overflowing.
                log_ratio = jnp.minimum(distribution.log_prob(steps.action) - old_log_prob, 20.0)
                ratio, entropy = jnp.exp(log_ratio), distribution.entropy().mean()
                total = (
                    clipped_surrogate(ratio, steps.advantage, self.clip).mean() - self.entropy_bonus * entropy
                )
                return total, {"entropy": entropy, "kl": (ratio - 1 - log_ratio).mean()}

            actor, actor_metrics = self.descend(state.actor, loss, block.clock)
            critic, critic_metrics = self.fit_critic(state.critic, steps, block.clock)
            return Networks(actor, critic), critic_metrics | actor_metrics

        return minibatch_epochs(update, state, (rollout, log_prob), self.batch_size, self.epochs, key)
