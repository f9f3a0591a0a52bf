"""The public calls, as a user would make them."""

import itertools

import equinox as eqx
import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from probes import Recorder, Scripted, record

import bowstring
from bowstring.studies.appraisal import exact_value
from bowstring.training.recipe import new_recipe
from bowstring.training.sources import Source


class OneStep(gym.Env):
    def __init__(self, observation_space, action_space, observe, pay):
        self.observation_space, self.action_space, self.observe, self.pay = (
            observation_space,
            action_space,
            observe,
            pay,
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bit = int(self.np_random.integers(2))
        return self.observe(self.bit), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.observe(self.bit), self.pay(self.bit, action), True, False, {}


def idle(observation_space=None, action_space=None):
    space = observation_space or spaces.Discrete(2)
    return OneStep(space, action_space or spaces.Discrete(2), lambda bit: space.sample(), lambda *_: 0)


def test_the_normaliser_is_saved_with_the_policy(tmp_path):
    env = OneStep(
        spaces.Box(0, 2000, (1,)), spaces.Discrete(2), lambda bit: np.float32([999 + 2 * bit]), np.equal
    )
    bowstring.train("dqn", env, steps=1200, hidden=(8,), out=tmp_path)
    policy = bowstring.load(tmp_path).policy
    assert [policy.act([999]), policy.act([1001])] == [0, 1]


@pytest.mark.parametrize(
    ("agent", "action_space"),
    [("rainbow", spaces.MultiDiscrete([2, 3, 2], start=[0, -1, 0])), ("ppo", spaces.MultiBinary(3))],
)
def test_images_in_a_dict_with_factored_actions(agent, action_space):
    def observe(bit):
        return {"picture": np.full((8, 8, 3), 200 * bit, np.uint8), "flags": np.int8([1, 0])}

    space = spaces.Dict(picture=spaces.Box(0, 255, (8, 8, 3), np.uint8), flags=spaces.MultiBinary(2))
    env = OneStep(space, action_space, observe, lambda bit, action: np.sum(action == [bit, 1, 1 - bit]))
    extra = (
        {"batch_size": 16, "n_atoms": 11} if agent == "rainbow" else {"rollout_steps": 128, "batch_size": 32}
    )
    run = bowstring.train(agent, env, steps=1500, hidden=(16,), lr=3e-3, **extra)
    assert bowstring.evaluate(run.policy, env, 10).mean == 3


def test_a_tuple_observation_trains_and_loads(tmp_path):
    run = bowstring.train("q-learning", "Blackjack-v1", steps=20_000, out=tmp_path)
    assert (bowstring.load(tmp_path).policy.act((20, 6, 0)), run.policy.act((9, 10, 0))) == (0, 1)


def test_an_own_encoder_is_trained_and_needed_again_to_load(tmp_path):
    agent = bowstring.A2C(encoder=lambda shape, key: eqx.nn.MLP(shape[0], 4, 8, 1, key=key), hidden=())
    run = bowstring.train(agent, "CartPole-v1", steps=640, out=tmp_path, preset=False)
    with pytest.raises(bowstring.UsageError, match="own encoder"):
        bowstring.evaluate(tmp_path)
    assert bowstring.load(tmp_path, agent=agent).policy.value(np.ones(4)) == run.policy.value(np.ones(4))


def test_the_fleet_policy_is_near_optimal_and_fits_any_fleet():
    run = bowstring.train("rainbow", "BridgeFleet-v0", steps=1500)
    exact = exact_value(run.policy, Source("BridgeFleet-v0", {"n_urban": 40, "n_rural": 160}))
    assert exact["share_of_optimum"] > 0.98
    larger = {"n_urban": 2000, "n_rural": 8000}
    assert bowstring.evaluate(run.policy, "BridgeFleet-v0", 1, env_kwargs=larger).mean == pytest.approx(
        669_627, rel=0.04
    )
    observation = gym.make("BridgeFleet-v0").reset(seed=0)[0]
    assert run.policy.distribution(observation).mean.shape == (100, 6)


def test_entities_become_lanes_through_both_collectors():
    for backend in ("compiled", "gymnasium"):
        blocks, run = record(
            "BridgeFleet-v0", 30, 2, backend=backend, env_kwargs={"n_urban": 1, "n_rural": 2}
        )
        assert blocks.reward.shape == (30, 6)
        np.testing.assert_allclose(
            run.episodes["return"], blocks.reward.reshape(30, 2, 3).sum((0, 2)), rtol=1e-5
        )


def test_taxis_mask_is_obeyed_only_on_request():
    masks = [
        new_recipe("dqn", "Taxi-v4", {"action_mask": wanted}).spec.interface.masked for wanted in (None, True)
    ]
    assert masks == [False, True]


def test_short_episodes_are_not_over_counted():
    policy = record(Scripted(1))[1].policy
    lengths = iter([1, 10] * 10)

    class Alternating(Scripted):
        def reset(self, **arguments):
            self.length = next(lengths)
            return super().reset(**arguments)

    gym.register("Alternating-v0", Alternating)
    assert bowstring.evaluate(policy, "Alternating-v0", 10).mean == 5.5
    with pytest.raises(bowstring.UsageError, match="but this environment has"):
        bowstring.evaluate(policy, "CartPole-v1")


def test_an_endless_episode_is_capped_and_says_so():
    run = bowstring.train(Recorder(), "CliffWalking-v1", steps=5)
    assert "recent return none" in repr(run)
    result = bowstring.evaluate(run, episodes=2)
    assert (result.capped, result.mean) == (2, -10_000)
    assert "cap of 10,000 steps" in str(result)


def test_training_until_solved():
    run = bowstring.train(
        Recorder(), lambda: Scripted(2), steps=9000, until_solved=True, threshold=2, log_every=50
    )
    assert (run.solved_at_episode, run.steps, run.finished) == (100, 200, True)


def test_settings_rise_from_preset_to_file_to_keywords(tmp_path):
    (tmp_path / "settings.yaml").write_text(
        "agent: sarsa\nenv: Taxi-v4\nGamma: 0.5\nsteps: 1e2\nlog-every: 10\nlr: 1e-1"
    )
    run = bowstring.train(config=tmp_path / "settings.yaml", gamma=0.7)
    assert (run.steps, run.settings["gamma"], run.settings["lr"]["end"]) == (100, 0.7, 0.1)
    tuned, untuned = (
        new_recipe(bowstring.DQN(tau=0.5), "MountainCar-v0", {}, preset).agent for preset in (True, False)
    )
    assert tuned.tau == untuned.tau == 0.5
    assert tuned.n_step > untuned.n_step == 1


def test_arguments_select_the_real_environment():
    assert new_recipe("sac", "Pendulum-v1", {}).spec.options.backend == "compiled"
    assert new_recipe("sac", "Pendulum-v1", {"env_kwargs": {"g": 3.0}}).spec.options.backend == "gymnasium"


SCREENS = spaces.Box(0, 255, (84, 84, 4), np.uint8)
LARGEST = float(np.finfo(np.float32).max)


@pytest.mark.parametrize(
    ("agent", "env", "settings", "message"),
    [
        ("rainbo", "CartPole-v1", {}, "Did you mean rainbow"),
        ("dqn", "CartPol-v1", {}, "Did you mean CartPole-v1"),
        ("dqn", "Taxi-v3", {}, "Taxi-v4"),
        ("dqn", "absent_module:Env-v0", {}, "Cannot import"),
        ("dqn", "Pendulum-v1", {}, "needs discrete actions. These can: reinforce.*sac"),
        ("sac", "CartPole-v1", {}, "needs Box actions. These can: q-learning.*rainbow"),
        ("sac", idle(action_space=spaces.Box(-np.inf, np.inf)), {}, "finite bounds.*ppo, trpo.$"),
        ("td3", idle(action_space=spaces.Box(-LARGEST, LARGEST)), {}, "finite bounds"),
        ("sarsa", idle(SCREENS), {}, "would need a table"),
        ("dqn", idle(SCREENS), {"buffer_size": 10**8}, r"needs 5,646\.\d GB.*buffer_size=\d+ would fit"),
        ("dqn", "CartPole-v1", {"n_stpe": 3}, "Did you mean n_step"),
        ("ppo", "CartPole-v1", {"dueling": True}, "applies to dqn"),
        ("dqn", "CartPole-v1", {"gamma": 2}, "gamma cannot be 2"),
        ("dqn", "CartPole-v1", {"lr": float("nan")}, "lr"),
        ("dqn", "CartPole-v1", {"steps": 2**31 - 5}, "steps cannot be"),
        ("dqn", "CartPole-v1", {"risk": 0.1}, "needs a return distribution"),
        ("dqn", "CartPole-v1", {"bonus": "cuont"}, "Did you mean count"),
        ("dqn", "CartPole-v1", {"hidden": (65_536,) * 9}, "This run needs"),
        ("dqn", "CartPole-v1", {"env_kwargs": {"colour": 1}}, "colour"),
        ("dqn", "CartPole-v1", {"action_mask": True}, "action_mask is on"),
        ("dqn", "Blackjack-v1", {"backend": "compiled"}, "no compiled form"),
        ("dqn", idle(), {"until_solved": True}, "needs a threshold"),
        ("ppo", lambda env=idle(): env, {}, "same environment each time"),  # noqa: B008
        ("dqn", 5, {}, "not an environment"),
    ],
)
def test_mistakes_are_named(agent, env, settings, message):
    with pytest.raises(bowstring.UsageError, match=message):
        bowstring.train(agent, env, **settings)


def test_an_absent_device_is_an_error(monkeypatch):
    def only_cpu(name):
        raise RuntimeError(f"Unknown backend {name}")

    monkeypatch.setattr("jax.devices", only_cpu)
    with pytest.raises(bowstring.UsageError, match=r"no cuda device.*\[cuda\]"):
        bowstring.train("dqn", "CartPole-v1", device="cuda")


def test_tensorboard_gets_the_log(tmp_path):
    pytest.importorskip("tensorboardX")
    bowstring.train("q-learning", "FrozenLake-v1", steps=500, tensorboard=True, out=tmp_path, preset=False)
    (events,) = (tmp_path / "tensorboard").iterdir()
    assert events.read_bytes().count(b"episodes") == 100


@pytest.mark.parametrize("agent", ["dqn", "c51"])
def test_one_huge_late_reward_leaves_other_values_alone(agent):
    steps = itertools.count(1)

    def pay(bit, action):
        return 1000 if next(steps) > 2900 and bit else 1

    env = OneStep(spaces.Discrete(2), spaces.Discrete(2), int, pay)
    assert bowstring.train(agent, env, steps=2910, hidden=(8,)).policy.value(0) == pytest.approx(1, abs=1)


@pytest.mark.parametrize(("agent", "shape"), [("q-learning", (1,)), ("dqn", (8, 8, 1))])
def test_unbounded_observations_far_from_zero(agent, shape):
    def observe(bit):
        return np.full(shape, 999 + 2 * bit, np.float32)

    env = OneStep(spaces.Box(-np.inf, np.inf, shape), spaces.Discrete(2), observe, np.equal)
    assert bowstring.evaluate(bowstring.train(agent, env, steps=1200).policy, env, 10).mean == 1


def test_evaluation_never_borrows_the_training_environment():
    env = Scripted(5)
    with pytest.raises(bowstring.UsageError, match="same environment"):
        bowstring.train(Recorder(), lambda: env, steps=12, eval_every=3)


def test_a_value_is_the_same_before_and_after_acting_on_stacked_frames():
    policy = bowstring.train("q-learning", "FrozenLake-v1", steps=50_000, frame_stack=2).policy
    policy.act(13)
    before = policy.value(14)
    policy.act(14)
    assert policy.value(14) == before > 0


def test_nested_settings_merge(tmp_path):
    (tmp_path / "a.yaml").write_text("bonus: count\nenv_kwargs: {is_slippery: no, map_name: 4x4}")
    overrides = {"bonus": {"beta": 1}, "env_kwargs": {"map_name": "8x8"}}
    settings = bowstring.train(
        "sarsa", "FrozenLake-v1", config=tmp_path / "a.yaml", steps=1, **overrides
    ).settings
    assert settings["env_kwargs"] == {"is_slippery": False, "map_name": "8x8"}
    assert (settings["bonus"]["name"], settings["bonus"]["beta"]) == ("count", 1)
