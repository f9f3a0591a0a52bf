import gymnasium as gym
import jax
import numpy as np
import pytest

from bowstring.core.errors import UsageError
from bowstring.envs.registry import compiled_twin
from bowstring.envs.tables import STEP_CAP, compile_table, exact_return, has_table, optimal_return

IDS = ["Taxi-v4", "FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "CliffWalkingSlippery-v1"]
UP, RIGHT, DOWN = 0, 1, 2  # CliffWalking's numbering.


def assert_steps_follow_the_table(twin, original, draws):
    pairs = [(state, action) for state, row in original.P.items() for action in row]
    keys = jax.random.split(jax.random.key(0, impl="rbg"), draws)
    step = jax.jit(jax.vmap(jax.vmap(twin.step, (None, None, 0)), (0, 0, None)))
    states, outcome = jax.device_get(step(*np.transpose(pairs), keys))
    np.testing.assert_array_equal(states, outcome.observation)
    for (state, action), drawn in zip(pairs, np.stack(outcome[:3], axis=-1), strict=True):
        expected = {}
        for chance, *result in original.P[state][action]:
            expected[tuple(result)] = expected.get(tuple(result), 0) + chance
        shares = [(drawn == result).all(axis=1).mean() for result in expected]
        assert sum(shares) == pytest.approx(1)
        assert max(abs(np.subtract(shares, list(expected.values())))) < 0.06


@pytest.mark.parametrize("env_id", IDS)
def test_every_step_has_the_outcomes_and_chances_of_the_original(env_id):
    draws = 4 if env_id in ("Taxi-v4", "CliffWalking-v1") else 1500
    assert_steps_follow_the_table(compiled_twin(env_id, {}), gym.make(env_id).unwrapped, draws)


def test_unequal_chances_are_kept():
    lake = gym.make("FrozenLake-v1", success_rate=0.8)
    assert_steps_follow_the_table(compile_table(lake, 100), lake.unwrapped, 1500)


@pytest.mark.parametrize("env_id", ["Taxi-v4", "FrozenLake-v1", "CliffWalking-v1"])
def test_episodes_start_where_the_originals_do(env_id):
    chances = gym.make(env_id).unwrapped.initial_state_distrib
    keys = jax.random.split(jax.random.key(0, impl="rbg"), 60_000)
    _, starts = jax.jit(jax.vmap(compiled_twin(env_id, {}).reset))(keys)
    np.testing.assert_allclose(np.bincount(starts, minlength=len(chances)) / len(keys), chances, rtol=0.35)


def test_only_taxi_has_a_mask_and_it_is_advice():
    taxi, original = compiled_twin("Taxi-v4", {}), gym.make("Taxi-v4").unwrapped
    masks = jax.jit(jax.vmap(taxi.action_mask))(np.arange(500))
    np.testing.assert_array_equal(masks, [original.action_mask(state) for state in range(500)])
    assert not taxi.masks_by_default
    assert compiled_twin("FrozenLake-v1", {}).action_mask(0) is None


@pytest.mark.parametrize(
    ("env_id", "optimum"),
    [("Taxi-v4", 7.93), ("FrozenLake-v1", 0.74419), ("FrozenLake8x8-v1", 0.91322), ("CliffWalking-v1", -13)],
)
def test_optimal_returns(env_id, optimum):
    env = gym.make(env_id)
    assert optimal_return(env, env.spec.max_episode_steps) == pytest.approx(optimum, abs=1e-5)


def along_the_edge(state):
    return UP if state == 36 else DOWN if state % 12 == 11 else RIGHT


@pytest.mark.parametrize(
    ("act", "time_limit", "expected"),
    [
        (along_the_edge, None, -13),
        (along_the_edge, 5, -5),
        (lambda _: np.array(RIGHT), 3, -300),
        (lambda _: UP, None, -STEP_CAP),
    ],
)
def test_exact_return_on_the_cliff(act, time_limit, expected):
    assert exact_return(gym.make("CliffWalking-v1"), act, time_limit) == expected


def test_exact_return_weighs_chances():
    # Each step reaches the goal with chance 1/3 and otherwise slips into a wall.
    lake, right = gym.make("FrozenLake-v1", desc=["SG"]), 2
    assert exact_return(lake, lambda _: right, 3) == pytest.approx(1 - (2 / 3) ** 3)


@pytest.mark.parametrize("action", [-1, 4, 0.5])
def test_an_action_outside_the_space_is_refused(action):
    with pytest.raises(UsageError, match=f"chose {action}"):
        exact_return(gym.make("FrozenLake-v1"), lambda _: action, 100)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make("CartPole-v1"),
        lambda: gym.make("Taxi-v4", fickle_passenger=True),
        lambda: gym.wrappers.ClipReward(gym.make("CliffWalking-v1"), -1, 1),
    ],
)
def test_an_environment_that_its_table_does_not_describe_is_refused(make):
    env = make()
    assert not has_table(env)
    with pytest.raises(UsageError, match="no transition table"):
        optimal_return(env, 10)
