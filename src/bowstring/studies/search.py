"""Search spaces, and Optuna's two decisions: what to try next, and when to give a trial up.

The trials on disk are the whole state of a search. Optuna's study is rebuilt from them in memory, so a kill
leaves no database to repair, and a worker on another machine needs none.
"""

import functools
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from bowstring.core.errors import UsageError, import_extra
from bowstring.core.validation import Settings, validated
from bowstring.training.recipe import normalised
from bowstring.training.session import Session

RANDOM_TRIALS = 8
UNPRUNED_TRIALS = 5
SIGNIFICANT_DIGITS = 3


class Range(Settings):
    """It holds whole numbers only if both ends are `int`."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above 0 on a log scale")
        return self


Space = dict[str, Range | list[Any]]


class Trial(Settings):
    number: int
    point: dict[str, int | float]
    """For each setting, a value in its range or the index of a choice."""
    state: Literal["running", "complete", "pruned", "failed"] = "running"
    score: float | None = None
    evaluations: list[float] = []
    """The greedy policy's mean return at even stages of the run."""
    error: str | None = None


def default_space(agent: str) -> dict[str, Any]:
    space: dict[str, Any] = {}
    for entry in _entries():
        if agent in entry["agents"]:
            space |= entry["settings"]
    return space


def parsed_space(written: Mapping[str, Any]) -> Space:
    space: Space = {}
    for name, values in normalised(written).items():
        if isinstance(values, Mapping):
            space[name] = validated(Range, values, f"The range of {name}")
        elif isinstance(values, list | tuple | range | np.ndarray) and len(values):
            space[name] = values.tolist() if isinstance(values, np.ndarray) else list(values)
        else:
            raise UsageError(f"To search {name}, give a list of choices or {{low: A, high: B, log: true}}.")
    return space


def values_at(space: Space, point: Mapping[str, float]) -> dict[str, Any]:
    return {
        name: point[name] if isinstance(values, Range) else values[int(point[name])]
        for name, values in space.items()
    }


def extremes(space: Space) -> Iterator[dict[str, Any]]:
    """Each choice and each end of a range, one at a time."""
    for name, values in space.items():
        yield from (
            {name: each} for each in ((values.low, values.high) if isinstance(values, Range) else values)
        )


def propose(space: Space, trials: Sequence[Trial], seed: int) -> Trial:
    """The next trial, by the tree-structured Parzen estimator once enough have ended."""
    optuna, number = import_extra("optuna", "tune"), len(trials)
    sampler = optuna.samplers.TPESampler(
        n_startup_trials=RANDOM_TRIALS, seed=int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
    )
    with _study(space, trials, sampler=sampler) as study:
        point = study.ask(_distributions(space)).params
    return Trial(number=number, point={name: _tidied(value, space[name]) for name, value in point.items()})


class Pruner:
    """A callback that stops a run whose best evaluation so far is below complete trials' median."""

    def __init__(self, space: Space, trials: Sequence[Trial]) -> None:
        self.space, self.trials = space, [trial for trial in trials if trial.state == "complete"]
        self._judged = 0

    def __call__(self, session: Session) -> bool:
        evaluations = session.history.evaluations
        if len(evaluations) == self._judged:
            return True
        self._judged = len(evaluations)
        return not self.gives_up(evaluations.columns()["return"].tolist())

    def gives_up(self, evaluations: Sequence[float]) -> bool:
        pruner = import_extra("optuna", "tune").pruners.MedianPruner(n_startup_trials=UNPRUNED_TRIALS)
        with _study(self.space, self.trials, pruner=pruner) as study:
            trial = study.ask()
            for stage, value in enumerate(evaluations):
                trial.report(value, stage)
            return trial.should_prune()


@contextmanager
def _study(space: Space, trials: Sequence[Trial], **parts: Any) -> Iterator[Any]:
    optuna = import_extra("optuna", "tune")
    states, verbosity = optuna.trial.TrialState, optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        study = optuna.create_study(direction="maximize", **parts)
        # The sampler ignores failures, and would go on proposing what diverges. As pruned, they rank last.
        study.add_trials(
            optuna.trial.create_trial(
                state={"complete": states.COMPLETE, "running": states.RUNNING}.get(
                    trial.state, states.PRUNED
                ),
                value=trial.score,
                params=dict(trial.point),
                distributions=_distributions(space),
                intermediate_values=dict(enumerate(trial.evaluations)),
            )
            for trial in trials
        )
        yield study
    finally:
        optuna.logging.set_verbosity(verbosity)


def _distributions(space: Space) -> dict[str, Any]:
    kinds = import_extra("optuna", "tune").distributions

    def distribution(values: Range | list[Any]) -> Any:
        if not isinstance(values, Range):
            return kinds.CategoricalDistribution(range(len(values)))
        is_whole = isinstance(values.low, int) and isinstance(values.high, int)
        return (kinds.IntDistribution if is_whole else kinds.FloatDistribution)(**values.model_dump())

    return {name: distribution(values) for name, values in space.items()}


def _tidied(value: float, values: Range | list[Any]) -> float:
    """Few digits, so that the winner's file reads well and holds just what was tried."""
    if isinstance(value, int) or not isinstance(values, Range):
        return value
    width = (values.high - values.low) / max(abs(values.low), abs(values.high))
    digits = SIGNIFICANT_DIGITS - min(0, round(np.log10(width)))
    return min(max(float(f"{value:.{digits}g}"), values.low), values.high)


@functools.cache
def _entries() -> list[dict[str, Any]]:
    return tomllib.loads(files(__package__).joinpath("search_spaces.toml").read_text(encoding="utf-8"))[
        "space"
    ]
