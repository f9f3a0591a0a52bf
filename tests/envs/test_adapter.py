import pickle

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

from bowstring.core.env import Env, Outcome
from bowstring.core.errors import UsageError
from bowstring.envs.adapter import GymnasiumAdapter
from bowstring.envs.classic_control import CartPole, Pendulum
from bowstring.envs.registry import compiled_twin, register

register()


class Counter(Env):
    """Counts to `end`, with nested spaces, noise, a reward for each of two entities, a cost and a mask."""

    end: int
    time_limit: int | None = None

    @property
    def observation_space(self):
        noise = spaces.Box(0, 1, (1,), np.float64)
        return spaces.Dict(count=spaces.Discrete(self.end + 1), rest=spaces.Tuple([noise]))

    @property
    def action_space(self):
        return spaces.MultiDiscrete([3, 3], dtype=np.int8)

    def reset(self, key):
        return jnp.int32(0), {"count": 0, "rest": (jax.random.uniform(key, (1,)),)}

    def step(self, state, action, key):
        count = state + 1
        observation = {**self.reset(key)[1], "count": count}
        return count, Outcome(observation, action / 2, count == self.end, cost=7 * count)

    def action_mask(self, state):
        return (jnp.arange(3) != state,) * 2


def started(compiled, seed=0):
    env = GymnasiumAdapter(compiled)
    env.reset(seed=seed)
    return env


@pytest.mark.filterwarnings("error", "ignore:.*different from the unwrapped version")
@pytest.mark.parametrize("env_id", ["BridgeFleet-v0", "Banana-v0", "DeepSea-v0"])
def test_gymnasium_accepts_our_environments(env_id):
    check_env(gym.make(env_id).unwrapped)


def test_a_step_gives_numpy_values_and_the_extras():
    env = GymnasiumAdapter(Counter(3))
    assert env.reset(seed=0)[1]["action_mask"][0].tolist() == [0, 1, 1]
    observation, reward, terminated, truncated, info = env.step([1, 2])
    assert observation in env.observation_space
    assert (type(observation["count"]), observation["rest"][0].dtype) == (np.int64, np.float64)
    assert observation["rest"][0].flags.writeable
    assert (type(reward), type(terminated), type(truncated)) == (float, bool, bool)
    assert (reward, info["rewards"].tolist(), info["cost"]) == (1.5, [0.5, 1], 7)
    assert info["action_mask"][0].tolist() == [1, 0, 1]
    assert env.action_space.sample(info["action_mask"])[0] != 1


def test_a_plain_environment_has_no_extras():
    assert started(CartPole()).step(0)[4] == {}


@pytest.mark.parametrize(("limit", "ending"), [(2, (False, True)), (3, (True, False)), (None, (True, False))])
def test_episodes_end_at_the_limit_or_before(limit, ending):
    env = GymnasiumAdapter(Counter(3, limit))
    for _ in range(2):
        env.reset()
        *before, last = (env.step([0, 0])[2:4] for _ in range(limit or 3))
        assert (set(before), last) == ({(False, False)}, ending)


def test_a_seed_fixes_a_stream_that_never_repeats():
    def noise(seed):
        env = started(Counter(3), seed)
        observations = [env.step([0, 0])[0], env.step([0, 0])[0], env.reset()[0], env.step([0, 0])[0]]
        return [observation["rest"][0].item() for observation in observations]

    assert noise(0) == noise(0)
    assert len({*noise(0), *noise(1)}) == 8


def test_a_pickled_copy_goes_on_alike():
    env = started(Counter(3))
    assert pickle.loads(pickle.dumps(env)).step([0, 0])[0] == env.step([0, 0])[0]


def test_equal_environments_compile_once():
    traces = []

    class Traced(Counter):
        def step(self, state, action, key):
            traces.append(self.end)
            return super().step(state, action, key)

    for end, action in [(3, [0, 1]), (3, np.ones(2, np.int8)), (4, (0, 0))]:
        started(Traced(end)).step(action)
    assert traces == [3, 4]


@pytest.mark.parametrize(
    ("compiled", "actions"),
    [
        (CartPole(), [2, -1, 0.5, np.nan, [0], "left", None, 2**70]),
        (Pendulum(), [[2.1], [np.nan], [0, 0], 0.0, [None]]),
        (Counter(3), [[0, 3], [0], [0, 0.5], [0, 256]]),
    ],
)
def test_an_action_outside_the_space_is_refused(compiled, actions):
    env = started(compiled)
    for action in actions:
        with pytest.raises(UsageError, match="is outside the space"):
            env.step(action)


def test_a_valid_action_of_another_dtype_is_taken():
    given, exact = np.array([0.1], np.float64), np.array([0.1], np.float32)
    np.testing.assert_array_equal(started(Pendulum()).step(given)[0], started(Pendulum()).step(exact)[0])


def test_an_adapted_table_reports_its_mask():
    observation, info = GymnasiumAdapter(compiled_twin("Taxi-v4", {})).reset(seed=0)
    np.testing.assert_array_equal(info["action_mask"], gym.make("Taxi-v4").unwrapped.action_mask(observation))


def test_stepping_needs_a_reset():
    with pytest.raises(gym.error.ResetNeeded):
        GymnasiumAdapter(CartPole()).step(0)


@pytest.mark.parametrize(("render_mode", "message"), [("ansi", "cannot be"), ("rgb_array", "needs `draw`")])
def test_rendering_that_cannot_work_is_refused(render_mode, message):
    with pytest.raises(UsageError, match=message):
        GymnasiumAdapter(CartPole(), render_mode)


@pytest.mark.filterwarnings("ignore:.*HumanRendering")
def test_human_rendering_opens_a_window(monkeypatch):
    pygame = pytest.importorskip("pygame")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    with gym.make("DeepSea-v0", render_mode="human") as env:
        env.reset()
        assert pygame.display.get_surface().get_size() == (480, 480)


@pytest.mark.parametrize(("kwargs", "length"), [({}, 300), ({"max_episode_steps": 310}, 310)])
def test_banana_is_truncated_where_gymnasium_is_told(kwargs, length):
    env = gym.make("Banana-v0", **kwargs)
    env.reset(seed=0)
    assert [env.step(0)[2:4] for _ in range(length)] == [(False, False)] * (length - 1) + [(False, True)]
