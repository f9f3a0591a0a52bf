"""Predicted and realised returns are the same quantity, so a perfect table predicts perfectly."""

import equinox as eqx
import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from random_policies import random_policy

from bowstring.reports.experience import gather_experience
from bowstring.training.sources import Source
from bowstring.training.trained_policy import TrainedPolicy

GAMMA, LENGTH = 0.9, 16


class Corridor(gym.Env):
    """Each step pays 1. The last cell either ends the task or, with no end, is where time runs out."""

    observation_space, action_space = spaces.Discrete(LENGTH + 1), spaces.Discrete(1)

    def __init__(self, ends):
        self.ends = ends

    def reset(self, *, seed=None, options=None):
        self.cell = 0
        return 0, {}

    def step(self, action):
        self.cell += 1
        return self.cell, 1.0, self.ends and self.cell == LENGTH, not self.ends and self.cell == LENGTH, {}


def experience_with(values, ends):
    policy = random_policy("q-learning", Corridor.observation_space, Corridor.action_space)
    weights = eqx.tree_at(lambda each: each.policy.q, policy.weights, np.float32(values).reshape(-1, 1, 1))
    policy = TrainedPolicy(policy.codec, weights._replace(reward_unit=np.float32(1)))
    return gather_experience(policy, Source(Corridor(ends)), GAMMA)


def test_a_task_that_ends_is_not_completed_by_an_estimate():
    values = (1 - GAMMA ** np.arange(LENGTH, -1, -1)) / (1 - GAMMA)
    experience = experience_with([*values[:-1], 1000], ends=True)
    np.testing.assert_allclose(experience.states.realised, values[experience.states.step])
    np.testing.assert_allclose(experience.states.predicted.value, experience.states.realised, 1e-6)
    assert experience.comparable.all()
    assert set(experience.states.step) == set(range(LENGTH))
    assert (experience.returns == LENGTH).all()


def test_a_time_limit_is_not_an_end():
    experience = experience_with([1 / (1 - GAMMA)] * (LENGTH + 1), ends=False)
    np.testing.assert_allclose(experience.states.realised, 10, 1e-6)
    assert experience.states.step[experience.comparable].max() == LENGTH // 2


def test_an_optimist_is_found_out():
    first = experience_with([30] * (LENGTH + 1), ends=False).first_episode
    assert first.realised[0] == pytest.approx(10 + 20 * GAMMA**LENGTH)
    assert first.estimated_share[0] == pytest.approx(GAMMA**LENGTH)
