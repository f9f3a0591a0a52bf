"""The unit of a study's work: train some seeds of one configuration, and score them."""

import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from bowstring.core.agent import Agent
from bowstring.core.errors import BowstringError
from bowstring.studies.appraisal import exact_value
from bowstring.studies.folder import Outcome
from bowstring.training.evaluation import DEFAULT_MAX_STEPS, evaluate
from bowstring.training.history import RECENT_EPISODES
from bowstring.training.launch import launch
from bowstring.training.recipe import Recipe
from bowstring.training.run import Run
from bowstring.training.session import Callback
from bowstring.training.sources import EnvLike, Source
from bowstring.training.spec import RunSpec

CAPPED = f"The score includes episodes that had not ended, and were stopped at {DEFAULT_MAX_STEPS:,} steps."


class Job(NamedTuple):
    """All that a worker needs, on this machine or another."""

    title: str
    spec: RunSpec
    agent: Agent
    env: EnvLike
    env_kwargs: dict[str, Any]
    registration: EnvSpec | None
    """A worker has not run the user's script, which may have registered the environment."""
    folders: Mapping[int, Path]
    """By seed. Several seeds train as one vectorised program."""
    score_episodes: int | None
    """None asks for the exact score."""
    callbacks: Sequence[Callback] = ()


def new_job(title: str, recipe: Recipe, folders: Mapping[int, Path], score_episodes: int | None) -> Job:
    spec, agent, source = recipe
    registration = gym.registry.get(source.id or "")
    return Job(
        title, spec, agent, cast(EnvLike, source.given), source.kwargs, registration, folders, score_episodes
    )


def run_job(job: Job) -> list[Outcome]:
    """An outcome for each seed. Runs carry on from their checkpoints, and their errors become outcomes."""
    try:
        if job.registration:
            gym.registry[job.registration.id] = job.registration
        source = Source(job.env, job.env_kwargs).spare()
        recipes = [Recipe(job.spec.update(seed=seed), job.agent, source) for seed in job.folders]
        runs = launch(recipes, list(job.folders.values()), job.callbacks, resume=True)
        return [_scored(run, source, job.score_episodes) for run in runs]
    except (Exception, SystemExit) as error:
        if len(job.folders) == 1:
            return [_failure(error)]
    # One seed's fault stops the program that they share, so each goes on by itself.
    return [run_job(job._replace(folders={seed: folder}))[0] for seed, folder in job.folders.items()]


def _scored(run: Run, source: Source, episodes: int | None) -> Outcome:
    """A run that a callback stopped early gets no score."""
    score, is_capped = None, False
    if run.finished and episodes:
        evaluation = evaluate(run.policy, source, episodes, run.spec.options.seed)
        score, is_capped = evaluation.mean, evaluation.capped > 0
    elif run.finished and (exact := exact_value(run.policy, source)):
        score, is_capped = exact["value"], exact.get("capped", False)
    steps, seconds = time_to_threshold(run.history.log.columns(), run.spec.options.threshold)
    return Outcome(
        score=score,
        exact=not episodes,
        recent_return=run.history.recent_return,
        steps=run.steps,
        seconds=run.seconds,
        steps_to_threshold=steps,
        seconds_to_threshold=seconds,
        note=" ".join([*run.notes, *[CAPPED] * is_capped]) or None,
    )


def time_to_threshold(
    log: Mapping[str, np.ndarray], threshold: float | None
) -> tuple[int, float] | tuple[None, None]:
    """The first row of the log at which a full window of training episodes averaged `threshold` or more."""
    if threshold is not None and "return" in log:
        for row in np.flatnonzero((log["episodes"] >= RECENT_EPISODES) & (log["return"] >= threshold)):
            return int(log["step"][row]), float(log["seconds"][row])
    return None, None


def _failure(error: BaseException) -> Outcome:
    if isinstance(error, BowstringError):
        return Outcome(error=str(error))
    return Outcome(
        error=f"{type(error).__name__}: {error}", traceback="".join(traceback.format_exception(error))
    )
