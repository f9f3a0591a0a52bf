"""Studies run in this process, which is quick. `test_workers` and `test_cluster` send the same jobs away."""

import errno
import json
import os
import tempfile
import threading

import gymnasium as gym
import numpy as np
import pytest
from safetensors.numpy import load_file

import bowstring
from bowstring import UsageError
from bowstring.api.runs import RunNote
from bowstring.cli.main import main
from bowstring.core.files import locked
from bowstring.envs.tables import exact_return
from bowstring.studies import jobs
from bowstring.studies.dispatch import ProgramQueue

LAKE = "FrozenLake-v1"


def compare(agents="q-learning", envs=LAKE, **arguments):
    return bowstring.compare(agents, envs, **{"steps": 3000, "seeds": 2, "processes": 0} | arguments)


def checkpoints(folder):
    return {file: file.stat().st_mtime_ns for file in folder.rglob("checkpoint.safetensors")}


def test_a_row_describes_an_ordinary_run(tmp_path):
    (row,) = compare(seeds=[3], out=tmp_path).results.itertuples()
    run = bowstring.load(row.folder)
    assert (run.settings["seed"], row.steps, row.exact) == (3, 3000, True)
    assert row.score == exact_return(gym.make(LAKE), run.policy.act, 100)
    assert row.recent_return == run.episodes["return"].tail(20).mean()


def test_without_out_nothing_is_left_on_disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    study = compare()
    assert not list(tmp_path.iterdir())
    assert study.folder is None
    assert study.curves.groupby("seed")["step"].max().tolist() == [3000, 3000]


def test_a_study_grows_without_redoing_anything(tmp_path):
    compare(out=tmp_path, grid={"gamma": [0.9]})
    before = checkpoints(tmp_path)
    grown = compare(out=tmp_path, grid={"gamma": [0.9, 0.95]}, seeds=3)
    assert grown.summary["seeds"].tolist() == [3, 3]
    assert before.items() < checkpoints(tmp_path).items()
    assert len(compare(out=tmp_path, grid={"gamma": [0.9]}, seeds=1).results) == 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"steps": 4000}, "with steps 3000, and this asks for 4000"),
        ({"gamma": 0.5}, "gamma 0.99"),
        ({"score_episodes": 7}, "score_episodes 100"),
        ({"agents": "sarsa"}, "holds another study"),
        ({"envs": {LAKE: "FrozenLake8x8-v1"}}, "with env FrozenLake-v1"),
    ],
)
def test_other_settings_in_the_same_folder_are_refused(tmp_path, change, message):
    compare(out=tmp_path, seeds=1)
    before = (tmp_path / "study.json").read_text()
    with pytest.raises(UsageError, match=message):
        compare(out=tmp_path, **change)
    assert (tmp_path / "study.json").read_text() == before


def test_nothing_starts_unless_everything_can(tmp_path):
    with pytest.raises(UsageError, match="sac on FrozenLake-v1"):
        compare(["q-learning", "sac"], out=tmp_path / "study")
    lock = threading.Lock()
    with pytest.raises(UsageError, match="cannot be sent to a worker"):
        compare(envs=lambda: lock and gym.make(LAKE), processes=1, out=tmp_path / "study")
    assert not (tmp_path / "study").exists()


def test_a_folder_in_use_is_left_alone(tmp_path):
    with locked(tmp_path), pytest.raises(UsageError, match="Another process"):
        compare(out=tmp_path)
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(UsageError, match="in use for something else"):
        compare(out=tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"


@pytest.mark.parametrize("fault", [errno.ENOSPC, errno.EROFS])
def test_a_disk_that_takes_no_more_damages_nothing(tmp_path, monkeypatch, fault):
    def refuse(descriptor):
        raise OSError(fault, os.strerror(fault))

    scores = compare(out=tmp_path).results["score"].tolist()
    with monkeypatch.context() as disk, pytest.raises(UsageError, match=os.strerror(fault)):
        disk.setattr(os, "fsync", refuse)
        compare(out=tmp_path, seeds=3)
    assert compare(out=tmp_path, seeds=3).results["score"].tolist()[:2] == scores


def test_a_failed_run_spares_the_rest_and_is_tried_again(tmp_path, capsys):
    broken = [True]

    def fragile_reward(reward):
        if broken:
            raise ZeroDivisionError("in my reward")
        return reward

    envs = {"fragile": lambda: gym.wrappers.TransformReward(gym.make(LAKE), fragile_reward), LAKE: LAKE}
    with pytest.warns(RunNote, match="2 of 4 runs failed"):
        study = compare(envs=envs, steps=200, out=tmp_path)
    assert study.results["status"].tolist() == ["failed", "failed", "finished", "finished"]
    assert set(study.failures["error"]) == {"ZeroDivisionError: in my reward"}
    assert capsys.readouterr().err.count("in fragile_reward") == 1
    broken.clear()
    (row, *_) = compare(envs=envs, steps=200, out=tmp_path).results.itertuples()
    assert not row.exact
    assert row.score == bowstring.evaluate(row.folder, envs["fragile"], seed=0).mean


def test_a_score_that_is_cut_off_says_so(tmp_path):
    """Untrained, this policy steps off the cliff for ever, at -100 a time."""
    envs = {"exact": "CliffWalking-v1", "sampled": lambda: gym.make("CliffWalking-v1"), LAKE: LAKE}
    with pytest.warns(RunNote, match="1 of 1 runs of q-learning on (exact|sampled): .* 10,000 steps"):
        study = compare(envs=envs, steps=1, seeds=1, score_episodes=1, out=tmp_path)
    assert study.results["score"].tolist()[:2] == [-100 * 10_000] * 2
    assert study.results["note"].notna().tolist() == [True, True, False]


def test_vectorised_seeds_are_the_same_runs(tmp_path, monkeypatch):
    alone, launches, launch = compare(out=tmp_path / "alone"), [], jobs.launch

    def counting_launch(recipes, *arguments, **options):
        launches.append(len(recipes))
        return launch(recipes, *arguments, **options)

    monkeypatch.setattr(jobs, "launch", counting_launch)
    together = compare(out=tmp_path / "together", vectorize=True)
    assert launches == [2]
    for folders in zip(alone.results["folder"], together.results["folder"], strict=True):
        one, other = (load_file(f"{folder}/policy.safetensors") for folder in folders)
        np.testing.assert_allclose(one["policy/policy/q"], other["policy/policy/q"], atol=1e-6)
        assert one["policy/policy/q"].any()
    with pytest.raises(UsageError, match="needs compiled environments"):
        compare(vectorize=True, backend="gymnasium")


def test_one_bad_seed_does_not_fail_those_vectorised_with_it(tmp_path):
    run = tmp_path / "runs" / LAKE / "q-learning" / "seed-0"
    compare(out=tmp_path, seeds=1)
    (run / "outcome.json").unlink()
    (run / "checkpoint.safetensors").write_bytes(b"cut short")
    with pytest.warns(RunNote, match="truncated"):
        assert compare(out=tmp_path, vectorize=True).results["status"].tolist() == ["failed", "finished"]


def test_workers_keep_to_their_own_programs_until_the_end():
    queue = ProgramQueue((job[0], job) for job in ["a1", "a2", "b1", "b2", "c1", "c2", "c3"])
    assert [queue.take(worker) for worker in "XYXXYXYY"] == ["a1", "b1", "a2", "c1", "b2", "c2", "c3", None]


def test_the_command_finds_its_folder_again(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    words = f"compare --agents q-learning --envs {LAKE} --steps 3e3 --grid.gamma 0.99 0 --processes 0"
    assert main([*words.split(), "--seeds", "2"]) == 0
    assert "No verdict" in capsys.readouterr().out
    assert main([*words.split(), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert len(list((tmp_path / "runs").iterdir())) == 1
    assert [(row["variant"], row["seeds"]) for row in printed["summary"]] == [
        ("q-learning gamma=0.99", 5),
        ("q-learning gamma=0", 5),
    ]
