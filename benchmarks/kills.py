"""Kill `train`, `compare` and `tune` at random moments, and check that each ends as an unbroken one does.

python benchmarks/kills.py [--kills 50]
"""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tyro

from bowstring.training.folder import CHECKPOINT, RunFolder

LINES = {
    "train": "train dqn CartPole-v1 --steps 300000 --hidden 16",
    "compare": "compare --agents dqn --envs CartPole-v1 --seeds 6 --steps 100000 --hidden 16",
    "tune": "tune q-learning Taxi-v4 --steps 200000 --trials 12",
}


def start(name: str, out: Path) -> subprocess.Popen:
    words = ["resume", out] if (out / "run.json").exists() else [*LINES[name].split(), "--out", out]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-m", "bowstring", *words, "--json"], **pipes)


def outcome(name: str, out: Path) -> object:
    """Run to the end. Gives every saved array but the timings or, for a search, the settings that won."""
    process = start(name, out)
    printed, errors = process.communicate()
    if process.returncode:
        raise RuntimeError(errors.decode())
    if name == "tune":
        return json.loads(printed)["best"]
    saved = {
        file.relative_to(out): RunFolder(file.parent).read_checkpoint(True) for file in out.rglob(CHECKPOINT)
    }
    return {
        (run, key): array.tobytes()
        for run in saved
        for key, array in saved[run].items()
        if "seconds" not in key
    }


def progress(out: Path) -> int:
    """Steps in all checkpoints, each of which must load."""
    return sum(int(RunFolder(file.parent).read_checkpoint(False)["steps"]) for file in out.rglob(CHECKPOINT))


def main(kills: int = 50, seed: int = 0) -> None:
    chance, folder = random.Random(seed), Path(tempfile.mkdtemp())
    for index, name in enumerate(LINES):
        began = time.perf_counter()
        expected = outcome(name, folder / f"{name}-whole")
        longest = min(6, time.perf_counter() - began)
        share = len(range(index, kills, len(LINES)))
        out, left, rounds = folder / name, share, 0
        while left:
            before, process = progress(out), start(name, out)
            try:
                process.wait(chance.uniform(0.5, longest))
            except subprocess.TimeoutExpired:
                process.kill()
                left -= 1
            process.communicate()  # the pipes close once its workers have gone too
            assert name == "tune" or progress(out) >= before, "a checkpoint went backwards"
            if process.returncode >= 0 or not left:
                assert outcome(name, out) == expected, f"{name} differs after kills"
                shutil.rmtree(out)
                rounds += 1
        print(
            f"{name}: {share} kills over {rounds} jobs, each identical to an unbroken one",
            flush=True,
        )
    shutil.rmtree(folder)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
