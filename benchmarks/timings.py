"""How long everything takes: what a user waits for, each agent, switch and environment, and the other jobs.

    python benchmarks/timings.py [--groups waits steps jobs]

Results go to `benchmarks/figures/timings.json`; `python docs/generate.py` then rewrites the page.
`speed.py` has the comparison with peers, and `fleet_planning.py` the bridge commands.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import tyro
from results import store

import bowstring
from bowstring.agents.catalogue import AGENTS

FIGURES = Path(__file__).resolve().parent / "figures/timings.json"
COMMAND = [sys.executable, "-m", "bowstring"]
Rows = Iterator[tuple[str, dict[str, Any]]]


def seconds(job: Callable[[], Any], repeats: int = 1) -> float:
    return median(timeit.repeat(job, number=1, repeat=repeats))


def command(line: str) -> dict[str, Any]:
    return json.loads(
        subprocess.run([*COMMAND, *line.split(), "--json"], capture_output=True, check=True).stdout
    )


def until_first_step(line: str, cache: str) -> float:
    """The first line of progress follows the first block of steps."""
    began, environment = time.perf_counter(), os.environ | {"BOWSTRING_CACHE_DIR": cache}
    with subprocess.Popen([*COMMAND, *line.split()], stderr=subprocess.PIPE, env=environment) as process:
        process.stderr.readline()
        process.kill()
        return time.perf_counter() - began


def peak_megabytes(line: str) -> float:
    """Measured by a small go-between, since a child's peak starts from its parent's size."""
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True, check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    return float(subprocess.check_output([sys.executable, "-c", script, *COMMAND, *line.split()]))


def step_microseconds(agent: str, env: str, for_seconds: float = 0.7, **settings: Any) -> float:
    """The median over rows of the log, once updates have begun."""
    marks: list[tuple[float, int]] = []

    def goes_on(run: Any) -> bool:
        marks.extend([(time.perf_counter(), run.steps)] if run.updates else [])
        return len(marks) < 4 or marks[-1][0] - marks[0][0] < for_seconds

    settings = {"preset": False, "log_every": 500, **settings}
    bowstring.train(agent, env, steps=10**8, callback=goes_on, progress=False, **settings)
    elapsed, steps = np.diff(marks, axis=0).T
    return float(np.median(elapsed / steps) * 1e6)


def waits() -> Rows:
    def row(measured: str, goal: str) -> dict[str, str]:
        return {"Measured": measured, "Goal": goal}

    for line in ("--help", "list", "explain rainbow"):
        yield f"`bowstring {line}`", row(f"{seconds(partial(command, line), 5):.2f} s", "0.5 s")
    for line in (
        "dqn CartPole-v1",
        "ppo Acrobot-v1",
        "sac Pendulum-v1",
        "rainbow BridgeFleet-v0",
        "dqn LunarLander-v3",
    ):
        with tempfile.TemporaryDirectory() as cache:
            cold, *warm = (until_first_step(f"train {line}", cache) for _ in range(4))
        yield (
            f"First step of `train {line}`, cold / warm",
            row(f"{cold:.1f} / {median(warm):.1f} s", "10 / 3 s"),
        )
    with tempfile.TemporaryDirectory() as cache:
        main_job = partial(
            subprocess.run, [*COMMAND, "train", "rainbow", "BridgeFleet-v0"], capture_output=True
        )
        cold, warm = (
            seconds(partial(main_job, env=os.environ | {"BOWSTRING_CACHE_DIR": cache}, check=True))
            for _ in range(2)
        )
    yield "All of `train rainbow BridgeFleet-v0`, cold / warm", row(f"{cold:.1f} / {warm:.1f} s", "30 s")

    for agent, env in (("dqn", "CartPole-v1"), ("sac", "Pendulum-v1")):
        policy = bowstring.train(agent, env, steps=1, progress=False).policy
        act = partial(policy.act, policy.observation_space.sample())
        yield f"`policy.act`, {agent}", row(f"{seconds(act, 2001) * 1e6:.0f} µs", "50 µs")
    for label, switches in (("uniform", {}), ("prioritised", {"prioritized": True})):
        # Playing at random until the buffer is full makes the draws range over all of it.
        small, large = (
            step_microseconds("dqn", "CartPole-v1", buffer_size=size, learning_starts=size, **switches)
            for size in (10**4, 10**6)
        )
        yield f"Step with a full replay of 1e6 against 1e4, {label}", row(f"{large / small:.2f}x", "1.3x")
    short, long = (peak_megabytes(f"train dqn CartPole-v1 --steps {steps}") for steps in (20_000, 200_000))
    yield "Peak memory at 20,000 / 200,000 steps", row(f"{short:.0f} / {long:.0f} MB", "600 MB, flat")

    one = seconds(
        partial(
            command, "compare --agents dqn --envs CartPole-v1 --steps 5e4 --seeds 10 --processes 1 --out one"
        )
    )
    two = seconds(
        partial(command, "compare --agents dqn --envs CartPole-v1 --steps 5e4 --seeds 10 --out two")
    )
    yield "Ten seeds of DQN on two cores against one", row(f"{one / two:.2f}x ({two:.0f} s)", "1.8x")


def steps() -> Rows:
    def row(agent: str, env: str, **settings: Any) -> dict[str, str]:
        return {"µs a step": f"{step_microseconds(agent, env, **settings):,.1f}"}

    for agent in AGENTS:
        env = "Pendulum-v1" if agent in ("ddpg", "td3", "sac") else "CartPole-v1"
        yield (
            f"`{agent}` on {env}",
            row(agent, env, log_every=500 if "batch_size" in AGENTS[agent].load().model_fields else 20_000),
        )
    switches = [{name: True} for name in ("noisy", "prioritized", "predict_next")]
    switches += [{"n_step": 3}, {"frame_stack": 4}, {"backend": "gymnasium"}]
    switches += [{"bonus": bonus} for bonus in ("count", "learned-count", "surprisal", "rnd")]
    larger = [{"hidden": (640, 640)}, {"hidden": (640, 640), "precision": "bfloat16"}, {"batch_size": 640}]
    for settings in switches + larger:
        label = ", ".join(f"{name}={value}" for name, value in settings.items())
        yield f"`dqn` on CartPole-v1, {label}", row("dqn", "CartPole-v1", **settings)
    for env in (
        "Acrobot-v1",
        "MountainCar-v0",
        "Taxi-v4",
        "Banana-v0",
        "DeepSea-v0",
        "LunarLander-v3",
        "BridgeFleet-v0",
    ):
        yield f"`dqn` on {env}", row("dqn", env)
    fleet = {"n_urban": 2000, "n_rural": 8000}
    yield (
        "`dqn` on BridgeFleet-v0, 10,000 bridges",
        row("dqn", "BridgeFleet-v0", env_kwargs=fleet, log_every=30, learning_starts=30),
    )
    yield "`ppo` on CartPole-v1, n_envs=80", row("ppo", "CartPole-v1", n_envs=80)
    yield "`ppo` on Hopper-v5", row("ppo", "Hopper-v5")


def jobs() -> Rows:
    def row(line: str, call: Callable[[], Any]) -> dict[str, str]:
        return {
            "Command": f"{seconds(partial(command, line)):.1f} s",
            "Python, warm": f"{min(seconds(call), seconds(call)):.2f} s",
        }

    bowstring.train("c51", "CartPole-v1", out="small", progress=False)
    bowstring.train(
        "dqn", "CartPole-v1", steps=10**6, buffer_size=10**6, train_every=100, out="long", progress=False
    )
    for episodes in (100, 1000):
        yield (
            f"Evaluate {episodes:,} CartPole episodes",
            row(
                f"evaluate small --episodes {episodes}", partial(bowstring.evaluate, "small", None, episodes)
            ),
        )
    for name, size in (("small", "25,000"), ("long", "1,000,000")):
        totals = iter(range(bowstring.load(name).steps + 200, 10**7, 100))
        more = f"resume {name} --steps {bowstring.load(name).steps + 100}"
        yield (
            f"Resume and save a run of {size} steps",
            row(
                more,
                lambda name=name, totals=totals: bowstring.resume(name, steps=next(totals), progress=False),
            ),
        )
        yield f"Report a run of {size} steps", row(f"report {name}", partial(bowstring.report, name))
    yield "Export to ONNX", row("export small --onnx a.onnx", partial(bowstring.export, "small", "b.onnx"))
    yield "Watch as a GIF", row("watch small --gif a.gif", partial(bowstring.watch, "small", gif="b.gif"))
    for seeds in (10, 100):
        line = f"compare --agents q-learning --envs Taxi-v4 --steps 50000 --seeds {seeds} --out study{seeds}"
        yield (
            f"Compare {seeds} seeds of Q-learning",
            row(
                line,
                partial(
                    bowstring.compare, "q-learning", "Taxi-v4", steps=50_000, seeds=seeds, progress=False
                ),
            ),
        )


def main(groups: tuple[str, ...] = ("waits", "steps", "jobs")) -> None:
    folder = tempfile.mkdtemp()
    os.chdir(folder)
    for group in groups:
        rows = []
        for label, values in {"waits": waits, "steps": steps, "jobs": jobs}[group]():
            print(f"{label:<70}{'   '.join(values.values())}", flush=True)
            rows.append({"group": group, "label": label, "values": values})
        others = (
            [row for row in json.loads(FIGURES.read_text()) if row["group"] != group]
            if FIGURES.exists()
            else []
        )
        store(FIGURES, [row["label"] for row in others + rows], rows)
    shutil.rmtree(folder)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
