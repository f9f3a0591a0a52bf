"""Running a study: whatever its folder still lacks."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from bowstring.core.errors import UsageError
from bowstring.core.files import writing_to
from bowstring.studies.design import Design
from bowstring.studies.dispatch import ProgramQueue, completed, suitable_workers
from bowstring.studies.entrants import Entrant, entrants_of
from bowstring.studies.execution import Execution
from bowstring.studies.folder import (
    MANIFEST,
    OUTCOME,
    Manifest,
    StudyFolder,
    claimed,
    read_outcome,
    write_document,
)
from bowstring.studies.jobs import Job, new_job
from bowstring.studies.study import Study
from bowstring.studies.tally import tallying
from bowstring.studies.workers import Worker
from bowstring.training.folder import CHECKPOINT

# Each seed brings its own replay buffer into the one program.
MOST_VECTORISED_SEEDS = 32


def run_study(design: Design, execution: Execution, local: Sequence[Worker]) -> Study:
    entrants = entrants_of(design)
    samples = [_job(each, {}, design.score_episodes) for each in entrants]
    _refuse_unvectorisable(entrants, execution)
    with execution.folder() as path, suitable_workers(execution, local, samples) as workers:
        return complete_study(entrants, design.score_episodes, path, workers, execution)


def complete_study(
    entrants: Sequence[Entrant],
    score_episodes: int,
    path: Path,
    workers: Sequence[Worker],
    execution: Execution,
) -> Study:
    folder = StudyFolder(path)
    with claimed(path, MANIFEST):
        asked = Manifest(
            score_episodes=score_episodes, configurations=[each.configuration for each in entrants]
        )
        folder.extend_manifest(asked)
        jobs = [
            (entrant.program, _job(entrant, folders, score_episodes))
            for entrant in entrants
            for folders in _batches(entrant, _unfinished(entrant, folder), execution)
        ]
        total = sum(len(each.configuration.seeds) for each in entrants)
        done = total - sum(len(job.folders) for _, job in jobs)
        with tallying("runs", done, total, execution.progress, is_kept=bool(execution.out)) as tally:
            for job, outcomes in completed(workers, ProgramQueue(jobs).take, tally.note):
                for (seed, run), outcome in zip(job.folders.items(), outcomes, strict=True):
                    write_document(run / OUTCOME, outcome)
                    if not execution.out:  # replay buffers would pile up in the temporary folder
                        (run / CHECKPOINT).unlink(missing_ok=True)
                    tally.count(f"Seed {seed} of {job.title}", outcome)
        study = Study(path)
        study.write_tables()
    if not execution.out:
        study.detach()
    return study


def _job(entrant: Entrant, folders: dict[int, Path], score_episodes: int) -> Job:
    configuration = entrant.configuration
    title = f"{configuration.variant} on {configuration.env}"
    return new_job(title, entrant.recipe, folders, None if configuration.exact else score_episodes)


def _unfinished(entrant: Entrant, folder: StudyFolder) -> dict[int, Path]:
    """By seed, the runs without a score. One that failed is tried again, as the cause may have passed."""
    runs = {seed: folder.run_path(entrant.configuration, seed) for seed in entrant.configuration.seeds}
    unfinished = {seed: run for seed, run in runs.items() if not (each := read_outcome(run)) or each.error}
    with writing_to(folder.path):
        for run in unfinished.values():
            (run / OUTCOME).unlink(missing_ok=True)
    return unfinished


def _batches(entrant: Entrant, runs: dict[int, Path], execution: Execution) -> Iterator[dict[int, Path]]:
    spec, agent, _ = entrant.recipe
    is_wanted = agent.device == "cuda" if execution.vectorize is None else execution.vectorize
    size = MOST_VECTORISED_SEEDS if is_wanted and spec.options.backend == "compiled" else 1
    items = list(runs.items())
    return (dict(items[start : start + size]) for start in range(0, len(items), size))


def _refuse_unvectorisable(entrants: Sequence[Entrant], execution: Execution) -> None:
    for configuration, recipe in entrants:
        if execution.vectorize and recipe.spec.options.backend != "compiled":
            raise UsageError(
                f"vectorize needs compiled environments, and {configuration.env} is not one here."
            )
