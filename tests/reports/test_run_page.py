import json
import shutil

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from random_policies import random_policy

import bowstring
from bowstring.cli.main import main
from bowstring.reports.names import names_for
from bowstring.reports.run_figures import MOST_POINTS, run_figures
from bowstring.training.recipe import new_recipe
from bowstring.training.tensors import to_tensors

HOSTILE = "<b>$\\oops{$"


class Endless(gym.Env):
    observation_space = spaces.Dict({HOSTILE: spaces.Box(0, 1), "eye": spaces.Box(0, 255, (8, 8), np.uint8)})
    action_space = spaces.MultiDiscrete([2, 3])

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 1.0, False, False, {}


def untrained_run(agent, env, episodes=0, **settings):
    """A run with random weights and, if it has episodes, returns that count up."""
    spec = new_recipe(agent, env, settings, preset=False).spec
    codec, count = spec.codec(), np.arange(episodes)
    policy = random_policy(agent, codec.observation_space, codec.action.space, spec.interface.entities)
    tensors = {
        **dict.fromkeys(("steps", "updates", "seconds", "finished"), episodes),
        **{f"episodes/{name}": count for name in ("step", "return", "length", "cost")},
        "visits": np.zeros((5, len(codec.observation.layout.categories))),
    }
    return bowstring.Run(spec, tensors | to_tensors("policy", policy.weights))


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lake")
    return bowstring.train(
        "q-learning", "FrozenLake-v1", steps=2000, bonus="count", out=folder, progress=False
    )


def test_the_command_writes_one_page_and_every_figure_twice(lake, capsys):
    assert main(["report", str(lake.folder), "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer["report"] == str(lake.folder / "report.html")
    names = {"return", "loss", "visits", "visit-counts", "predicted-and-realised"}
    files = {path.name: path.read_bytes()[:4] for path in (lake.folder / "figures").iterdir()}
    assert files == {f"{name}.png": b"\x89PNG" for name in names} | {f"{name}.pdf": b"%PDF" for name in names}
    page = (lake.folder / "report.html").read_text()
    assert page.count('src="data:image/png') == page.count("src=") == len(names)
    assert "Learned values include it" in page
    assert f"{(lake.visit_counts > 0).sum()} of its 16 cells" in page


def test_a_strangers_environment_is_never_imported(lake, tmp_path, monkeypatch):
    folder = shutil.copytree(lake.folder, tmp_path / "run")
    (tmp_path / "trap.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    spec = folder / "run.json"
    spec.write_text(json.dumps(json.loads(spec.read_text()) | {"env": "trap:<script>-v0"}))
    result = bowstring.report(folder)
    page = result.path.read_text()
    assert "--env" in result.left_out[0]
    assert "left out" in page
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_images_branches_and_no_finished_episode(tmp_path):
    run = untrained_run("qr-dqn", Endless)
    result = bowstring.report(run, tmp_path, env=lambda: gym.wrappers.TimeLimit(Endless(), 3), level=0.025)
    page = result.path.read_text()
    for words in (
        "No episode has finished",
        "several branches",
        "CVaR 2.5%",
        "as if there were no time limit",
    ):
        assert words in page
    assert {"distributions", "risk-by-action", "distribution-by-state"} <= {
        each.stem for each in result.figures
    }


def test_a_fleet(tmp_path):
    run = untrained_run("c51", "BridgeFleet-v0", gamma=1.0, v_min=-1, v_max=1)
    page = bowstring.report(run, tmp_path).path.read_text()
    for words in (">6,696<", ">5,481<", "urban, poor", "major rehabilitation", "is exact"):
        assert words in page


def test_a_million_episodes_draw_a_few_thousand_points():
    run = untrained_run("ppo", "CartPole-v1", episodes=1_000_000)
    figures = run_figures(run, names_for(run.spec.codec(), run.spec.env))
    means = figures["return"].axes[0].lines[0].get_ydata()
    assert len(means) == MOST_POINTS
    assert means[-1] == np.arange(995_000, 1_000_000).mean()
    assert "cost" in figures


@pytest.mark.parametrize(
    ("arguments", "words"),
    [({"level": 1.5}, "level cannot be"), ({"env": "CartPole-v1"}, "this environment has")],
)
def test_bad_arguments(lake, arguments, words):
    with pytest.raises(bowstring.UsageError, match=words):
        bowstring.report(lake.folder, **arguments)


def test_there_must_be_something_to_report_and_somewhere_to_put_it(tmp_path):
    with pytest.raises(bowstring.UsageError, match="not a run"):
        bowstring.report(tmp_path)
    with pytest.raises(bowstring.UsageError, match="not a TrainedPolicy"):
        bowstring.report(untrained_run("ppo", "CartPole-v1").policy, tmp_path)
    with pytest.raises(bowstring.UsageError, match="out=FOLDER"):
        bowstring.report(untrained_run("ppo", "CartPole-v1"))


def test_visits_are_drawn_at_the_environments_own_values():
    class Shifted(Endless):
        observation_space = spaces.Discrete(3, start=-1)

    run = untrained_run("ppo", Shifted)  # its visits are all to the first state
    bars = run_figures(run, names_for(run.spec.codec(), run.spec.env))["visits"].axes[0].patches
    assert {round(bar.get_center()[0]): bar.get_height() for bar in bars} == {-1: 1, 0: 0, 1: 0}
