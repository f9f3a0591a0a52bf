import gymnasium as gym
import jax
import numpy as np
import pytest
from scipy import stats

from bowstring.envs.registry import compiled_twin

pytestmark = pytest.mark.filterwarnings("ignore:.*out of date")

# The corners of the box that each original's `state` lives in.
STATE_BOXES = {
    "CartPole-v1": ([-2.5, -4, -0.25, -4], [2.5, 4, 0.25, 4]),
    "Acrobot-v1": ([-np.pi, -np.pi, -4 * np.pi, -9 * np.pi], [np.pi, np.pi, 4 * np.pi, 9 * np.pi]),
    "MountainCar-v0": ([-1.2, -0.07], [0.6, 0.07]),
    "MountainCarContinuous-v0": ([-1.2, -0.07], [0.6, 0.07]),
    "Pendulum-v1": ([-20, -8], [20, 8]),
}
COUNT = 1500


def states_all_over(env_id, rng):
    """Uniform over the box, with about a tenth of all entries on one of its faces."""
    low, high = np.array(STATE_BOXES[env_id])
    margin = 0.05 * (high - low)
    return rng.uniform(low - margin, high + margin, (COUNT, len(low))).clip(low, high).astype(np.float32)


def actions_all_over(space, rng):
    if isinstance(space, gym.spaces.Discrete):
        return rng.integers(space.n, size=COUNT)
    return rng.uniform(1.5 * space.low, 1.5 * space.high, (COUNT, 1)).astype(np.float32)


def original_step(original, state, action):
    original.reset()
    original.state = state.astype(np.float64)
    return original.step(action)[:3]


@pytest.mark.parametrize("env_id", STATE_BOXES)
def test_steps_equal_gymnasiums(env_id):
    twin, original, rng = compiled_twin(env_id, {}), gym.make(env_id).unwrapped, np.random.default_rng(0)
    states, actions = states_all_over(env_id, rng), actions_all_over(original.action_space, rng)
    steps = [original_step(original, *pair) for pair in zip(states, actions, strict=True)]
    observations, rewards, terminated = map(np.array, zip(*steps, strict=True))

    _, outcome = jax.jit(jax.vmap(twin.step, (0, 0, None)))(states, actions, jax.random.key(0))

    errors = np.abs(outcome.observation - observations).max(axis=1)
    # At Acrobot's highest spins a Runge-Kutta step of 0.2 s magnifies float32 rounding a thousandfold.
    violent = np.abs(states).max(axis=1) > 10 if env_id == "Acrobot-v1" else False
    assert (errors < np.where(violent, 2e-2, 1e-4 if env_id == "Acrobot-v1" else 2e-6)).all()
    np.testing.assert_allclose(outcome.reward, rewards, atol=2e-5)
    np.testing.assert_array_equal(outcome.terminated, terminated)
    assert terminated.any() == (env_id != "Pendulum-v1")
    assert outcome.observation.dtype == outcome.reward.dtype == np.float32


@pytest.mark.parametrize("env_id", STATE_BOXES)
def test_first_observations_are_distributed_as_gymnasiums(env_id):
    twin, original = compiled_twin(env_id, {}), gym.make(env_id).unwrapped
    original.reset(seed=0)
    theirs = np.array([original.reset()[0] for _ in range(COUNT)])

    _, ours = jax.jit(jax.vmap(twin.reset))(jax.random.split(jax.random.key(0, impl="rbg"), COUNT))

    assert stats.ks_2samp(np.asarray(ours), theirs).pvalue.min() > 0.001
    np.testing.assert_allclose(np.cov(ours.T), np.cov(theirs.T), atol=0.15 * theirs.var(axis=0).max())
