"""Playing an episode one step at a time, to look at rather than to score."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import gymnasium as gym
import numpy as np

from bowstring.core.actions import Choices
from bowstring.core.task import Codec
from bowstring.training.stepping import Frames, Stepper
from bowstring.training.trained_policy import TrainedPolicy

Item = TypeVar("Item")
Chooser = Callable[[list[np.ndarray]], Any]
"""From the frames of one environment to a member of its action space."""


class Moment(NamedTuple):
    step: int
    frames: list[np.ndarray]
    """What the policy sees now, as a batch of one."""
    rewards: np.ndarray
    """What the step that led here earned: one for each entity, or just one. Zero at the start."""
    terminated: bool = False
    truncated: bool = False

    @property
    def is_last(self) -> bool:
        return self.terminated or self.truncated


def play(env: gym.Env, codec: Codec, choose: Chooser, seed: int, max_steps: int) -> Iterator[Moment]:
    """The start, and the outcome of each step. `env` stays at each moment until the next is asked for."""
    stepper, frames = Stepper(env, codec), Frames(codec, 1)
    frames.begin(0, stepper.reset(seed))
    moment = Moment(0, [array.copy() for array in frames.arrays], np.zeros(codec.rows))
    yield moment
    while not moment.is_last:
        arrays, rewards, _, terminated, truncated, _, _ = stepper.step(choose(moment.frames), restart=False)
        frames.push(0, arrays)
        step, seen = moment.step + 1, [array.copy() for array in frames.arrays]
        moment = Moment(step, seen, np.ravel(rewards), bool(terminated), bool(truncated) or step >= max_steps)
        yield moment


def greedily(policy: TrainedPolicy) -> Chooser:
    return lambda frames: policy.act_on_frames(frames)[0]


def at_random(codec: Codec, seed: int) -> Chooser:
    """Any action, or any that the mask allows."""
    actions, space, random = codec.action.actions, codec.action.space, np.random.default_rng(seed)
    space.seed(seed)
    if not (isinstance(actions, Choices) and codec.observation.mask_size):
        return lambda frames: space.sample()

    def choose(frames: list[np.ndarray]) -> Any:
        mask: Any = frames[-1][0, -1].reshape(codec.rows, -1)
        scores: Any = random.random((codec.rows, *actions.shape), np.float32)
        return codec.action.members(np.asarray(actions.best(scores, mask)), 1)[0]

    return choose


class Thinned(Generic[Item]):
    """Evenly spaced items from a stream of unknown length: all of them, or from half of `most` up to it."""

    def __init__(self, most: int) -> None:
        self.items: list[Item] = []
        self.stride, self._most, self._offers = 1, most, itertools.count()

    def offer(self, item: Item) -> None:
        if next(self._offers) % self.stride == 0:
            self.items.append(item)
        if len(self.items) > self._most:
            self.items, self.stride = self.items[::2], 2 * self.stride
