"""A run in progress: its collector, its history, and what falls due between stretches of training."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import jax
import numpy as np

from bowstring.training.collector import Collector, Trace
from bowstring.training.compiled_collector import CompiledCollector
from bowstring.training.evaluation import evaluate
from bowstring.training.faults import BAD_WEIGHTS, stopped
from bowstring.training.folder import RunFolder
from bowstring.training.gymnasium_collector import GymnasiumCollector
from bowstring.training.history import SOLVED_WINDOW, History, solved_at
from bowstring.training.iteration import make_plan
from bowstring.training.pool import Pool
from bowstring.training.recipe import Recipe
from bowstring.training.run import Run
from bowstring.training.tensors import Tensors, from_tensors, to_tensors
from bowstring.training.trained_policy import TrainedPolicy, Weights

CHECKPOINT_SECONDS = 2.0
# Large checkpoints are spaced out, so that writing them takes at most a twentieth of the time.
CHECKPOINT_PATIENCE = 20

Callback = Callable[["Session"], Any]
"""Called at each row of the log. Returning False stops the run."""


class Session:
    """Callbacks read `steps`, `updates`, `episodes`, `recent_return`, `metrics`, `seconds` and `policy`."""

    def __init__(
        self,
        recipe: Recipe,
        resources: ExitStack,
        folder: RunFolder | None = None,
        saved: Tensors | None = None,
        callbacks: Sequence[Callback] = (),
    ) -> None:
        self.spec, self.agent, self.source = recipe.spec, recipe.agent, recipe.source
        self.options, self.codec = self.spec.options, self.spec.codec()
        self._log_period = self.options.log_period(self.agent.block_steps)
        self.folder, self.callbacks = folder, callbacks
        self._began = time.perf_counter() - (float(saved["seconds"]) if saved else 0)
        self.history = History(saved)
        self.collector = self._collector(resources, saved)
        self.steps = int(saved["steps"]) if saved else 0
        self.resumed_from_step = self.steps if saved else None
        self.updates = int(saved["updates"]) if saved else 0
        self.metrics: dict[str, float] = {}
        """The latest row of the log."""
        self.stopped = False
        self.solved = bool(saved and saved["finished"] and self._reached_threshold(self.episodes))
        self._episodes_checked = 0
        self._checkpoint_due = 0.0

    @property
    def episodes(self) -> int:
        return len(self.history.episodes)

    @property
    def recent_return(self) -> float | None:
        return self.history.recent_return

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._began

    @property
    def share_done(self) -> float:
        return max(self.steps / self.options.step_budget, self.episodes / self.options.episode_budget)

    @property
    def finished(self) -> bool:
        return self.share_done >= 1 or self.solved

    @property
    def policy(self) -> TrainedPolicy:
        return TrainedPolicy(self.codec, self._weights())

    def iterations_to_next_event(self) -> int:
        options = self.options
        periods = filter(None, (self._log_period, options.eval_every, options.snapshot_every))
        steps = min(options.step_budget - self.steps, *(period - self.steps % period for period in periods))
        return -(-steps // self.agent.block_steps)

    def absorb(self, trace: Trace) -> None:
        """Take in a stretch of training, and do what has fallen due."""
        carry, before = self.collector.carry, self.steps
        carry.fault.check(self.options.seed)
        self.history.add(trace, before)
        self.steps, self.updates = int(carry.step), int(carry.updates)

        def is_due(period: int | None) -> bool:
            return period is not None and self.steps // period > before // period

        if is_due(self.options.eval_every):
            result = evaluate(self.policy, self.source.spare(), self.options.eval_episodes, self.options.seed)
            self.history.evaluations.extend({"step": self.steps, "return": result.mean, "std": result.std})
        if self.folder and is_due(self.options.snapshot_every):
            self.folder.write_policy(self.spec, to_tensors("policy", self._weights()), self.steps)
        if is_due(self._log_period) or self.finished:
            self._log({name: float(total) for name, total in carry.tally.items()})
        if time.perf_counter() >= self._checkpoint_due and not self.finished:
            self.save()

    def save(self) -> None:
        began = time.perf_counter()
        if self.folder:
            tensors = self._results() | to_tensors("state", self.collector.state)
            self.folder.write_checkpoint(self.spec, tensors, self.history)
        now = time.perf_counter()
        self._checkpoint_due = now + max(CHECKPOINT_SECONDS, CHECKPOINT_PATIENCE * (now - began))

    def close(self) -> Run:
        results = self._results()
        if self.folder:
            self.folder.write_policy(self.spec, results)
            self.folder.write_checkpoint(
                self.spec, results | to_tensors("state", self.collector.state), self.history
            )
        path = self.folder.path if self.folder else None
        return Run(self.spec, results, path, self.agent, self.resumed_from_step)

    def _collector(self, resources: ExitStack, saved: Tensors | None) -> Collector:
        plan = make_plan(self.agent, self.options)
        restore = partial(_restore, saved) if saved else None
        if self.options.backend == "compiled":
            assert self.source.compiled is not None
            return CompiledCollector(self.source.compiled, self.codec, plan, restore)
        self.history.unfinished = None  # Gymnasium environments cannot be saved, so their episodes restart
        envs = [] if self.options.workers else resources.enter_context(self.source.opened(self.agent.n_envs))
        # The user's own instance is the one that they expect to see stepped.
        workers = 0 if self.options.workers is None and self.source.is_instance else self.options.workers
        pool = Pool(envs, self.source.factory, self.codec, workers)
        resources.callback(pool.close)
        return GymnasiumCollector(pool, self.codec, plan, self.options.seed, restore)

    def _log(self, tally: dict[str, float]) -> None:
        updates, recent = tally.pop("updates"), self.recent_return
        self.metrics = {
            **{name: total / updates if updates else math.nan for name, total in tally.items()},
            "step": self.steps,
            "seconds": round(self.seconds, 3),
            "episodes": self.episodes,
            "updates": self.updates,
            "return": math.nan if recent is None else recent,
        }
        self.history.log.extend(self.metrics)
        self.solved = self._reached_threshold(self.episodes - self._episodes_checked)
        self._episodes_checked = self.episodes
        for callback in self.callbacks:
            answer = callback(self)
            self.stopped |= isinstance(answer, bool | np.bool_) and not answer

    def _reached_threshold(self, new_episodes: int) -> bool:
        if not self.options.until_solved:
            return False
        returns = self.history.episodes.tail("return", new_episodes + SOLVED_WINDOW)
        return solved_at(returns, self.options.threshold) is not None

    def _weights(self) -> Weights:
        carry = self.collector.carry
        unit = jax.tree.map(np.asarray, carry.return_size).unit(self.agent.return_scale)
        weights = Weights(self.agent.policy(carry.agent), carry.normaliser, unit)
        weights = jax.tree.map(np.array, weights)
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(weights)):
            raise stopped(self.options.seed, self.steps, BAD_WEIGHTS)
        return weights

    def _results(self) -> dict[str, np.ndarray]:
        carry = self.collector.carry
        facts: dict[str, Any] = {
            "steps": self.steps,
            "updates": self.updates,
            "seconds": self.seconds,
            "finished": self.finished,
        }
        facts["visits"] = np.asarray(carry.visits.values)[: int(carry.visits.offered)]
        if self.agent.bonus and (counts := self.agent.bonus.visit_counts(carry.bonus)) is not None:
            facts["visit_counts"] = counts
        copied = {name: np.array(value) for name, value in facts.items()}
        return copied | self.history.tensors() | to_tensors("policy", self._weights())


def _restore(saved: Tensors, shapes: Any) -> Any:
    return jax.device_put(from_tensors("state", shapes, saved), may_alias=False)
