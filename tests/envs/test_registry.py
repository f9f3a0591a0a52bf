import dataclasses
import subprocess
import sys

import equinox as eqx
import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium.envs.registration import WrapperSpec

from bowstring.core.errors import UsageError
from bowstring.envs.registry import COMPILED_IDS, compiled_twin, register

register()


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize("env_id", COMPILED_IDS)
def test_spaces_and_limits_equal_gymnasiums(env_id):
    twin, original = compiled_twin(env_id, {}), gym.make(env_id)
    assert (twin.observation_space, twin.action_space) == (original.observation_space, original.action_space)
    ends_by_itself = env_id in ("BridgeFleet-v0", "DeepSea-v0")
    assert ends_by_itself or twin.time_limit == original.spec.max_episode_steps


@pytest.mark.parametrize("env_id", COMPILED_IDS)
def test_a_second_copy_is_not_traced_again(env_id):
    traces = []
    traced = eqx.filter_jit(lambda env: traces.append(env_id))
    for _ in range(2):
        traced(compiled_twin(env_id, {}))
    assert len(traces) == 1


@pytest.mark.parametrize("impl", ["threefry2x32", "rbg"])
@pytest.mark.parametrize("env_id", COMPILED_IDS)
def test_a_step_keeps_the_types_of_a_reset_with_any_kind_of_key(env_id, impl):
    env, key = compiled_twin(env_id, {}), jax.random.key(0, impl=impl)
    state, observation = jax.eval_shape(env.reset, key)
    next_state, outcome = jax.eval_shape(env.step, state, env.action_space.sample(), key)
    assert jax.tree.leaves((state, observation)) == jax.tree.leaves((next_state, outcome.observation))
    assert (observation.shape, outcome.reward.dtype) == (env.observation_space.shape, np.float32)


@pytest.mark.parametrize(
    ("env_id", "kwargs"),
    [
        ("Blackjack-v1", {}),
        ("Nowhere-v0", {}),
        ("CartPole-v1", {"sutton_barto_reward": True}),
        ("CartPole-v1", {"render_mode": "human"}),
        ("Pendulum-v1", {"g": 1.6}),
        ("FrozenLake-v1", {"map_name": "8x8"}),
        ("FrozenLake-v1", {"map_name": np.array(["4x4", "8x8"])}),
        ("Taxi-v4", {"fickle_passenger": True}),
        ("Banana-v0", {"max_episode_steps": 50}),
    ],
)
def test_another_environment_has_no_twin(env_id, kwargs):
    assert compiled_twin(env_id, kwargs) is None


def test_arguments_that_change_nothing_keep_the_twin():
    kwargs = {"map_name": "4x4", "render_mode": "rgb_array", "disable_env_checker": True}
    assert eqx.tree_equal(compiled_twin("FrozenLake-v1", kwargs), compiled_twin("FrozenLake-v1", {}))


def register_again(monkeypatch, env_id, **changes):
    monkeypatch.setitem(gym.registry, env_id, dataclasses.replace(gym.spec(env_id), **changes))


@pytest.mark.parametrize(
    ("env_id", "changes"),
    [
        ("CartPole-v1", {"entry_point": "mine:CartPole"}),
        ("CartPole-v1", {"kwargs": {"sutton_barto_reward": True}}),
        ("CartPole-v1", {"additional_wrappers": (WrapperSpec("Noisy", "mine:Noisy", {}),)}),
        ("FrozenLake8x8-v1", {"kwargs": {}}),
        ("DeepSea-v0", {"entry_point": "mine:DeepSea"}),
    ],
)
def test_an_id_that_was_registered_again_has_no_twin(monkeypatch, env_id, changes):
    register_again(monkeypatch, env_id, **changes)
    assert compiled_twin(env_id, {}) is None


@pytest.mark.parametrize("env_id", ["CartPole-v1", "FrozenLake-v1"])
def test_a_changed_time_limit_is_honoured(monkeypatch, env_id):
    register_again(monkeypatch, env_id, max_episode_steps=7)
    limits = [compiled_twin(env_id, {"max_episode_steps": steps}).time_limit for steps in (None, 9, -1)]
    assert limits == [7, 9, None]


def test_our_environments_get_their_arguments():
    assert compiled_twin("DeepSea-v0", {"size": 7}).observation_space.shape == (7, 7)
    assert compiled_twin("BridgeFleet-v0", {"n_urban": 2, "n_rural": 3}).action_space.shape == (5,)


@pytest.mark.parametrize(
    ("env_id", "kwargs", "message"),
    [
        ("DeepSea-v0", {"depth": 7}, "no argument 'depth'. It takes size, mapping_seed"),
        ("Banana-v0", {"size": 7}, "It takes none"),
        ("BridgeFleet-v0", {"bridges": 7}, "no argument 'bridges'"),
        ("CartPole-v1", {"max_episode_steps": 0}, "max_episode_steps cannot be 0"),
    ],
)
def test_a_wrong_argument_is_named(env_id, kwargs, message):
    with pytest.raises(UsageError, match=message):
        compiled_twin(env_id, kwargs)


def test_registering_twice_is_quiet_and_leaves_jax_unloaded():
    script = """
import sys, gymnasium
from bowstring.envs.registry import register
register(), register()
print(*(gymnasium.spec(name).reward_threshold for name in ("Banana-v0", "DeepSea-v0")), "jax" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("13 0.9 False\n", "")
