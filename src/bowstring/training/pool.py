"""Several Gymnasium environments, stepped here or, when they are slow, in worker processes."""

import copy
import os
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np

from bowstring.core.errors import TrainingError
from bowstring.core.processes import exit_with_parent
from bowstring.core.task import Codec
from bowstring.training.stepping import Arrays, Step, Stepper

# A round trip to a worker takes a few tenths of a millisecond.
SLOW_STEP_SECONDS = 1e-3

_steppers_of_this_worker: list[Stepper] = []


class Pool:
    """With `workers` None, the first step is timed to decide. The experience is the same either way."""

    def __init__(
        self, envs: Sequence[gym.Env], factory: Callable[[], gym.Env], codec: Codec, workers: int | None
    ) -> None:
        self.local = [Stepper(env, codec) for env in envs]
        self.factory, self.codec, self.wanted = factory, codec, workers
        self.workers: Workers | None = None
        self.undecided = workers is None and len(envs) > 1

    def reset(self, seeds: list[int]) -> list[Arrays]:
        self.seeds = seeds
        if self.wanted:
            self.workers = Workers(self.factory, self.codec, len(seeds), self.wanted)
            return self.workers.call("reset", seeds)
        return [stepper.reset(seed) for stepper, seed in zip(self.local, seeds, strict=True)]

    def step(self, actions: list[Any]) -> Iterable[Step]:
        if self.workers:
            return self.workers.call("step", actions)
        if self.undecided:
            return self._step_and_decide(actions)
        return map(Stepper.step, self.local, actions)

    def close(self) -> None:
        if self.workers:
            self.workers.close()
        self.workers = None

    def _step_and_decide(self, actions: list[Any]) -> list[Step]:
        self.undecided = False
        steps, seconds = [], []
        for stepper, action in zip(self.local, copy.deepcopy(actions), strict=True):
            began = time.perf_counter()
            steps.append(stepper.step(action))
            seconds.append(time.perf_counter() - began)
        if min(seconds) > SLOW_STEP_SECONDS and not self._workers_repeat(actions, steps):
            self.close()
        return steps

    def _workers_repeat(self, actions: list[Any], steps: list[Step]) -> bool:
        """Workers take over only if their environments, from the same seeds, arrive at the same place."""
        from loky import cpu_count

        try:
            self.workers = Workers(self.factory, self.codec, len(actions), max(2, cpu_count()))
            self.workers.call("reset", self.seeds)
            np.testing.assert_equal(self.workers.call("step", actions), steps)
        except Exception:  # whatever the reason, the environments here still work
            return False
        return True


class Workers:
    """One loky process for each share of the environments, which stay there between calls."""

    def __init__(self, factory: Callable[[], gym.Env], codec: Codec, envs: int, workers: int) -> None:
        from loky import ProcessPoolExecutor

        self.shares = np.array_split(np.arange(envs), min(envs, workers))
        self.executors = [
            ProcessPoolExecutor(1, initializer=exit_with_parent, initargs=(os.getpid(),)) for _ in self.shares
        ]
        self._gather(_build, [(factory, codec, len(share)) for share in self.shares])

    def call(self, method: str, arguments: Sequence[Any]) -> list[Any]:
        results = self._gather(
            _call, [(method, [arguments[index] for index in share]) for share in self.shares]
        )
        return [result for share in results for result in share]

    def close(self) -> None:
        for executor in self.executors:
            with suppress(Exception):  # a worker may be dead or stuck
                executor.submit(_close).result(timeout=5)
            executor.shutdown(kill_workers=True)

    def _gather(self, function: Callable[..., Any], arguments: list[tuple[Any, ...]]) -> list[Any]:
        try:
            futures = [
                executor.submit(function, *each)
                for executor, each in zip(self.executors, arguments, strict=True)
            ]
            return [future.result() for future in futures]
        except BrokenExecutor as error:
            raise TrainingError(
                "A worker process died while stepping the environment, by a crash or for lack of memory. "
                "workers=0 steps it in this process, which may show why."
            ) from error


def _build(factory: Callable[[], gym.Env], codec: Codec, count: int) -> None:
    _steppers_of_this_worker[:] = [Stepper(factory(), codec) for _ in range(count)]


def _call(method: str, arguments: list[Any]) -> list[Any]:
    pairs = zip(_steppers_of_this_worker, arguments, strict=True)
    return [getattr(stepper, method)(argument) for stepper, argument in pairs]


def _close() -> None:
    for stepper in _steppers_of_this_worker:
        stepper.env.close()
