"""Scoring a greedy policy on the real Gymnasium environment."""

import math
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from bowstring.core.errors import TrainingError, UsageError
from bowstring.core.keys import Purpose, gymnasium_seed
from bowstring.core.spaces import describe_space
from bowstring.core.task import Codec
from bowstring.training.interfaces import time_limit_of
from bowstring.training.sources import Source
from bowstring.training.stepping import Frames, Stepper
from bowstring.training.trained_policy import TrainedPolicy

# For environments with no time limit of their own.
DEFAULT_MAX_STEPS = 10_000
SIDE_BY_SIDE = 10


@dataclass(frozen=True, eq=False)
class Evaluation:
    returns: np.ndarray
    """Each episode's undiscounted return."""
    lengths: np.ndarray
    costs: np.ndarray | None
    capped: int
    """How many episodes were cut off at `max_steps`. Their returns so far are included."""
    max_steps: int

    @property
    def episodes(self) -> int:
        return len(self.returns)

    @property
    def mean(self) -> float:
        return float(self.returns.mean())

    @property
    def std(self) -> float:
        return float(self.returns.std(ddof=1)) if self.episodes > 1 else math.nan

    @property
    def standard_error(self) -> float:
        return self.std / math.sqrt(self.episodes)

    def summary(self) -> dict[str, Any]:
        names = (
            "mean",
            "std",
            "standard_error",
            "episodes",
            "capped",
            "max_steps",
            "returns",
            "lengths",
            "costs",
        )
        return {name: getattr(self, name) for name in names}

    def __float__(self) -> float:
        return self.mean

    def __repr__(self) -> str:
        text = f"Mean return {self.mean:,.2f}"
        text += (
            f" ± {self.standard_error:,.2f} (standard error) over {self.episodes:,} episodes"
            if self.episodes > 1
            else " in one episode"
        )
        cut = f"; {self.capped:,} had not ended and were stopped at the cap of {self.max_steps:,} steps"
        return text + (cut if self.capped else "")


def evaluate(
    policy: TrainedPolicy, source: Source, episodes: int, seed: int, max_steps: int | None = None
) -> Evaluation:
    """Each episode has its own seed and runs to its end, so short ones are not favoured."""
    totals, capped = np.zeros((3, episodes)), 0
    with source.opened(min(episodes, SIDE_BY_SIDE) if source.id else 1) as envs:
        codec = codec_for(policy, envs[0])
        max_steps = max_steps or time_limit_of(envs[0]) or DEFAULT_MAX_STEPS
        steppers, frames = [Stepper(env, codec) for env in envs], Frames(codec, len(envs))
        waiting = iter(range(episodes))
        playing: dict[int, tuple[int, list[float]]] = {}

        def begin(env: int) -> None:
            playing.pop(env, None)
            if (episode := next(waiting, None)) is not None:
                frames.begin(env, steppers[env].reset(gymnasium_seed(seed, Purpose.EVALUATE, episode)))
                playing[env] = episode, [0.0, 0, math.nan]

        for env in range(len(envs)):
            begin(env)
        while playing:
            actions = policy.act_on_frames(frames.arrays)
            for env, (episode, total) in list(playing.items()):
                arrays, _, reward, terminated, truncated, cost, _ = steppers[env].step(
                    actions[env], restart=False
                )
                if not math.isfinite(reward):
                    raise TrainingError(
                        f"The reward is {reward} at step {total[1] + 1}, episode {episode + 1}, seed {seed}."
                    )
                frames.push(env, arrays)
                total[0] += reward
                total[1] += 1
                if not math.isnan(cost):
                    total[2] = cost if math.isnan(total[2]) else total[2] + cost
                if terminated or truncated or total[1] >= max_steps:
                    totals[:, episode] = total
                    capped += not (terminated or truncated)
                    begin(env)
    returns, lengths, costs = totals
    return Evaluation(
        returns,
        lengths.astype(int),
        None if np.isnan(costs).all() else np.nan_to_num(costs),
        capped,
        max_steps,
    )


def codec_for(policy: TrainedPolicy, env: gym.Env) -> Codec:
    """The policy's codec for `env`, which may have another number of entities but must otherwise match."""
    known = policy.codec.interface
    found = {
        "observation_space": describe_space(env.observation_space),
        "action_space": describe_space(env.action_space),
    }
    if (
        known.entities
        and len(env.observation_space.shape or ()) == 2
        and len(env.action_space.shape or ()) == 1
    ):
        found["entities"] = env.observation_space.shape[0]  # type: ignore[index,assignment]
    codec = Codec(known.model_copy(update=found), policy.codec.frame_stack)
    ours, theirs = (
        (
            each.observation.layout.categories,
            each.observation.layout.images,
            each.action.actions,
            each.action.offset.tolist(),
        )
        for each in (policy.codec, codec)
    )
    if ours != theirs:
        raise UsageError(
            f"The policy maps {policy.observation_space!s:.80} to {policy.action_space!s:.80}, but this "
            f"environment has {env.observation_space!s:.80} and {env.action_space!s:.80}."
        )
    return codec
