"""Tuning in three rounds, each on its own seeds: trials, a final among the best, and a test of the winner."""

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from bowstring.core.errors import TrainingError, import_extra
from bowstring.core.validation import CUSTOM
from bowstring.studies.comparison import complete_study
from bowstring.studies.design import Cell, Design, own_settings
from bowstring.studies.dispatch import suitable_workers
from bowstring.studies.entrants import checked_recipe, entrants_of
from bowstring.studies.execution import Execution
from bowstring.studies.folder import (
    DESCRIPTION,
    Description,
    claimed,
    plain,
    read_document,
    round_path,
    write_document,
    write_table,
    write_text,
)
from bowstring.studies.search import Trial, values_at
from bowstring.studies.study import Study
from bowstring.studies.trials import FIRST_TRIAL_SEED, Effort, Search
from bowstring.studies.workers import Worker

BEST = "best.yaml"
FINAL_SEEDS = range(FIRST_TRIAL_SEED - 3, FIRST_TRIAL_SEED)


@dataclass(frozen=True, eq=False)
class Tuning:
    best: dict[str, Any]
    """The winner's settings, as `train` takes them."""
    trials: pd.DataFrame
    """A row for each trial: its state, its score and the values that it tried."""
    rescored: Study
    """The variants `tuned` and `defaults` on fresh seeds. Earlier scores were partly luck."""
    config: Path | None
    """The YAML file that holds `best`."""

    @property
    def verdict(self) -> str:
        return self.rescored.verdicts[self.rescored.envs[0]]

    def __repr__(self) -> str:
        return f"Best of {len(self.trials):,} trials: {self.best}\n{self.verdict}"


def run_tuning(
    cell: Cell, space: Mapping[str, Any] | None, effort: Effort, execution: Execution, local: Sequence[Worker]
) -> Tuning:
    import_extra("optuna", "tune")
    search = Search(cell, space, effort)
    with (
        execution.folder() as path,
        suitable_workers(execution, local, [search.sample]) as workers,
        claimed(path, DESCRIPTION),
    ):

        def compare(name: str, trials: Sequence[Trial], cells: list[Cell], seeds: Iterable[int]) -> Study:
            folder = round_path(path, name, (trial.number for trial in trials))
            entrants = entrants_of(Design(cells, list(seeds), effort.score_episodes))
            return complete_study(entrants, effort.score_episodes, folder, workers, execution)

        trials = search.run(path, workers, execution)
        table = pd.DataFrame(
            trial.model_dump(include={"number", "state", "score", "error"})
            | values_at(search.space, trial.point)
            for trial in trials
        )
        write_table(path / "trials.csv", table)
        winner, *others = finalists = ranked(trials)[: effort.finalists]
        if others:
            final = compare("final", finalists, [search.cell_of(each) for each in finalists], FINAL_SEEDS)
            winner = finalists[steadiest(final.summary)]
        tuned = search.cell_of(winner, "tuned")
        rescored = compare(
            "rescored", [winner], [tuned, cell._replace(variant="defaults")], range(effort.seeds)
        )
        tuning = Tuning(tuned.settings, table, rescored, path / BEST if execution.out else None)
        heading = f"# Trial {winner.number} of {len(trials)}, on fresh seeds: {tuning.verdict}\n"
        write_text(path / BEST, heading + _settings_file(tuned))
        description = read_document(path / DESCRIPTION, Description)
        write_document(path / DESCRIPTION, description.model_copy(update={"winner": winner.number}))
    return tuning


def ranked(trials: Sequence[Trial]) -> list[Trial]:
    """Complete trials, best first. Scores often tie at a ceiling, and then the sooner learner leads."""
    complete = [trial for trial in trials if trial.state == "complete"]
    if not complete:
        raise TrainingError(f"Every trial failed. The first said: {trials[0].error}")
    return sorted(complete, key=lambda trial: (trial.score, np.mean(trial.evaluations or 0)), reverse=True)


def steadiest(summary: pd.DataFrame) -> int:
    """The row with the fewest failed runs, and among those the first with the highest mean."""
    return int(summary.sort_values(["failed", "mean"], ascending=[True, False], kind="stable").index[0])


def _settings_file(cell: Cell) -> str:
    """What `train --config` takes. The user's own code cannot be written down, and must be passed again."""
    spec = checked_recipe(cell).spec
    content = {
        "agent": CUSTOM if spec.custom_agent else spec.agent,
        "env": CUSTOM if spec.custom_env else spec.env,
    }
    content |= {name: spec.settings[name] for name in sorted(own_settings(cell.agent))}
    for name, value in plain(cell.settings).items():
        content[name] = spec.settings.get(name, value) if value == CUSTOM else value
    text = io.StringIO()
    YAML().dump({name: value for name, value in content.items() if value != CUSTOM}, text)
    return text.getvalue()
