"""A new algorithm, outside the package: the cross-entropy method on returns-to-go.

It imitates the actions that were followed by the best returns. Both collectors, checkpoints, normalisation,
masks and bonuses come from the training loop.
"""

import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

import bowstring
from bowstring.core.block import Block
from bowstring.core.observations import Observation
from bowstring.core.schedules import Clock
from bowstring.core.task import Task
from bowstring.core.traced import Fraction
from bowstring.maths.returns import generalised_advantage
from bowstring.networks.heads import StochasticActor
from bowstring.networks.learner import Learner


class Imitator(bowstring.Policy):
    actor: StochasticActor

    def act(self, observation: Observation) -> Array:
        return self.actor(observation).mode()


class CrossEntropy(bowstring.NeuralAgent):
    n_envs: int = 16
    rollout_steps: int = 64
    elite_share: Fraction = 0.3
    """The share of steps to imitate."""

    @property
    def block_length(self) -> int:
        return self.rollout_steps

    def init(self, task: Task, key: PRNGKeyArray) -> Learner:
        return Learner.of(StochasticActor(task, self.architecture, key))

    def policy(self, state: Learner) -> Imitator:
        return Imitator(state.network)

    def explore(self, policy: Imitator, observation: Observation, key: PRNGKeyArray, clock: Clock) -> Array:
        return policy.actor(observation).sample(key)

    def learn(self, state: Learner, block: Block, key: PRNGKeyArray) -> tuple[Learner, dict]:
        steps = block.transitions  # [time, lanes], normalised and with any bonus added
        returns = generalised_advantage(steps.reward, steps.ended, self.gamma)
        # Steps compete with those of the same time in other lanes, whose returns are cut off alike.
        is_elite = returns >= jnp.quantile(returns, 1 - self.elite_share, axis=1, keepdims=True)

        def loss(actor: StochasticActor) -> tuple[Array, Array]:
            total = -(is_elite * actor(steps.observation).log_prob(steps.action)).mean()
            return total, total

        state, total = self.descend(state, loss, block.clock)
        return state, {"loss": total}


if __name__ == "__main__":
    for extras in ({}, {"backend": "gymnasium", "bonus": "count"}):
        run = bowstring.train(CrossEntropy(), "CartPole-v1", steps=200_000, lr=3e-3, **extras)
        print(run, bowstring.evaluate(run.policy, "CartPole-v1", episodes=20))
