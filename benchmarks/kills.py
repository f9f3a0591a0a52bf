"""Kill `train`, `compare` and `tune` at random moments, and check that each ends as an unbroken one does.

python benchmarks/kills.py [--kills 50] [--commands train compare tune]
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
    # With more processes, proposals depend on which trial ends first, so no two searches need agree.
    "tune": "tune q-learning Taxi-v4 --steps 200000 --trials 12 --processes 1",
}


def start(name: str, out: Path) -> subprocess.Popen:
    words = ["resume", out] if (out / "run.json").exists() else [*LINES[name].split(), "--out", out]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-m", "bowstring", *words, "--json"], **pipes)


def outcome(name: str, out: Path) -> object:
    """Run to the end. Gives a search's trials and winner, and each finished run's arrays but the timings."""
    process = start(name, out)
    printed, errors = process.communicate()
    if process.returncode:
        raise RuntimeError(errors.decode())
    arrays = {
        (run, key): array.tobytes()
        for run, saved in checkpoints(out, with_state=True).items()
        for key, array in saved.items()
        if saved["finished"] and "seconds" not in key
    }
    return arrays, [json.loads(printed).get(key) for key in ("trials", "best")]


def checkpoints(out: Path, with_state: bool) -> dict[Path, dict]:
    """Each must load."""
    runs = (file.parent for file in out.rglob(CHECKPOINT))
    return {run.relative_to(out): RunFolder(run).read_checkpoint(with_state) for run in runs}


def progress(out: Path) -> dict[Path, int]:
    return {run: int(saved["steps"]) for run, saved in checkpoints(out, with_state=False).items()}


def main(kills: int = 50, commands: tuple[str, ...] = tuple(LINES), seed: int = 0) -> None:
    chance, folder = random.Random(seed), Path(tempfile.mkdtemp())
    for index, name in enumerate(commands):
        began = time.perf_counter()
        expected = outcome(name, folder / f"{name}-whole")
        latest = 0.6 * (time.perf_counter() - began)
        share = len(range(index, kills, len(commands)))
        out, left, rounds, under_way = folder / name, share, 0, 0
        while left:
            before, process = progress(out), start(name, out)
            try:
                process.wait(chance.uniform(0.5, latest))
            except subprocess.TimeoutExpired:
                process.kill()
            errors = process.communicate()[1]  # the pipes close once its workers have gone too
            assert process.returncode <= 0, errors.decode()
            after = progress(out)
            assert all(after[run] >= steps for run, steps in before.items()), "a checkpoint went backwards"
            if process.returncode:
                left, under_way = left - 1, under_way + (after != before)
            if not (process.returncode and left):
                assert outcome(name, out) == expected, f"{name} differs after kills, in {folder}"
                shutil.rmtree(out)
                rounds += 1
        print(
            f"{name}: {share} kills ({under_way} after new work was saved) over {rounds} jobs, "
            "each identical to an unbroken one",
            flush=True,
        )
    shutil.rmtree(folder)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
