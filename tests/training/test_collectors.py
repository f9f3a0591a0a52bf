import os
import time

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from probes import Recorder, Scripted, assert_same, record

import bowstring
from bowstring.envs.adapter import GymnasiumAdapter
from bowstring.training import compiled_collector
from bowstring.training.iteration import make_plan
from bowstring.training.recipe import new_recipe
from bowstring.training.runtime import running_on


class Walk(bowstring.Env):
    """Its only chance lies in the actions. It can end either way, or both ways at once."""

    observation_space = property(
        lambda self: spaces.Dict(
            place=spaces.Box(0, 9, (1,)),
            more=spaces.Tuple([spaces.Discrete(9, start=-2), spaces.Box(0, 255, (8, 8, 1), np.uint8)]),
        )
    )
    action_space = property(lambda self: spaces.MultiDiscrete([2, 3], start=[0, 5]))
    time_limit = property(lambda self: 4)

    def observe(self, place):
        return {"place": jnp.float32(place)[None], "more": (place - 2, jnp.full((8, 8, 1), place, jnp.uint8))}

    def reset(self, key):
        return jnp.int32(0), self.observe(jnp.int32(0))

    def step(self, place, action, key):
        place = place + action[0]
        return place, bowstring.Outcome(
            self.observe(place), 0.5 * action[1], place == 3, cost=2.0 * action[0]
        )

    def action_mask(self, place):
        return jnp.arange(5) >= place


@pytest.mark.parametrize("rollout_steps", [1, 4])
def test_both_collectors_give_the_same_transitions(rollout_steps):
    settings = {"length": 40, "n_envs": 3, "frame_stack": 2, "rollout_steps": rollout_steps}
    compiled, compiled_run = record(Walk(), **settings)
    stepped, stepped_run = record(lambda: GymnasiumAdapter(Walk()), **settings)
    assert (compiled_run.settings["backend"], stepped_run.settings["backend"]) == ("compiled", "gymnasium")
    assert compiled.terminated.any() and compiled.truncated.any()
    assert_same(compiled, stepped)
    assert compiled_run.episodes.equals(stepped_run.episodes)
    assert list(compiled_run.episodes) == ["step", "return", "length", "cost"]


def test_no_reset_step_is_stored_and_a_reused_array_is_copied():
    env = Scripted(2, [0, 0.5])
    blocks, run = record(env, 6)
    assert blocks.observation.values.ravel().tolist() == [0, 1] * 3
    assert blocks.next_observation.values.ravel().tolist() == [1, 2] * 3
    assert blocks.reward.ravel().tolist() == [0, 0.5] * 3
    assert run.steps == env.steps_taken == 6
    assert run.episodes.to_numpy().tolist() == [[2, 0.5, 2], [4, 0.5, 2], [6, 0.5, 2]]


def test_frames_stack_oldest_first_and_restart_with_the_episode():
    blocks, _ = record(lambda: Scripted(3), 4, frame_stack=3)
    assert blocks.observation.values[:, 0].tolist() == [[0, 0, 0], [0, 0, 1], [0, 1, 2], [0, 0, 0]]
    assert blocks.next_observation.values[2, 0].tolist() == [1, 2, 3]


def test_a_budget_of_episodes_is_met_exactly():
    for env in (lambda: Scripted(3), Walk()):
        assert len(bowstring.train(Recorder(), env, episodes=7).episodes) == 7


def test_a_seed_repeats_and_shares_nothing_with_the_next():
    first, again, other = (
        record("CartPole-v1", n_envs=3, seed=seed, backend="gymnasium")[0] for seed in (0, 0, 1)
    )
    assert_same(first, again)
    starts = np.concatenate([first.observation.values[0], other.observation.values[0]])
    assert len(np.unique(starts, axis=0)) == 6


def test_slow_environments_move_to_workers_and_give_the_same_steps():
    calls = []

    def slow():
        def observe(observation):
            calls.append(1)
            time.sleep(0.003)
            return observation

        return gym.wrappers.TransformObservation(gym.make("CartPole-v1"), observe, None)

    assert_same(record(slow, n_envs=3)[0], record("CartPole-v1", n_envs=3, backend="gymnasium")[0])
    assert len(calls) < 12, "the steps were not taken in other processes"


def test_a_worker_that_dies_is_an_error():
    def doomed():
        return gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: os._exit(1))

    with pytest.raises(bowstring.TrainingError, match="worker process died"):
        record(doomed, n_envs=1, workers=1)


def test_a_users_exception_keeps_its_traceback():
    class Faulty(Scripted):
        def step(self, action):
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine") as caught:
        record(Faulty, 6)
    assert caught.traceback[-1].name == "step"


class Spoiled(bowstring.Env):
    field: str
    observation_space = property(lambda self: spaces.Box(0, 99, (1,)))
    action_space = property(lambda self: spaces.Discrete(2))
    time_limit = property(lambda self: None)

    def reset(self, key):
        return 0, jnp.zeros(1)

    def step(self, time, action, key):
        values = {"reward": 1.0, "observation": 1.0, self.field: jnp.where(time == 6, jnp.nan, 1.0)}
        return time + 1, bowstring.Outcome(jnp.ones(1) * values["observation"], values["reward"], False)


@pytest.mark.parametrize("backend", ["compiled", "gymnasium"])
@pytest.mark.parametrize("field", ["reward", "observation"])
def test_nan_stops_the_run_and_the_last_checkpoint_stays(tmp_path, field, backend):
    with pytest.raises(bowstring.TrainingError, match=f"seed 3 stopped at step 7. The {field} is NaN"):
        record(Spoiled(field), seed=3, backend=backend, out=tmp_path, rollout_steps=4)
    assert bowstring.load(tmp_path).steps < 7


def test_a_diverged_loss_stops_the_run():
    with pytest.raises(bowstring.TrainingError, match="loss is NaN or infinite"):
        bowstring.train("q-learning", "FrozenLake-v1", lr=1e30, steps=20_000, preset=False)


def test_nothing_recompiles_within_a_run_or_for_other_rates_and_budgets():
    compiled = []

    def listen(event, seconds, **details):
        compiled.extend([details] if event.endswith("backend_compile_duration") else [])

    for backend in ("compiled", "gymnasium"):
        settings = {"agent": "dqn", "env": "CartPole-v1", "hidden": (4,), "backend": backend, "preset": False}
        bowstring.train(**settings, steps=1)
        jax.monitoring.register_event_duration_secs_listener(listen)
        try:
            bowstring.train(
                **settings, steps=900, seed=5, lr=0.01, gamma=0.9, learning_starts=9, gradient_steps=2
            )
        finally:
            jax.monitoring.unregister_event_duration_listener(listen)
        assert compiled == []


def test_replay_and_its_priorities_are_never_copied():
    settings = {"buffer_size": 32 * 7777, "hidden": (4,), "distribution": "scalar", "noisy": False}
    spec, agent, source = new_recipe("rainbow", "CartPole-v1", settings, preset=False)
    with running_on("cpu"):
        collector = compiled_collector.CompiledCollector(
            source.compiled, spec.codec(), make_plan(agent, spec.options), None
        )
        program = collector.program.lower(*collector.given, collector.state, 1).compile()
    shapes = (f"f32[{32 * 7777},", "f32[7777,32]")
    assert all(shape in program.as_text() for shape in shapes)
    assert [
        line
        for line in program.as_text().splitlines()
        if " copy(" in line and any(shape in line for shape in shapes)
    ] == []
    assert program.memory_analysis().temp_size_in_bytes < 4 * 32 * 7777
