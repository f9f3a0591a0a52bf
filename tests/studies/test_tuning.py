import json
import sys

import pytest

import bowstring
from bowstring import UsageError
from bowstring.agents.catalogue import AGENTS
from bowstring.cli.main import main
from bowstring.studies import trials
from bowstring.studies.design import Cell
from bowstring.studies.search import Pruner, Trial, parsed_space, propose

pytest.importorskip("optuna")

LAKE = "FrozenLake-v1"
SMALL = {"steps": 2000, "log_every": 500, "eval_episodes": 2, "seeds": 2, "finalists": 1, "processes": 0}


@pytest.mark.parametrize("agent", AGENTS)
def test_every_agent_accepts_the_whole_of_its_space(agent):
    env = "Pendulum-v1" if agent in ("ddpg", "td3", "sac") else "CartPole-v1"
    assert len(trials.Search(Cell(env, agent, agent, env, {}), None, trials.Effort()).space) >= 3


def test_a_search_finds_what_matters_and_train_takes_the_winner(tmp_path, capsys):
    # With gamma 0 only the last step to the goal has any value, so no way there is learned.
    (tmp_path / "space.yaml").write_text("gamma: [0, 0.99]\nlr: {low: 1e-1, high: 0.4, log: true}")
    words = f"tune q-learning {LAKE} --steps 3e4 --log-every 7500 --trials 6 --finalists 2 --seeds 2"
    places = ["--space", str(tmp_path / "space.yaml"), "--out", str(tmp_path / "search")]
    assert main([*words.split(), *places, "--processes", "0", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert {trial["gamma"] for trial in printed["trials"]} == {0, 0.99}
    assert printed["best"]["gamma"] == 0.99
    tuned = printed["rescored"]["results"][0]
    assert (tuned["variant"], tuned["seed"]) == ("tuned", 0)
    assert tuned["score"] > 0.4

    run = bowstring.train(config=printed["config"])
    assert run.settings == bowstring.load(tuned["folder"]).settings
    assert run.settings["lr"]["end"] < run.settings["lr"]["start"]
    seeds = [
        {
            bowstring.load(file.parent).settings["seed"]
            for file in (tmp_path / "search").glob(f"{name}*/**/run.json")
        }
        for name in ("trials", "final", "rescored")
    ]
    assert len(set.union(*seeds)) == sum(map(len, seeds)) == 6 + 3 + 2


def test_proposals_gather_near_the_best():
    space, tried = parsed_space({"x": {"low": 0.0, "high": 10.0}}), []
    for _ in range(30):
        trial = propose(space, tried, seed=0)
        tried.append(trial.model_copy(update={"state": "complete", "score": -abs(trial.point["x"] - 7)}))
    assert sum(trial.score > -1 for trial in tried[-10:]) >= 6


def test_only_a_trial_behind_the_median_is_given_up():
    space = parsed_space({"x": [0]})
    done = [
        Trial(number=each, point={"x": 0}, state="complete", score=each, evaluations=[each, each + 10])
        for each in range(5)
    ]
    pruner = Pruner(space, done)
    assert [pruner.gives_up(each) for each in ([1], [3], [3, 11], [1, 13])] == [True, False, True, False]
    assert not Pruner(space, done[:4]).gives_up([-100])


def test_a_pruned_trial_stops_early(tmp_path, monkeypatch):
    monkeypatch.setattr(Pruner, "gives_up", lambda self, evaluations: bool(self.trials))
    tuning = bowstring.tune("q-learning", LAKE, trials=2, out=tmp_path, **SMALL)
    assert tuning.trials["state"].tolist() == ["complete", "pruned"]
    assert bowstring.load(tmp_path / "trials/0001").steps == 500


def test_an_interrupted_search_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    def interrupt(self, evaluations):
        if len(self.trials) == 2 and len(evaluations) == 2:
            raise KeyboardInterrupt
        return False

    unbroken = bowstring.tune("q-learning", LAKE, trials=4, **SMALL)
    assert unbroken.config is None
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt, match="2 of 4 trials done"):
        patch.setattr(Pruner, "gives_up", interrupt)
        bowstring.tune("q-learning", LAKE, trials=4, out=tmp_path, **SMALL)
    resumed = bowstring.tune("q-learning", LAKE, trials=4, out=tmp_path, **SMALL)
    assert resumed.trials.equals(unbroken.trials)
    with pytest.raises(UsageError, match="holds a search with steps 2000"):
        bowstring.tune("q-learning", LAKE, trials=4, out=tmp_path, **SMALL | {"steps": 4000})


def test_what_the_user_sets_is_not_searched_and_is_written_down(tmp_path):
    tuning = bowstring.tune(bowstring.QLearning(gamma=0.8), LAKE, lr=0.2, trials=1, out=tmp_path, **SMALL)
    assert not {"gamma", "lr"} & set(tuning.trials)
    settings = bowstring.train(config=tuning.config).settings
    assert (settings["gamma"], settings["lr"]["start"]) == (0.8, 0.2)
    assert tuning.verdict in bowstring.report(tmp_path).path.read_text()


def test_the_setting_decides_whether_a_range_is_whole():
    space = {
        "gamma": {"low": 0, "high": 1},
        "n_envs": {"low": 1.0, "high": 1e1},
        "bonus.beta": {"low": 1, "high": 2},
    }
    search = trials.Search(Cell(LAKE, "sarsa", "sarsa", LAKE, {"bonus": "count"}), space, trials.Effort())
    settings = search.cell_of(propose(search.space, [], seed=0)).settings
    assert 0 < settings["gamma"] < 1
    assert type(settings["n_envs"]) is int
    assert settings["bonus"]["name"] == "count"
    assert 1 < settings["bonus"]["beta"] < 2


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"gamma": {"low": 0.5, "high": 2}}, "gamma cannot be 2"),
        ({"gamma": {"low": 0, "high": 1, "log": True}}, "above 0 on a log scale"),
        ({"gama": [0.9]}, "Did you mean gamma"),
        ({"gamma": 0.9}, "give a list of choices"),
        ({"steps": [10]}, "both set and searched"),
        ({}, "nothing to search"),
    ],
)
def test_a_bad_space_is_refused_before_anything_starts(tmp_path, space, message):
    with pytest.raises(UsageError, match=message):
        bowstring.tune("q-learning", LAKE, space=space, out=tmp_path / "search", **SMALL)
    assert not (tmp_path / "search").exists()


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(UsageError, match=r"pip install .*\[tune\]"):
        bowstring.tune("q-learning", LAKE)
