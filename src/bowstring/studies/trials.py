"""Running the trials of a search: whichever its folder still lacks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from bowstring.core.errors import UsageError
from bowstring.core.validation import Count, Settings, Whole
from bowstring.studies import search
from bowstring.studies.appraisal import has_exact_value
from bowstring.studies.design import Cell, Design, merged, own_settings
from bowstring.studies.dispatch import completed
from bowstring.studies.entrants import checked_recipe, entrants_of
from bowstring.studies.execution import Execution
from bowstring.studies.folder import (
    DESCRIPTION,
    Description,
    Outcome,
    plain,
    read_document,
    refuse_changes,
    write_document,
)
from bowstring.studies.jobs import Job, new_job
from bowstring.studies.search import Range, Space, Trial
from bowstring.studies.tally import tallying
from bowstring.studies.workers import Worker
from bowstring.training.launch import load_run

STAGES = 4
MAX_TRIALS = 2_000
# The seeds that test the winner count up from 0, and stay far below this.
FIRST_TRIAL_SEED = 1_000_000


class Effort(Settings):
    trials: Annotated[Count, Field(le=MAX_TRIALS)] = 30
    finalists: Annotated[Count, Field(le=20)] = 3
    seeds: Annotated[Count, Field(le=10_000)] = 5
    seed: Whole = 0
    score_episodes: Count = 100
    prune: bool = True


class Search:
    """A search around `cell`, whose own settings stay fixed. Building it checks the whole space."""

    def __init__(self, cell: Cell, space: Mapping[str, Any] | None, effort: Effort) -> None:
        self.cell, self.effort = cell, effort
        ((self.base, recipe),) = entrants_of(Design([cell], [], effort.score_episodes))
        self.space = _space_for(cell, self.base.agent, space)
        self.space = {name: self._typed(name, values) for name, values in self.space.items()}
        probes = [checked_recipe(self._cell_with(each, f"{each}")) for each in search.extremes(self.space)]
        is_exact = all(has_exact_value(probe.spec.codec(), probe.source) for probe in probes)
        self._score_episodes = None if is_exact else effort.score_episodes
        self.sample = new_job(f"{cell.variant} on {cell.env_label}", recipe, {}, self._score_episodes)

    def cell_of(self, trial: Trial, label: str | None = None) -> Cell:
        return self._cell_with(search.values_at(self.space, trial.point), label or f"trial {trial.number}")

    def run(self, path: Path, workers: Sequence[Worker], execution: Execution) -> list[Trial]:
        """Finish the trials that were under way, and add new ones up to the total."""
        trials = self._open(path)
        # With no success so far, the cause may lie outside the settings and may have passed.
        redo = ("running",) if any(each.state == "complete" for each in trials) else ("running", "failed")
        waiting = [trial for trial in trials if trial.state in redo]
        done, total = len(trials) - len(waiting), max(self.effort.trials, len(trials))

        def record(trial: Trial) -> None:
            trials[trial.number : trial.number + 1] = [trial]
            write_document(_run_path(path, trial).with_suffix(".json"), trial)

        def end(trial: Trial, outcome: Outcome) -> None:
            record(_ended(trial, _run_path(path, trial), outcome))
            tally.count(f"Trial {trial.number}", outcome)

        def next_job(worker: Worker) -> Job | None:
            while waiting or len(trials) < total:
                trial = waiting.pop(0) if waiting else search.propose(self.space, trials, self.effort.seed)
                record(trial)
                try:
                    return self._job(trial, trials, path)
                except UsageError as error:  # values that are each allowed, but not together
                    end(trial, Outcome(error=str(error)))
            return None

        with tallying("trials", done, total, execution.progress, is_kept=bool(execution.out)) as tally:
            for job, (outcome,) in completed(workers, next_job, tally.note):
                (run,) = job.folders.values()
                end(trials[int(run.name)], outcome)
        return trials

    def _typed(self, name: str, values: Range | list[Any]) -> Range | list[Any]:
        """The setting decides whether a range is of whole numbers, however its ends were written.

        Only an environment's arguments, which nothing checks, go by the writing.
        """
        if (
            not isinstance(values, Range)
            or name.startswith("env_kwargs.")
            or values.low % 1
            or values.high % 1
        ):
            return values
        kind: type = float
        try:
            checked_recipe(self._cell_with({name: values.low + 0.5}, name))
        except UsageError:
            kind = int
        return Range(low=kind(values.low), high=kind(values.high), log=values.log)

    def _cell_with(self, values: Mapping[str, Any], label: str) -> Cell:
        """A number from a range sets the start of a schedule, which keeps its shape."""
        tried = {}
        for name, value in values.items():
            usual = self.base.settings.get(name)
            if isinstance(self.space[name], Range) and isinstance(usual, dict) and usual.get("start"):
                value = f"{value:g}:{value * usual['end'] / usual['start']:g}:{usual['over']:g}"
            tried[name] = value
        return self.cell._replace(variant=label, settings=merged(self.cell.settings, tried))

    def _job(self, trial: Trial, trials: Sequence[Trial], path: Path) -> Job:
        cell = self.cell_of(trial)
        recipe = checked_recipe(cell)
        options = recipe.spec.options
        if options.steps and not options.eval_every:
            recipe = recipe._replace(spec=recipe.spec.update(eval_every=-(-options.steps // STAGES)))
        seed = FIRST_TRIAL_SEED + self.effort.seed * MAX_TRIALS + trial.number
        job = new_job(cell.variant, recipe, {seed: _run_path(path, trial)}, self._score_episodes)
        return job._replace(callbacks=[search.Pruner(self.space, trials)] if self.effort.prune else [])

    def _open(self, path: Path) -> list[Trial]:
        """The trials so far, if they belong to this very search."""
        space = {name: dict(each) if isinstance(each, Range) else each for name, each in self.space.items()}
        effort = self.effort.model_dump(exclude={"trials", "finalists", "seeds"})
        facts = self.base.facts | plain({"space": space, **effort})
        if (path / DESCRIPTION).exists():
            refuse_changes(path, "a search", read_document(path / DESCRIPTION, Description).facts, facts)
        else:
            write_document(path / DESCRIPTION, Description(facts=facts))
        trials = [read_document(file, Trial) for file in sorted(path.glob("trials/[0-9]*.json"))]
        if any(
            trial.number != place or trial.point.keys() != space.keys() for place, trial in enumerate(trials)
        ):
            raise UsageError(
                f"Some trials in {path / 'trials'} are missing or damaged. Choose another --out."
            )
        return trials


def _space_for(cell: Cell, agent: str, given: Mapping[str, Any] | None) -> Space:
    fixed = {*cell.settings, *own_settings(cell.agent)}
    if given is None:
        given = {name: values for name, values in search.default_space(agent).items() if name not in fixed}
    space = search.parsed_space(given)
    if both := sorted(fixed & space.keys()):
        raise UsageError(f"{both[0]} is both set and searched. Leave it out of one of the two.")
    if not space:
        raise UsageError(
            f"There is nothing to search for {agent}. Give a space, or hold fewer settings fixed."
        )
    return space


def _run_path(path: Path, trial: Trial) -> Path:
    return path / "trials" / f"{trial.number:04}"


def _ended(trial: Trial, run: Path, outcome: Outcome) -> Trial:
    if outcome.error:
        return trial.model_copy(update={"state": "failed", "error": outcome.error})
    return Trial(
        number=trial.number,
        point=trial.point,
        state="pruned" if outcome.score is None else "complete",
        score=outcome.score,
        evaluations=load_run(run).history.evaluations.columns()["return"].tolist(),
    )
