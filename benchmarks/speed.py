"""Bowstring beside its peers on the same work, each in a fresh process and one at a time.

    benchmarks/peers/install.sh && python benchmarks/speed.py [--only WORD ...] [--repeats N]

Results go to `benchmarks/figures/speed.json`; `python docs/generate.py` then rewrites the page.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import tyro
from results import store

HERE = Path(__file__).parent
PEERS = Path(os.environ.get("BOWSTRING_PEERS", ".venv-peers"))
COMMANDS = {
    "compiled": [sys.executable, HERE / "peers/run_bowstring.py", "compiled"],
    "gymnasium": [sys.executable, HERE / "peers/run_bowstring.py", "gymnasium"],
    "Rejax": [PEERS / "rejax/bin/python", HERE / "peers/run_rejax.py"],
    "SB3": [PEERS / "sb3/bin/python", HERE / "peers/run_sb3.py", "stable_baselines3"],
    "SBX": [PEERS / "sb3/bin/python", HERE / "peers/run_sb3.py", "sbx"],
}
# The work, our backend, our steps, the peer, its steps, and the ratio that we aim for.
THROUGHPUT = [
    ("dqn", "compiled", 50_000, "Rejax", 6000, 8),
    ("dqn", "gymnasium", 20_000, "SB3", 2500, 6),
    ("ppo", "compiled", 512_000, "Rejax", 409_600, 1.5),
    ("ppo", "gymnasium", 153_600, "SBX", 30_720, 3),
    ("sac", "compiled", 12_000, "Rejax", 6000, 2),
    ("sac", "gymnasium", 10_000, "SBX", 2000, 4),
    ("sac-wide", "gymnasium", 1300, "SBX", 500, 1.5),
]


def run(library: str, *arguments: Any, pinned: bool = False, cache: str = "") -> dict[str, Any]:
    """The script's own result, and the whole process's seconds."""
    pin = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if pinned else []
    environment = os.environ | ({"BOWSTRING_CACHE_DIR": cache} if cache else {})
    began = time.perf_counter()
    done = subprocess.run(
        [*pin, *COMMANDS[library], *map(str, arguments)], capture_output=True, text=True, env=environment
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout.splitlines()[-1]) | {"seconds": time.perf_counter() - began}


def throughput(
    work: str, backend: str, steps: int, peer: str, peer_steps: int, target: float, repeats: int
) -> dict[str, Any]:
    """We run as installed. The peer runs pinned to one core or free, whichever a first trial finds faster."""
    trials = {pinned: run(peer, "rate", work, peer_steps, pinned=pinned)["rate"] for pinned in (True, False)}
    pinned = trials[True] > trials[False]
    ours, theirs = [run(backend, "rate", work, steps)["rate"]], [trials[pinned]]
    for _ in range(repeats - 1):
        theirs.append(run(peer, "rate", work, peer_steps, pinned=pinned)["rate"])
        ours.append(run(backend, "rate", work, steps)["rate"])
    ratio = median(mine / other for mine, other in zip(ours, theirs, strict=True))
    return {
        "ours": round(median(ours)),
        "peer": peer,
        "theirs": round(median(theirs)),
        "ratio": round(ratio, 2),
        "target": target,
    }


def time_to_solve(env: str, repeats: int) -> dict[str, Any]:
    """Whole processes. A peer whose first try takes twice the best one's time is not tried again."""

    def seconds(library: str, seed: int, cache: str = "") -> float:
        result = run(library, "solve", env, seed, cache=cache)
        return result["seconds"] if result["solved"] else float("inf")

    cold, warm = [], []
    for seed in range(repeats):
        with tempfile.TemporaryDirectory() as cache:
            cold.append(seconds("compiled", seed, cache))
            warm.append(seconds("compiled", seed, cache))
    peers = {peer: [seconds(peer, 0)] for peer in ("Rejax", "SB3", "SBX")}
    best_first = min(times[0] for times in peers.values())
    for peer, times in peers.items():
        times += [seconds(peer, seed) for seed in range(1, repeats) if times[0] < 2 * best_first]
    medians = {peer: round(median(times), 1) for peer, times in peers.items()}
    best = min(medians.values())
    return {"cold": round(median(cold), 1), "warm": round(median(warm), 1), "peers": medians} | {
        "cold_ratio": round(best / median(cold), 2),
        "warm_ratio": round(best / median(warm), 2),
    }


def main(only: tuple[str, ...] = (), repeats: int = 3) -> None:
    jobs = {f"{row[0]} {row[1]}": (throughput, *row) for row in THROUGHPUT}
    jobs |= {f"solve {env}": (time_to_solve, env) for env in ("CartPole-v1", "Acrobot-v1", "Pendulum-v1")}
    for label, (job, *arguments) in jobs.items():
        if not only or any(word in label for word in only):
            result = {"label": label, **job(*arguments, repeats)}
            print(json.dumps(result), flush=True)
            store(HERE / "figures/speed.json", list(jobs), [result])


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
