"""Stepping one Gymnasium environment, and keeping the latest frames of several."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from bowstring.core.errors import UsageError
from bowstring.core.task import Codec
from bowstring.training.interfaces import read_mask

Arrays = list[Any]
Step = tuple[Arrays, Any, float, bool, bool, float, Arrays | None]
"""Where it led, each lane's reward, the environment's reward, terminated, truncated, the cost, and the
start of the next episode if this one ended. A plain tuple, because one is made for every step."""


class Stepper:
    """An environment that resets in the step that ends an episode, so that no step is spent on a reset."""

    def __init__(self, env: gym.Env, codec: Codec) -> None:
        self.env, self.codec = env, codec
        self._reads_mask = codec.interface.masked and not codec.mask_in_observation
        self._has_entities = bool(codec.interface.entities)

    def reset(self, seed: int | None = None) -> Arrays:
        result = self.env.reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise UsageError("The environment's reset must return (observation, info), as Gymnasium defines.")
        observation, info = result
        return self.codec.checked(observation, read_mask(self.env, info) if self._reads_mask else None)

    def step(self, action: Any, restart: bool = True) -> Step:
        result = self.env.step(action)
        if len(result) != 5:
            raise UsageError(
                "The environment's step must return (observation, reward, terminated, truncated, info)."
            )
        observation, reward, terminated, truncated, info = result
        arrays = self.codec.split(observation, read_mask(self.env, info) if self._reads_mask else None)
        reward = float(reward) if isinstance(reward, int | float) else float(np.sum(reward))  # type: ignore[call-overload]
        rewards = np.array(info["rewards"]) if self._has_entities else reward
        cost = _number(info["cost"]) if "cost" in info else math.nan
        if not (restart and (terminated or truncated)):
            return arrays, rewards, reward, terminated, truncated, cost, None
        # The environment may reuse its arrays for the next episode.
        final = [np.array(array) for array in arrays]
        return final, rewards, reward, terminated, truncated and not terminated, cost, self.reset()


class Frames:
    """The latest observations of each environment: arrays of `[envs, frames, ...]`, oldest first."""

    def __init__(self, codec: Codec, envs: int) -> None:
        self.arrays = [np.zeros((envs, codec.frame_stack, *shape), dtype) for shape, dtype in codec.arrays]
        self._stacks = codec.frame_stack > 1

    def begin(self, env: int, first: Arrays) -> None:
        for frames, array in zip(self.arrays, first, strict=True):
            frames[env] = array

    def push(self, env: int, newest: Arrays) -> None:
        for frames, array in zip(self.arrays, newest):  # noqa: B905 (strict costs time on every step)
            if self._stacks:
                frames[env, :-1] = frames[env, 1:]
            frames[env, -1:] = array


def _number(cost: Any) -> float:
    """`info` is free-form, so a "cost" that is no number is not ours to read."""
    array = np.asarray(cost)
    return float(array.sum()) if array.dtype.kind in "biuf" else math.nan
