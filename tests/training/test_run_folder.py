import json
import os
import pickle
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from probes import Recorder, Scripted, assert_same

import bowstring
from bowstring.core.files import locked
from bowstring.training import tensors
from bowstring.training.folder import RunFolder

SAVED = Path(__file__).parents[1] / "saved_runs"
QUICK = {"agent": "q-learning", "env": "FrozenLake-v1", "preset": False, "progress": False}


def checkpoint(folder):
    return {
        name: array
        for name, array in RunFolder(folder).read_checkpoint(True).items()
        if "seconds" not in name
    }


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.name != ".lock"}


def command(*words):
    return subprocess.Popen(
        [sys.executable, "-m", "bowstring", *map(str, words)], stderr=subprocess.PIPE, text=True
    )


@pytest.fixture
def stopped(tmp_path):
    bowstring.train(**QUICK, steps=2000, out=tmp_path / "run", callback=lambda run: run.steps < 1000)
    return tmp_path / "run"


@pytest.mark.parametrize(
    "settings",
    [
        {
            "agent": "rainbow",
            "steps": 900,
            "learning_starts": 50,
            "bonus": "count",
            "n_atoms": 5,
            "frame_stack": 2,
        },
        {"agent": "ppo", "steps": 1600, "rollout_steps": 8, "n_envs": 2, "bonus": "rnd"},
    ],
)
def test_a_stopped_run_resumes_bit_for_bit(tmp_path, settings):
    settings = {"env": "CartPole-v1", "hidden": (8,), "preset": False, **settings}
    whole = bowstring.train(**settings, out=tmp_path / "whole")
    part = bowstring.train(
        **settings,
        out=tmp_path / "parts",
        eval_every=300,
        eval_episodes=1,
        callback=lambda run: run.steps < 444,
    )
    assert not part.finished
    resumed = bowstring.resume(tmp_path / "parts")
    assert (resumed.resumed_from_step, resumed.finished) == (part.steps, True)
    assert len(resumed.evaluations) == whole.steps // 300
    assert_same(
        *(
            {k: v for k, v in checkpoint(tmp_path / name).items() if "evaluations" not in k}
            for name in ("whole", "parts")
        )
    )


def test_kills_and_ctrl_c_lose_nothing(tmp_path):
    settings = {"agent": "dqn", "env": "CartPole-v1", "hidden": (4,), "steps": 120_000, "preset": False}
    whole = bowstring.train(**settings, out=tmp_path / "whole")
    folder, chance = tmp_path / "killed", random.Random(0)
    bowstring.train(**settings, out=folder, callback=lambda run: False)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # children of a background job would ignore it
    for number in (signal.SIGINT, signal.SIGKILL):
        process = command("resume", folder)
        process.stderr.readline()  # the first line of progress
        time.sleep(0.2 * chance.random())
        process.send_signal(number)
        message = process.communicate()[1]
        if number == signal.SIGINT:
            assert process.returncode == 130
            assert (
                f"step {bowstring.load(folder).steps:,}. Saved. Carry on with: bowstring resume {folder}"
                in message
            )
    with (folder / "log.csv").open("a") as log:
        log.write("999,half a row")
    bowstring.resume(folder, progress=False)
    assert_same(checkpoint(folder), checkpoint(tmp_path / "whole"))
    assert pd.read_csv(folder / "log.csv")["step"].tolist() == whole.log["step"].tolist()
    assert (folder / "episodes.csv").read_bytes() == (tmp_path / "whole" / "episodes.csv").read_bytes()


def test_a_gymnasium_run_restarts_its_episode_and_keeps_the_rest(tmp_path):
    bowstring.train(Recorder(), lambda: Scripted(4), steps=6, out=tmp_path)
    with pytest.raises(bowstring.UsageError, match="own environment"):
        bowstring.resume(tmp_path, steps=12, agent=Recorder)
    with pytest.raises(bowstring.UsageError, match="own agent"):
        bowstring.resume(tmp_path, steps=12, env=lambda: Scripted(4))
    with pytest.raises(bowstring.UsageError, match="other spaces"):
        bowstring.resume(tmp_path, steps=12, env="CartPole-v1", agent=Recorder)
    run = bowstring.resume(tmp_path, steps=12, env=lambda: Scripted(4), agent=Recorder)
    assert run.policy.weights.policy.blocks.observation.values.ravel().tolist() == [0, 1, 2, 3, 0, 1] * 2
    assert run.episodes.to_numpy().tolist() == [[4, 4, 4], [10, 4, 4]]


def test_settings_survive_rounds_of_saving_and_loading(stopped):
    first = bowstring.load(stopped).settings
    for steps in range(3000, 8000, 1000):
        assert bowstring.resume(stopped, steps=steps).steps == steps
        assert bowstring.load(stopped).settings == first | {"steps": steps}
    before = contents(stopped)
    assert bowstring.resume(stopped).resumed_from_step == 7000
    assert contents(stopped) == before


def test_snapshots_stand_on_their_own(tmp_path):
    run = bowstring.train(**QUICK, steps=2000, snapshot_every=1000, out=tmp_path)
    first, last = sorted((tmp_path / "snapshots").iterdir())
    assert (first.name, last.name) == ("policy-0000001000.safetensors", "policy-0000002000.safetensors")
    for policy in (bowstring.load_policy(last), pickle.loads(pickle.dumps(run.policy))):
        assert_same(policy.weights, run.policy.weights)


def test_nothing_is_written_without_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bowstring.train(**QUICK, steps=100)
    assert list(tmp_path.iterdir()) == []


def test_a_used_or_busy_folder_is_left_alone(stopped):
    before = contents(stopped)
    with pytest.raises(bowstring.UsageError, match="already holds a run"):
        bowstring.train(**QUICK, out=stopped)
    with pytest.raises(bowstring.UsageError, match="not an empty folder"):
        bowstring.train(**QUICK, out=stopped.parent)
    with locked(stopped), pytest.raises(bowstring.UsageError, match="Another process"):
        bowstring.resume(stopped)
    assert contents(stopped) == before


@pytest.mark.parametrize("number", [28, 13], ids=["full disk", "read-only"])
def test_a_failed_save_keeps_the_last_checkpoint(stopped, monkeypatch, number):
    def fail(arrays, path, metadata):
        path.write_bytes(b"half")
        raise OSError(number, os.strerror(number))

    before = contents(stopped)
    monkeypatch.setattr(tensors, "save_file", fail)
    with pytest.raises(bowstring.UsageError, match=f"{os.strerror(number)}.*intact"):
        bowstring.resume(stopped)
    assert contents(stopped) == before


def test_a_truncated_checkpoint_is_named_and_left(stopped):
    file = stopped / "checkpoint.safetensors"
    file.write_bytes(file.read_bytes()[:-100])
    before = contents(stopped)
    for call in (bowstring.load, bowstring.resume):
        with pytest.raises(bowstring.UsageError, match=r"checkpoint\.safetensors is truncated"):
            call(stopped)
    assert contents(stopped) == before


def edit(folder, **changes):
    file = folder / "run.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_a_newer_format_is_refused(stopped):
    edit(stopped, format=2, something_new=1)
    with pytest.raises(bowstring.UsageError, match=r"format 2.*Upgrade"):
        bowstring.load(stopped)


@pytest.mark.parametrize("change", [{"env": "planted:Env-v0"}, {"agent": "planted:Agent"}])
def test_loading_imports_nothing(stopped, monkeypatch, change):
    (stopped / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(stopped)
    edit(stopped, **change)
    assert bowstring.load(stopped).steps == 1000
    for call in (bowstring.evaluate, bowstring.resume):
        with pytest.raises(bowstring.UsageError):
            call(stopped)


@pytest.mark.parametrize("name", ["sarsa", "rainbow", "ppo", "reinforce", "sac"])
def test_runs_saved_in_format_1_act_as_they_did_and_train_on(tmp_path, name):
    expected = json.loads((SAVED / "expected.json").read_text())[name]
    folder = shutil.copytree(SAVED / name, tmp_path / name)
    run = bowstring.load(folder)
    for observation, action, value in expected:
        np.testing.assert_allclose(run.policy.act(observation), action, atol=1e-4)
        assert run.policy.value(observation) == pytest.approx(value, rel=1e-3, abs=1e-4)
    assert bowstring.resume(folder, steps=2 * run.steps).steps == 2 * run.steps


def test_saved_arguments_follow_the_environment_however_it_is_named(tmp_path):
    gym.register("Paying-v0", Scripted)
    bowstring.train(Recorder(), "Paying-v0", steps=4, env_kwargs={"length": np.int64(4)}, out=tmp_path / "a")
    assert bowstring.evaluate(tmp_path / "a", "probes:Paying-v0", 1, agent=Recorder).mean == 4
    with pytest.raises(bowstring.UsageError, match="cannot go on with"):
        bowstring.resume(tmp_path / "a", steps=8, env="CartPole-v1", agent=Recorder)
    bowstring.train(Recorder(), "Paying-v0", steps=4, env_kwargs={"rewards": np.ones(2)}, out=tmp_path / "b")
    with pytest.raises(bowstring.UsageError, match="could not be saved"):
        bowstring.resume(tmp_path / "b", steps=8, env="Paying-v0", agent=Recorder)


def test_an_own_bonus_is_not_dropped_on_resuming(tmp_path):
    class Own(bowstring.CountBonus):
        pass

    bowstring.train(**QUICK, steps=10, bonus=Own(), out=tmp_path)
    with pytest.raises(bowstring.UsageError, match="own bonus"):
        bowstring.resume(tmp_path, steps=20, agent=bowstring.QLearning())


def test_resuming_never_destroys_a_budget_or_a_policy(stopped):
    with pytest.raises(bowstring.UsageError, match="already at 1,000"):
        bowstring.resume(stopped, steps=400)
    assert bowstring.resume(bowstring.load(stopped)).steps == 2000
    (stopped / "checkpoint.safetensors").unlink()
    with pytest.raises(bowstring.UsageError, match="lost its checkpoint"):
        bowstring.resume(stopped)
    assert bowstring.evaluate(stopped, episodes=2).episodes == 2
