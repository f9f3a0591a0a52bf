"""Every agent, through both collectors, on one environment in which every value is known."""

import itertools
from functools import partial

import numpy as np
import pytest
from probes import (
    BEST_CONTROL,
    CHOICE,
    CONTROLS,
    FIRST_STATE,
    LAST,
    LOOP,
    MASK,
    CompiledProbe,
    GymnasiumProbe,
    known_values,
)

import bowstring
from bowstring.agents.catalogue import AGENTS

ONLY_CONTROLS = ["ddpg", "td3", "sac"]
ON_POLICY = ["reinforce", "actor-critic", "a2c", "ppo", "trpo"]
DISCRETE = [name for name in AGENTS if name not in ONLY_CONTROLS]
SMALL = {"hidden": (32,), "lr": "1e-2:0"}


def train(agent, backend, continuous, gamma=0.5, **settings):
    env = CompiledProbe(continuous) if backend == "compiled" else partial(GymnasiumProbe, continuous)
    if continuous:  # the critic must learn the shape of a bowl
        settings = {
            "hidden": (64, 64),
            "lr": "3e-3:0",
            **settings,
        }
    if continuous and agent in ("a2c", "reinforce"):  # with one update a rollout, their spread shrinks slowly
        settings = {"steps": 200_000, "n_envs": 16, **settings}
    if agent in ON_POLICY:
        settings = {
            **SMALL,
            "steps": 30_000,
            "rollout_steps": 1 if agent == "actor-critic" else 16,
            **settings,
        }
    elif agent in ("q-learning", "sarsa"):
        settings = {"steps": 4000, **settings}
    else:
        settings = {**SMALL, "steps": 3000, "buffer_size": 3000, "batch_size": 32, "tau": 0.2, **settings}
    return bowstring.train(agent, env, gamma=gamma, progress=False, **settings)


def check(run, continuous, gamma=0.5, tolerance=0.08):
    mask = None if continuous else MASK
    for state, value in known_values(gamma).items():
        assert run.policy.value(FIRST_STATE + state, mask) == pytest.approx(
            value, rel=tolerance, abs=tolerance
        )
    action = run.policy.act(FIRST_STATE + CHOICE, mask)
    assert run.policy.action_space.contains(action)
    if continuous:
        assert np.all(np.abs(action - BEST_CONTROL) < 0.1 * (CONTROLS.high - CONTROLS.low))
    else:
        assert action == -1
        assert run.episodes["return"].max() <= 2, "the masked action was taken"


@pytest.mark.parametrize("backend", ["compiled", "gymnasium"])
@pytest.mark.parametrize("agent", DISCRETE)
def test_values_and_choice_with_a_mask(agent, backend):
    check(train(agent, backend, continuous=False), continuous=False)


@pytest.mark.parametrize(
    ("agent", "backend"),
    [
        *itertools.product([*ONLY_CONTROLS, "ppo"], ["compiled", "gymnasium"]),
        ("a2c", "compiled"),
        ("reinforce", "compiled"),
        ("trpo", "compiled"),
    ],
)
def test_values_and_control_between_uneven_bounds(agent, backend):
    # SAC's values include its entropy bonus, so this keeps that small.
    settings = {"temperature": 0.01, "learn_temperature": False} if agent == "sac" else {}
    check(train(agent, backend, continuous=True, **settings), continuous=True)


@pytest.mark.parametrize("backend", ["compiled", "gymnasium"])
@pytest.mark.parametrize("agent", ["q-learning", "dqn", "ppo"])
def test_a_time_limit_is_not_the_end_of_the_task(agent, backend):
    check(train(agent, backend, continuous=False, gamma=0.9), continuous=False, gamma=0.9)


def test_entropy_bonus_stops_at_termination():
    run = train("sac", "compiled", continuous=True, temperature=2.0, learn_temperature=False)
    assert run.policy.value(FIRST_STATE + LAST) == pytest.approx(1, abs=0.05)
    assert run.policy.value(FIRST_STATE + LOOP) > 2.2


SWITCHES = ["double", "dueling", "noisy", "prioritized", "predict_next", "n_step", "target_sync"]
ON = {"n_step": 3, "target_sync": 20}
ROWS = {
    "scalar": ["0000000", "1111111"],
    "categorical": ["0001111", "1110000"],
    "quantile": ["0110011", "1001100"],
    "implicit": ["1010101", "0101010"],
}


def test_the_rows_cover_every_pair_of_switches():
    rows = [(model, *row) for model, pair in ROWS.items() for row in pair]
    for first, second in itertools.combinations(zip(*rows, strict=True), 2):
        assert len(set(zip(first, second, strict=True))) == len(set(first)) * len(set(second))


@pytest.mark.parametrize(
    ("model", "row"), [(model, row) for model in ROWS for row in ROWS[model] if "1" in row]
)
def test_switches_in_pairs(model, row):
    switches = {name: ON.get(name, True) for name, bit in zip(SWITCHES, row, strict=True) if bit == "1"}
    check(train("dqn", "compiled", continuous=False, distribution=model, **switches), continuous=False)


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        (
            "td3",
            {"n_step": 3, "prioritized": True, "loss": "l1", "noise_correlation": 5, "precision": "bfloat16"},
        ),
        ("ddpg", {"twin_critics": True, "loss": "huber", "target_sync": 20, "n_envs": 3}),
    ],
)
def test_switches_of_the_critic_agents(agent, settings):
    check(train(agent, "compiled", continuous=True, **settings), continuous=True)
