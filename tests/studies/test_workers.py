"""Studies in real processes, started as a user starts them."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from safetensors.numpy import load_file

import bowstring

# A test run in the background has Ctrl-C switched off, and its children would inherit that.
COMMAND = """
import runpy, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
runpy.run_module("bowstring", run_name="__main__")
"""
SCRIPT = """
import os, pathlib
import gymnasium as gym, psutil
import bowstring

class Mine(bowstring.QLearning):
    pass

def die(reward):
    os._exit(1)

def watched(**kwargs):
    print("An environment that prints")
    pathlib.Path(f"cores-{os.getpid()}").write_text(str(len(psutil.Process().cpu_affinity())))
    return gym.make("FrozenLake-v1")

gym.register("Watched-v0", watched)
envs = [lambda: gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), die), "Watched-v0"]
cores = psutil.Process().cpu_affinity()
bowstring.compare(Mine(lr=0.5), envs, steps=100, seeds=1, score_episodes=2, processes=1, out="study")
assert psutil.Process().cpu_affinity() == cores
pathlib.Path(f"cores-{os.getpid()}").unlink()
"""


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS cannot pin a process")
def test_a_script_without_a_guard_outlives_a_dying_worker(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    results = bowstring.load_study(tmp_path / "study").results
    assert results["status"].tolist() == ["failed", "finished"]
    assert "worker died twice" in results["error"][0]
    assert [file.read_text() for file in tmp_path.glob("cores-*")] == ["1"]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["killed", "ctrl-c"])
def test_a_stopped_study_carries_on_to_the_runs_that_train_gives(tmp_path, how):
    settings = {"steps": 200_000, "seeds": [2, 3], "out": tmp_path / "study"}
    words = "compare --agents q-learning --envs FrozenLake-v1 --steps 200000 --seeds 2 3 --processes 1 --json"
    command = subprocess.Popen(
        [sys.executable, "-c", COMMAND, *words.split(), "--out", settings["out"]],
        stdout=subprocess.PIPE,
    )
    runs = tmp_path / "study/runs/FrozenLake-v1/q-learning"
    while not (runs / "seed-3/run.json").exists():
        assert command.poll() is None
        time.sleep(0.005)
    children = psutil.Process(command.pid).children()
    command.send_signal(how)
    printed = command.communicate(timeout=60)[0]
    for _ in range(600):
        if not any(map(is_alive, children)):
            break
        time.sleep(0.1)
    assert children
    assert not any(map(is_alive, children))
    if how == signal.SIGINT:
        assert command.returncode == 130
        assert (
            json.loads(printed)["error"]
            == "Stopped with 1 of 2 runs done. Run the same command again to carry on."
        )

    assert bowstring.load_study(settings["out"]).results["status"].tolist() == ["finished", "missing"]
    written = (runs / "seed-2/checkpoint.safetensors").stat().st_mtime_ns
    bowstring.compare("q-learning", "FrozenLake-v1", processes=0, **settings)
    assert (runs / "seed-2/checkpoint.safetensors").stat().st_mtime_ns == written
    for seed in settings["seeds"]:
        bowstring.train("q-learning", "FrozenLake-v1", steps=200_000, seed=seed, out=tmp_path / f"{seed}")
        alone, within = (
            {
                name: array
                for name, array in load_file(run / "checkpoint.safetensors").items()
                if "seconds" not in name
            }
            for run in (tmp_path / f"{seed}", runs / f"seed-{seed}")
        )
        np.testing.assert_equal(within, alone)
