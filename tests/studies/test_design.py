from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bowstring
from bowstring import UsageError
from bowstring.studies.design import read_design
from bowstring.studies.entrants import entrants_of
from bowstring.studies.folder import file_name

EXAMPLES = Path(__file__).parents[2] / "examples"
CLEAN = "agents: [q-learning, sarsa]\nenvs: [Taxi-v4]\nseeds: 3\nsteps: 1000\ngrid:\n  n_envs: [1, 2]\n"


@pytest.fixture
def design(tmp_path):
    def read(text, **arguments):
        (tmp_path / "study.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_design(tmp_path / "study.yaml", arguments)

    return read


def test_the_exploration_study_has_its_220_runs():
    cells, seeds, _ = read_design(EXAMPLES / "exploration.yaml", {})
    assert len(cells) * len(seeds) == 220
    assert {(cell.agent, cell.settings["steps"]) for cell in cells if cell.env == "Taxi-v4"} == {
        ("q-learning", 200_000),
        ("sarsa", 200_000),
    }
    assert sum(cell.settings["bonus"] == "count" for cell in cells) == 11


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.yaml")), ids=lambda file: file.stem)
def test_each_example_would_start_and_its_variants_differ(file):
    configurations = [each.configuration for each in entrants_of(read_design(file, {}))]
    assert len({repr(each.facts) for each in configurations}) == len(configurations)


def test_variants_and_grids_multiply(design):
    cells = design(CLEAN + "variants: {plain: , counts: {bonus: count}}").cells
    assert len(cells) == 8
    assert cells[3].variant == "q-learning counts n_envs=2"
    assert cells[3].settings == {"steps": 1000, "bonus": "count", "n_envs": 2}


def test_arguments_override_the_file_but_not_a_variant(design):
    text = "gamma: 1\nagents: {slow: {agent: sarsa, lr: 0.01}, sarsa: }\n"
    text += "envs: {Taxi-v4: {episodes: 9, gamma: 0.5}}"
    slow, plain = design(text, steps=100, lr=0.2).cells
    assert (slow.agent, slow.settings) == ("sarsa", {"steps": 100, "gamma": 0.5, "lr": 0.01})
    assert plain.settings["lr"] == 0.2


def test_nested_settings_merge_entry_by_entry(design):
    text = "agents: sarsa\nbonus: count\nenvs: {big: {env: FrozenLake-v1, env_kwargs: {map_name: 8x8}}}\n"
    text += "variants: {easy: {env_kwargs: {success_rate: 0.9}}}\ngrid: {bonus.beta: [0.5]}"
    (cell,) = design(text, env_kwargs={"is_slippery": True}).cells
    assert cell.variant == "sarsa easy bonus.beta=0.5"
    assert cell.settings == {
        "bonus": {"name": "count", "beta": 0.5},
        "env_kwargs": {"map_name": "8x8", "is_slippery": True, "success_rate": 0.9},
    }


def test_a_grid_argument_adds_an_axis_from_any_iterable(design):
    cells = design(
        CLEAN, agents="sarsa", grid={"gamma": np.linspace(0, 1, 2), "hidden": iter([(8, 8)])}
    ).cells
    assert (len(cells), cells[-1].variant) == (4, "sarsa n_envs=2 gamma=1.0 hidden=8,8")


def test_an_argument_that_would_change_no_run_is_refused(design):
    with pytest.raises(UsageError, match="n_envs for all runs would change none"):
        design(CLEAN, n_envs=4)


def test_arguments_pick_parts_of_a_file():
    cells = read_design(EXAMPLES / "exploration.yaml", {"agents": ["dqn"], "envs": ["CartPole-v1"]}).cells
    assert [cell.variant for cell in cells] == ["dqn epsilon-greedy", "dqn counts"]
    assert cells[0].settings["steps"] == 50_000
    with pytest.raises(UsageError, match="lists ppo among its agents"):
        read_design(EXAMPLES / "exploration.yaml", {"agents": ["ppo"]})


def test_objects_are_labelled_and_keep_their_own_settings():
    agents = [bowstring.DQN(double=True, n_step=3), "ppo"]
    cells = read_design(None, {"agents": agents, "envs": [lambda: 1, lambda: 2], "n_step": 5}).cells
    assert [(cell.env_label, cell.variant) for cell in cells[:3]] == [
        ("lambda", "double-dqn n_step=3"),
        ("lambda", "ppo"),
        ("lambda-2", "double-dqn n_step=3"),
    ]
    assert cells[0].settings == {}


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("1000", "1e3").replace("seeds: 3", "seeds: [2, 0, 1]"),
        CLEAN.replace("[q-learning, sarsa]", "Q-Learning, SARSA").replace("envs: [Taxi-v4]", "Env: Taxi-v4"),
        CLEAN.replace("[Taxi-v4]", "\n  - env: Taxi-v4").replace("n_envs", "n-envs"),
    ],
)
def test_a_file_means_the_same_however_it_was_typed(design, saved):
    assert design(saved) == design(CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agents: [sarsa]", "Name agents and environments"),
        ("envs: [Taxi-v4]", "No agent goes with Taxi-v4"),
        ("agents: [sarsa, sarsa]\nenvs: [Taxi-v4]", "listed twice"),
        ("agents: [3]\nenvs: [Taxi-v4]", "takes names"),
        ("agents: [sarsa]\nenvs: [Taxi-v4]\nseeds: 0", "seeds cannot be 0"),
        ("agents: [sarsa]\nenvs: [Taxi-v4]\nseed: 3", "Give seeds"),
        ("agents: [sarsa]\nenvs: [Taxi-v4]\nn_seeds: 3", "Did you mean seeds"),
        ("agents: [sarsa]\nenvs: [Taxi-v4]\ngrid: {lr: 0.1}", "needs a list for lr"),
        (CLEAN + "variants: [a, b]", "variants should hold"),
        (CLEAN + "variants: {a: {n_envs: 3}}", "both by the grid and by the variant"),
        (CLEAN + "variants: {a: , A: }", "would share a folder"),
        (CLEAN + 'variants: {"a\\e[2J": }', "printable"),
        (CLEAN + "variants: {a: {gamma: 2}}", "q-learning a n_envs=1 on Taxi-v4: .*gamma cannot be 2"),
        (CLEAN.replace("seeds: 3", "seeds: 30000"), "120,000 runs"),
        (CLEAN + "".join(f"  s{index}: [1, 2, 3]\n" for index in range(40)), "over 1,000"),
        (CLEAN + "out: elsewhere", "cannot set out"),
        (CLEAN + "cluster: auto", "cannot set cluster"),
    ],
)
def test_mistakes_are_named(design, text, message):
    with pytest.raises(UsageError, match=message):
        entrants_of(design(text))


def test_a_file_imports_only_what_the_user_names(design, tmp_path, monkeypatch):
    (tmp_path / "strangers_module.py").write_text("raise RuntimeError('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    disguised = "agents: [sarsa]\nenvs: {Taxi-v4: {env: 'strangers_module:Env-v0'}}"
    for arguments in ({}, {"envs": ["Taxi-v4"]}):
        with pytest.raises(UsageError, match="would import a module"):
            entrants_of(design(disguised, **arguments))
    for line in ("agents: ['strangers_module:x']", "agents: [dqn]\nencoder: 'strangers_module:x'"):
        with pytest.raises(UsageError):
            entrants_of(design(f"envs: [Taxi-v4]\n{line}"))
    with pytest.raises(RuntimeError, match="imported"):
        entrants_of(design(disguised, envs=["strangers_module:Env-v0"]))


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("./\\:~aé\0", min_size=1), min_size=2, max_size=2, unique=True))
def test_labels_stay_inside_their_folder_and_apart(labels):
    one, other = map(file_name, labels)
    assert one != other
    assert (Path("/study") / one).resolve().parent == Path("/study")
