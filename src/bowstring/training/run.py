"""The outcome of training, the same whether it just finished or was loaded."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bowstring.core.agent import Agent
from bowstring.training.history import History, Table, solved_at
from bowstring.training.spec import RunSpec
from bowstring.training.tensors import Tensors
from bowstring.training.trained_policy import TrainedPolicy

if TYPE_CHECKING:
    import pandas as pd

WORRYING_CLIPPED_MASS = 0.01


class Run:
    def __init__(
        self,
        spec: RunSpec,
        tensors: Tensors,
        folder: Path | None = None,
        own_agent: Agent | type[Agent] | None = None,
        resumed_from_step: int | None = None,
    ) -> None:
        self.spec, self.folder, self.resumed_from_step = spec, folder, resumed_from_step
        self.history = History(tensors)
        self.steps, self.updates = int(tensors["steps"]), int(tensors["updates"])
        self.seconds = float(tensors["seconds"])
        """Time spent training, compilation included."""
        self.finished = bool(tensors["finished"])
        """Whether the run spent its budget or was solved, as against being stopped."""
        self.visits = tensors["visits"]
        """An even sample of the observations met in training: up to 2,048 rows of their first 16 columns."""
        self.visit_counts = tensors.get("visit_counts")
        """The table of a count bonus: by state for discrete observations, else by hash slot."""
        self._tensors, self._own_agent = tensors, own_agent

    @cached_property
    def policy(self) -> TrainedPolicy:
        agent = self.spec.build_agent(self._own_agent, to_learn=False)
        return TrainedPolicy.from_tensors(self.spec.codec(), agent, self._tensors)

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting as it was resolved, in the form that `train` takes."""
        return self.spec.options.model_dump() | self.spec.settings

    @cached_property
    def episodes(self) -> "pd.DataFrame":
        """Each training episode's last step, return, length and, if reported, cost."""
        return _frame(self.history.episodes)

    @cached_property
    def log(self) -> "pd.DataFrame":
        return _frame(self.history.log)

    @cached_property
    def evaluations(self) -> "pd.DataFrame":
        return _frame(self.history.evaluations)

    @property
    def solved_at_episode(self) -> int | None:
        """When the mean return of 100 consecutive training episodes first reached the threshold."""
        return solved_at(self._tensors["episodes/return"], self.spec.options.threshold)

    @property
    def notes(self) -> list[str]:
        """What a reader must know to trust the run's values."""
        if all(self.spec.settings.get(end) is None for end in ("v_min", "v_max")):
            return []
        log = self.history.log
        clipped = np.nan_to_num(log.tail("clipped_mass", 10)).mean() if log.has("clipped_mass") else 0
        if clipped <= WORRYING_CLIPPED_MASS:
            return []
        return [
            f"The support is too narrow: {clipped:.0%} of the target's mass was clipped. "
            "Widen v_min and v_max, or leave them out."
        ]

    def summary(self) -> dict[str, Any]:
        return {
            "agent": self.spec.agent,
            "env": self.spec.env,
            "seed": self.spec.options.seed,
            "backend": self.spec.options.backend,
            "out": self.folder,
            "steps": self.steps,
            "updates": self.updates,
            "episodes": len(self.history.episodes),
            "recent_return": self.history.recent_return,
            "solved_at_episode": self.solved_at_episode,
            "seconds": self.seconds,
            "finished": self.finished,
            "resumed_from_step": self.resumed_from_step,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        recent = self.history.recent_return
        return (
            f"Run({self.spec.agent} on {self.spec.env}: {self.steps:,} steps, {len(self.history.episodes):,} "
            f"episodes, recent return {'none' if recent is None else f'{recent:,.1f}'})"
        )


def _frame(table: Table) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(table.columns())
