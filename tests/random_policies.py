"""Policies with random weights, for tests that need one of every kind and no training."""

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from bowstring.agents.catalogue import AGENTS
from bowstring.core.moments import Normaliser
from bowstring.core.spaces import describe_space
from bowstring.core.task import Codec, Interface
from bowstring.core.transition import take
from bowstring.training.trained_policy import TrainedPolicy, Weights

VECTOR = spaces.Box(-5, 5, (3,))
CHOICES = spaces.Discrete(4, start=-1)


def random_policy(name, observations=VECTOR, actions=CHOICES, entities=None, masked=False, **settings):
    agent = AGENTS[name].load()(**AGENTS[name].switches, **settings)
    interface = Interface(
        observation_space=describe_space(observations),
        action_space=describe_space(actions),
        entities=entities,
        masked=masked,
    )
    codec, random = Codec(interface, agent.frame_stack), np.random.default_rng(0)
    task = codec.task(1)

    def blank():
        normaliser = Normaliser.start(task.observations, take(task.observations.blank(), None), True)
        return Weights(
            agent.policy(agent.fitted(task).init(task, jax.random.key(0))), normaliser, jnp.ones(())
        )

    def drawn(path, leaf):
        if path[0].name in ("normaliser", "reward_unit"):
            return random.uniform(0.1, 0.5, leaf.shape).astype(leaf.dtype)
        spread = 2 / np.sqrt(np.prod(leaf.shape[:-1])) if leaf.ndim > 1 else 0.1
        return random.normal(0, spread, leaf.shape).astype(leaf.dtype)

    return TrainedPolicy(codec, jax.tree.map_with_path(drawn, jax.eval_shape(blank)))
