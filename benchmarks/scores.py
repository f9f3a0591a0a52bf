"""Every score that the manual quotes, on seeds that no preset was tuned on.

    python benchmarks/scores.py [--only WORD ...] [--seeds N]

A row is rerun if its label contains any WORD. Results go to the package's `scores.json` and to
`benchmarks/figures/exploration.json`; `python docs/generate.py` then rewrites the pages.
Needs the extras box2d and mujoco, and `pip install minatar`.
"""

import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import tyro
from results import store

import bowstring
from bowstring.studies.appraisal import exact_value
from bowstring.training.sources import Source

ROOT = Path(__file__).parents[1]
SCORES = ROOT / "src/bowstring/agents/scores.json"
EXPLORATION = ROOT / "benchmarks/figures/exploration.json"


def final_score(run: bowstring.Run) -> float:
    """Exact where the model is known, else the mean of 100 episodes on the real Gymnasium environment."""
    exact = exact_value(run.policy, Source(run.spec.env, run.spec.options.env_kwargs))
    return exact["value"] if exact else bowstring.evaluate(run, seed=run.spec.options.seed).mean


def recent_return(run: bowstring.Run) -> float:
    return run.episodes["return"].tail(20).mean()


def first_step_over_200(run: bowstring.Run) -> float:
    return next(iter(run.episodes.query("`return` > 200")["step"]), run.steps)


def episode_solved(run: bowstring.Run) -> float:
    return run.solved_at_episode or len(run.episodes)


def seconds_until_solved(run: bowstring.Run) -> float:
    return run.log["seconds"][run.log["episodes"] >= episode_solved(run)].iloc[0]


def reaches_treasure(run: bowstring.Run) -> float:
    return float(bowstring.evaluate(run, episodes=1).mean > 0.9)


Measure = Callable[[bowstring.Run], float]
MEASURES: dict[Measure, str] = {
    final_score: "final score",
    recent_return: "last 20 training episodes",
    first_step_over_200: "step of the first episode over 200",
    episode_solved: "episode at which it is solved",
    seconds_until_solved: "seconds until solved",
    reaches_treasure: "reaches the treasure",
}
LOWER_IS_BETTER = (first_step_over_200, episode_solved, seconds_until_solved)


class Row(NamedTuple):
    agent: str
    env: str
    steps: int | None
    targets: dict[Measure, float | None]
    settings: dict[str, Any] = {}
    seeds: int = 5

    @property
    def label(self) -> str:
        return " ".join(
            [self.agent, self.env, str(self.steps), *(f"{k}={v}" for k, v in self.settings.items())]
        )


def rows(agents: str, env: str, steps: int, target: float | None, seeds: int = 5) -> list[Row]:
    return [Row(agent, env, steps, {final_score: target}, seeds=seeds) for agent in agents.split()]


# Budgets of the on-policy agents are rounded down to whole rollouts.
STANDARD = [
    *rows("rainbow", "BridgeFleet-v0", 6000, 6663),
    Row(
        "rainbow",
        "BridgeFleet-v0",
        6000,
        {final_score: 13_326},
        {"env_kwargs": {"n_urban": 40, "n_rural": 160}},
    ),
    *rows("q-learning sarsa", "Taxi-v4", 500_000, 7.8),
    *rows("dqn double-dqn dueling-dqn c51 qr-dqn iqn", "CartPole-v1", 25_000, 475),
    *rows("dqn", "Acrobot-v1", 50_000, -85),
    *rows("rainbow", "Acrobot-v1", 50_000, -80),
    *rows("dqn", "MountainCar-v0", 60_000, -110),
    *rows("dqn", "LunarLander-v3", 90_000, 200),
    *rows("reinforce actor-critic", "CartPole-v1", 499_712, 475),
    *rows("a2c", "CartPole-v1", 249_856, 475),
    *rows("ppo trpo", "CartPole-v1", 49_152, 475),
    *rows("ppo trpo", "Acrobot-v1", 98_304, -85),
    *rows("ppo", "LunarLander-v3", 499_712, 240),
    *rows("ppo trpo", "Pendulum-v1", 98_304, -175),
    *rows("ddpg td3 sac", "Pendulum-v1", 10_000, -175),
    *rows("td3 sac", "MountainCarContinuous-v0", 50_000, 90),
    *rows("sac", "LunarLanderContinuous-v3", 150_000, 250, seeds=3),
    *rows("ppo", "Hopper-v5", 999_424, 2400, seeds=3),
    *rows("rainbow", "MinAtar/Breakout-v1", 1_000_000, 11, seeds=1),
]
COUNTS = {"bonus": "count"}
PUBLISHED_BANANA_DQN = {
    "preset": False, "hidden": [128, 64], "lr": 5e-4, "train_every": 4, "tau": 1e-3, "epsilon": "1:0.01:0.25",
    "layer_norm": False, "normalize": False, "return_scale": None, "episodes": 1200, "until_solved": True,
}  # fmt: skip
FEW_SAMPLES = [
    Row("double-dqn", "CartPole-v1", 10_000, {final_score: 475}, {"predict_next": True, "frame_stack": 4}),
    Row("rainbow", "CartPole-v1", 5000, {final_score: 475}),
    Row("rainbow", "LunarLander-v3", 45_000, {final_score: 200}),
    Row("double-dqn", "LunarLander-v3", 30_000, {first_step_over_200: 13_000}, {"bonus": "surprisal"}),
    Row("double-dqn", "Acrobot-v1", 50_000, {recent_return: -90, final_score: None}, COUNTS),
    Row("double-dqn", "MountainCar-v0", 40_000, {recent_return: -120, final_score: None}, COUNTS),
    Row("double-dqn", "CartPole-v1", 25_000, {recent_return: 475, final_score: 475}, COUNTS),
    Row(
        "rainbow",
        "Banana-v0",
        None,
        {episode_solved: 150, seconds_until_solved: 60, final_score: 16},
        {"episodes": 300},
    ),
    Row("dqn", "Banana-v0", None, {episode_solved: None}, PUBLISHED_BANANA_DQN),
    Row("double-dqn", "DeepSea-v0", 300_000, {reaches_treasure: None}, COUNTS, seeds=10),
    Row("double-dqn", "DeepSea-v0", 300_000, {reaches_treasure: None}, seeds=10),
]
# No preset exists for these, and no default was chosen on them.
UNSEEN = [
    Row(agent, env, steps, {final_score: None}, {"preset": False}, seeds=3)
    for agent, env, steps in [
        ("q-learning", "FrozenLake8x8-v1", 1_000_000),
        ("dqn", "Blackjack-v1", 30_000),
        ("dqn", "CliffWalking-v1", 30_000),
        ("ppo", "InvertedPendulum-v5", 49_152),
        ("ppo", "Reacher-v5", 199_680),
        ("sac", "InvertedDoublePendulum-v5", 30_000),
        ("td3", "Reacher-v5", 30_000),
    ]
]


def measure(row: Row, seeds: int) -> list[dict[str, Any]]:
    if row.env.startswith("MinAtar") and row.env not in gym.registry:
        import minatar.gym

        minatar.gym.register_envs()
    budget = {"steps": row.steps} if row.steps else {}
    values: dict[Measure, list[float]] = {each: [] for each in row.targets}
    seconds = []
    for seed in range(seeds):
        run = bowstring.train(row.agent, row.env, seed=seed, progress=False, **budget, **row.settings)
        seconds.append(run.seconds)
        for each, found in values.items():
            found.append(float(f"{each(run):.5g}"))
    results = []
    for each, found in values.items():
        median, target = statistics.median(found), row.targets[each]
        met = None if target is None else median <= target if each in LOWER_IS_BETTER else median >= target
        results.append(
            {
                "label": row.label,
                "agent": row.agent,
                "env": row.env,
                "steps": row.steps,
                "settings": row.settings,
            }
            | {"measure": MEASURES[each], "median": float(f"{median:.4g}"), "target": target, "met": met}
            | {"scores": found, "seconds": round(statistics.median(seconds), 1)}
        )
    return results


def main(only: tuple[str, ...] = (), seeds: int | None = None) -> None:
    for file, table in ((SCORES, STANDARD + UNSEEN), (EXPLORATION, FEW_SAMPLES)):
        for row in table:
            if only and not any(word in row.label for word in only):
                continue
            results = measure(row, seeds or row.seeds)
            store(file, [each.label for each in table], results)
            for each in results:
                verdict = {None: "", True: "meets", False: "MISSES"}[each["met"]]
                goal = f" {verdict} {each['target']}" if verdict else ""
                print(
                    f"{row.label}: {each['measure']} {each['median']}{goal} {each['scores']}",
                    flush=True,
                )


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
