"""One measurement of Stable-Baselines3 or SBX: `LIBRARY rate WORK STEPS` or `LIBRARY solve ENV SEED`."""

import importlib
import json
import sys
import time
from typing import Any

import torch
from solving import CHECK_EPISODES, TASKS
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

REPLAY = {"buffer_size": 50_000, "learning_starts": 100, "train_freq": 1, "gradient_steps": 1}
WORK: dict[str, tuple[str, str, int, list[int], dict[str, Any]]] = {
    "dqn": ("DQN", "CartPole-v1", 1, [64, 64], {**REPLAY, "batch_size": 64}),
    "ppo": ("PPO", "CartPole-v1", 8, [64, 64], {"n_steps": 128, "n_epochs": 4, "batch_size": 256}),
    "sac": ("SAC", "Pendulum-v1", 1, [64, 64], {**REPLAY, "batch_size": 100}),
    "sac-wide": ("SAC", "Pendulum-v1", 1, [256, 256], {**REPLAY, "batch_size": 256}),
}
# After the RL Baselines3 Zoo's tuned settings: the algorithm, environments, normalisation and the rest.
SOLVERS: dict[str, tuple[str, int, bool, dict[str, Any]]] = {
    "CartPole-v1": (
        "PPO",
        8,
        False,
        {
            "n_steps": 32,
            "batch_size": 256,
            "gae_lambda": 0.8,
            "gamma": 0.98,
            "n_epochs": 20,
            "learning_rate": 1e-3,
        },
    ),
    "Acrobot-v1": ("PPO", 16, True, {"n_steps": 256, "gae_lambda": 0.94, "n_epochs": 4}),
    "Pendulum-v1": ("SAC", 1, False, {"learning_rate": 1e-3}),
}


def rate(library: Any, work: str, steps: int) -> dict[str, Any]:
    algorithm, env, envs, hidden, settings = WORK[work]
    is_sbx_dqn = (library.__name__, algorithm) == ("sbx", "DQN")
    network = {"n_units": hidden[0]} if is_sbx_dqn else {"net_arch": hidden}
    model = getattr(library, algorithm)(
        "MlpPolicy", make_vec_env(env, envs), policy_kwargs=network, seed=0, **settings
    )
    model.learn(2048 if algorithm == "PPO" else 150)
    began, before = time.perf_counter(), model.num_timesteps
    model.learn(steps, reset_num_timesteps=False)
    return {"rate": (model.num_timesteps - before) / (time.perf_counter() - began)}


def solve(library: Any, env: str, seed: int) -> dict[str, Any]:
    task, (algorithm, envs, normalise, settings) = TASKS[env], SOLVERS[env]
    training, checking = make_vec_env(env, envs, seed), make_vec_env(env, CHECK_EPISODES, seed + 1000)
    if normalise:
        training, checking = VecNormalize(training), VecNormalize(checking, training=False)
        checking.obs_rms = training.obs_rms
    model = getattr(library, algorithm)("MlpPolicy", training, seed=seed, **settings)
    while model.num_timesteps < task.most_steps:
        model.learn(task.check_every, reset_num_timesteps=False)
        if evaluate_policy(model, checking, CHECK_EPISODES)[0] >= task.threshold:
            return {"solved": True}
    return {"solved": False}


if __name__ == "__main__":
    name, kind, subject, number = sys.argv[1:]
    if subject != "sac-wide":
        torch.set_num_threads(1)
    print(
        json.dumps({"rate": rate, "solve": solve}[kind](importlib.import_module(name), subject, int(number)))
    )
