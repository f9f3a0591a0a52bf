"""The plain policy gradient: A2C, one-step actor-critic (a preset of it), and REINFORCE."""

from typing import Annotated

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray
from pydantic import Field

from bowstring.agents.on_policy import Networks, OnPolicyAgent, Rollout
from bowstring.core.agent import Metrics
from bowstring.core.block import Block
from bowstring.core.schedules import Clock, Schedule
from bowstring.core.task import Task
from bowstring.core.traced import Fraction
from bowstring.core.transition import Transition, merge_time
from bowstring.core.validation import Count
from bowstring.networks.heads import StochasticActor

LONGEST_WAIT = 1000


class PolicyGradient(OnPolicyAgent):
    def step(
        self, state: Networks, rollout: Rollout, clock: Clock, weight: Array | float = 1.0
    ) -> tuple[Networks, Metrics]:
        """Make each action likelier in proportion to its advantage, and fit the critic."""

        def loss(actor: StochasticActor) -> tuple[Array, Array]:
            distribution = actor(rollout.observation)
            entropy = (weight * distribution.entropy()).mean()
            gain = (weight * distribution.log_prob(rollout.action) * rollout.advantage).mean()
            return -gain - self.entropy_bonus * entropy, entropy

        actor, entropy = self.descend(state.actor, loss, clock)
        critic, metrics = self.fit_critic(state.critic, rollout, clock, weight)
        return Networks(actor, critic), {**metrics, "entropy": entropy}


class A2C(PolicyGradient):
    rollout_steps: Count = 8
    lr: Schedule = Schedule(start=2e-3, end=0.0)

    def learn(self, state: Networks, block: Block, key: PRNGKeyArray) -> tuple[Networks, Metrics]:
        return self.step(state, self.rollout(state, block.transitions), block.clock)


class Waiting(Networks):
    recent: Transition
    unused: Bool[Array, "time lanes"]


class REINFORCE(PolicyGradient):
    """A step waits until its episode has ended, so that it is judged by the return that really followed.

    At a time limit, and in an episode of over 1,000 steps, the critic supplies the rest of that return.
    """

    n_envs: Annotated[Count, Field(le=65_536)] = 4
    rollout_steps: Count = 128
    lr: Schedule = Schedule(start=5e-3, end=0.0)
    gae_lambda: Fraction = 1.0
    baseline: bool = True
    """Subtract the critic's value from the return, which lowers the variance."""

    def init(self, task: Task, key: PRNGKeyArray) -> Waiting:
        shape = (min(task.time_limit or LONGEST_WAIT, LONGEST_WAIT), task.lanes)
        recent = jax.tree.map(lambda leaf: jnp.zeros(shape + leaf.shape, leaf.dtype), Transition.blank(task))
        networks = super().init(task, key)
        return Waiting(networks.actor, networks.critic, recent, jnp.zeros(shape, bool))

    def interrupted(self, state: Waiting) -> Waiting:
        recent = state.recent._replace(truncated=state.recent.truncated.at[-1].set(True))
        return Waiting(state.actor, state.critic, recent, state.unused)

    def learn(self, state: Waiting, block: Block, key: PRNGKeyArray) -> tuple[Waiting, Metrics]:
        window = jax.tree.map(lambda old, new: jnp.concatenate([old, new]), state.recent, block.raw)
        unused = jnp.concatenate([state.unused, jnp.ones(block.raw.reward.shape, bool)])
        time = jnp.arange(len(unused))[:, None]
        last_end = jnp.where(window.ended, time, -1).max(axis=0)
        ready = unused & ((time <= last_end) | (time < self.rollout_steps))

        rollout = self.rollout(state, block.lens(window))
        if not self.baseline:
            rollout = rollout._replace(advantage=rollout.value_target)
        stepped, metrics = self.step(state, rollout, block.clock, merge_time(ready) / (ready.mean() + 1e-12))
        # With nothing to learn from, Adam's momentum must not move the weights.
        networks = jax.tree.map(
            lambda new, old: jnp.where(ready.any(), new, old), stepped, Networks(state.actor, state.critic)
        )
        recent, unused = jax.tree.map(lambda leaf: leaf[self.rollout_steps :], (window, unused & ~ready))
        return Waiting(networks.actor, networks.critic, recent, unused), {**metrics, "updates": ready.any()}
