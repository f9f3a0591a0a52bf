"""One measurement of Bowstring: `BACKEND rate WORK STEPS` or `BACKEND solve ENV SEED`. See `speed.py`."""

import json
import sys
from typing import Any

from solving import CHECK_EPISODES, TASKS

import bowstring

# The peers' networks have no layer normalisation. Logging, normalising and checks for NaN stay on.
REPLAY = {"buffer_size": 50_000, "layer_norm": False}
WORK: dict[str, tuple[str, str, dict[str, Any]]] = {
    "dqn": ("dqn", "CartPole-v1", {**REPLAY, "batch_size": 64}),
    "ppo": ("ppo", "CartPole-v1", {"n_envs": 8, "rollout_steps": 128, "epochs": 4, "batch_size": 256}),
    "sac": ("sac", "Pendulum-v1", {**REPLAY, "batch_size": 100}),
    "sac-wide": ("sac", "Pendulum-v1", {**REPLAY, "batch_size": 256, "hidden": (256, 256)}),
}
SOLVERS = {"CartPole-v1": "ppo", "Acrobot-v1": "ppo", "Pendulum-v1": "sac"}


def warm_rate(run: bowstring.Run) -> float:
    """Steps a second from the first row of the log that follows an update."""
    log = run.log[run.log["updates"] > 0]
    return (log["step"].iloc[-1] - log["step"].iloc[0]) / (log["seconds"].iloc[-1] - log["seconds"].iloc[0])


def rate(backend: str, work: str, steps: int) -> dict[str, Any]:
    agent, env, settings = WORK[work]
    run = bowstring.train(agent, env, steps=steps, backend=backend, preset=False, progress=False, **settings)
    return {"rate": warm_rate(run)}


def solve(backend: str, env: str, seed: int) -> dict[str, Any]:
    task = TASKS[env]

    def goes_on(run: Any) -> bool:
        return bowstring.evaluate(run.policy, env, CHECK_EPISODES, seed=run.steps).mean < task.threshold

    settings = {"steps": task.most_steps, "log_every": task.check_every, "backend": backend, "seed": seed}
    return {
        "solved": not bowstring.train(
            SOLVERS[env], env, callback=goes_on, progress=False, **settings
        ).finished
    }


if __name__ == "__main__":
    backend, kind, subject, number = sys.argv[1:]
    print(json.dumps({"rate": rate, "solve": solve}[kind](backend, subject, int(number))))
