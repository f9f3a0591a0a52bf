"""One measurement of Rejax, as a line of JSON: `rate WORK STEPS` or `solve ENV SEED`. See `speed.py`."""

import json
import sys
import time
from typing import Any

import jax
import rejax
from solving import CHECK_EPISODES, TASKS

REPLAY = {"num_envs": 1, "num_epochs": 1, "buffer_size": 50_000, "fill_buffer": 500, "learning_rate": 1e-3}
DQN = {**REPLAY, "batch_size": 64, "ddqn": False, "agent_kwargs": {"activation": "relu"}}
PPO = {
    "num_envs": 8,
    "num_steps": 128,
    "num_epochs": 4,
    "num_minibatches": 4,
    "agent_kwargs": {"activation": "tanh"},
}
WORK: dict[str, tuple[Any, str, dict[str, Any]]] = {
    "dqn": (rejax.DQN, "CartPole-v1", DQN),
    "ppo": (rejax.PPO, "CartPole-v1", PPO),
    "sac": (rejax.SAC, "Pendulum-v1", {**REPLAY, "batch_size": 100}),
}
# Rejax's package ships no tuned settings; these solve each task in about a second once compiled.
QUICK_PPO = {
    **PPO,
    "num_epochs": 10,
    "num_minibatches": 8,
    "learning_rate": 1e-3,
    "normalize_observations": True,
}
SOLVERS = {
    "CartPole-v1": (rejax.PPO, QUICK_PPO),
    "Acrobot-v1": (rejax.PPO, QUICK_PPO),
    "Pendulum-v1": (rejax.SAC, {**REPLAY, "batch_size": 128, "learning_rate": 3e-3}),
}


def create(algorithm: Any, env: str, steps: int, settings: dict[str, Any]) -> Any:
    agent = algorithm.create(
        env=env, total_timesteps=steps, eval_freq=steps, skip_initial_evaluation=True, **settings
    )
    return agent.replace(eval_callback=lambda *_: ())


def rate(work: str, steps: int) -> dict[str, Any]:
    algorithm, env, settings = WORK[work]
    train = jax.jit(create(algorithm, env, steps, settings).train).lower(jax.random.PRNGKey(0)).compile()
    began = time.perf_counter()
    jax.block_until_ready(train(jax.random.PRNGKey(0)))
    return {"rate": steps / (time.perf_counter() - began)}


def solve(env: str, seed: int) -> dict[str, Any]:
    task, (algorithm, settings) = TASKS[env], SOLVERS[env]
    agent = create(algorithm, env, task.check_every, settings)

    @jax.jit
    def stretch(state: Any) -> tuple[Any, Any]:
        state, _ = agent.train(train_state=state)
        act = agent.make_act(state)
        return state, rejax.evaluate.evaluate(
            act, state.rng, agent.env, agent.env_params, CHECK_EPISODES, 500
        )[1].mean()

    state = jax.jit(agent.init_state)(jax.random.PRNGKey(seed))
    state = jax.tree.map(lambda leaf: jax.numpy.array(leaf, leaf.dtype), state)  # or `stretch` compiles twice
    for _ in range(task.most_steps // task.check_every):
        state, score = stretch(state)
        if score >= task.threshold:
            return {"solved": True}
    return {"solved": False}


if __name__ == "__main__":
    print(json.dumps({"rate": rate, "solve": solve}[sys.argv[1]](sys.argv[2], int(sys.argv[3]))))
