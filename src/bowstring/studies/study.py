"""The results of a study as tables. Reading them builds no policy and imports no JAX."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bowstring.core.errors import UsageError
from bowstring.studies import verdicts
from bowstring.studies.folder import Outcome, StudyFolder, read_outcome, write_table
from bowstring.studies.statistics import iqm_interval, mean_interval

MEASURES = ("score", "recent_return", "steps", "seconds", "steps_to_threshold", "seconds_to_threshold")
TABLES = ("summary", "pairs", "results")
CURVE = ("step", "seconds", "return")


class Study:
    def __init__(self, folder: str | Path) -> None:
        source = StudyFolder(folder)
        manifest = source.read_manifest()
        self.folder: Path | None = source.path
        self.configurations = manifest.configurations
        """Each variant on each environment, with its `agent`, `seeds` and resolved `settings`."""
        self.score_episodes = manifest.score_episodes
        rows = [
            {"env": each.env, "variant": each.variant, "agent": each.agent, "seed": seed}
            | _row(source.run_path(each, seed))
            for each in self.configurations
            for seed in each.seeds
        ]
        if not rows:
            raise UsageError(f"The study in {source.path} lists no runs.")
        self.results = pd.DataFrame(rows).astype(dict.fromkeys(MEASURES, float))
        """A row for each run. Its `status` is finished, failed (see `error`) or missing (not yet done)."""

    @property
    def envs(self) -> list[str]:
        return list(dict.fromkeys(each.env for each in self.configurations))

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(each.variant for each in self.configurations))

    @property
    def failures(self) -> pd.DataFrame:
        return self.results[self.results["status"] == "failed"]

    @property
    def notes(self) -> list[str]:
        """What a reader must know to trust the scores: the first `note` of each variant on an environment."""
        return [
            f"{len(notes):,} of {len(runs):,} runs of {variant} on {env}: {notes.iloc[0]}"
            for (env, variant), runs in self.results.groupby(["env", "variant"], sort=False)
            if len(notes := runs["note"].dropna())
        ]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each variant on each environment, with 95% intervals over its finished `seeds`.

        `reached` counts the seeds that reached the threshold. The steps and seconds to it are medians in
        which the other seeds count as slowest, so they are NaN unless more than half reached it.
        """
        groups = self.results.groupby(["env", "variant"], sort=False)
        return pd.DataFrame(
            [{"env": env, "variant": name} | _summarised(runs) for (env, name), runs in groups]
        )

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """On each environment, each `variant` against each `other`, as `verdicts.Pair` describes."""
        rows = [(env, *pair) for env, scores in self._scores() for pair in verdicts.pairs(scores)]
        return pd.DataFrame(rows, columns=["env", *verdicts.Pair._fields])

    @cached_property
    def verdicts(self) -> dict[str, str]:
        """For each environment, which variant is best, in words."""
        failed = self.failures.groupby(["env", "variant"]).size().to_dict()
        return {
            env: verdicts.verdict(scores, {name: failed.get((env, name), 0) for name in scores})
            for env, scores in self._scores()
        }

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Each finished run's log: `step`, `seconds` and the mean `return` of the last 20 episodes."""
        runs = self.results[self.results["status"] == "finished"]
        logs = [_read_curve(Path(run.folder), run.steps) for run in runs.itertuples()]
        names = runs.loc[runs.index.repeat([len(log) for log in logs]), ["env", "variant", "seed"]]
        values = np.concatenate([np.empty((0, len(CURVE))), *logs])
        return names.reset_index(drop=True).join(pd.DataFrame(values, columns=CURVE).astype({"step": int}))

    def write_tables(self) -> None:
        assert self.folder
        for name in TABLES:
            write_table(self.folder / f"{name}.csv", getattr(self, name))

    def detach(self) -> None:
        """Take in all that is still on disk, ahead of the folder's removal."""
        self.curves = self.curves
        self.folder = self.results["folder"] = None

    def to_dict(self) -> dict[str, Any]:
        tables = {name: getattr(self, name).to_dict("records") for name in TABLES}
        return {"out": self.folder, "verdicts": self.verdicts, "notes": self.notes, **tables}

    def __repr__(self) -> str:
        counts = ", ".join(
            f"{count:,} {name}" for name, count in self.results["status"].value_counts().items()
        )
        return "\n".join(
            [f"Study of runs: {counts}", *(f"{env}: {text}" for env, text in self.verdicts.items())]
        )

    def _scores(self) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
        for env, runs in self.results.groupby("env", sort=False):
            by_variant = runs.groupby("variant", sort=False)["score"]
            yield env, {name: scores.dropna().to_numpy() for name, scores in by_variant}


def load_study(folder: str | Path) -> Study:
    """Open a study folder, finished or not. This imports nothing and runs none of its contents."""
    return Study(folder)


def _row(run: Path) -> dict[str, Any]:
    outcome = read_outcome(run)
    status = "missing" if outcome is None else "failed" if outcome.score is None else "finished"
    return {"status": status, **(outcome or Outcome()).model_dump(exclude={"traceback"}), "folder": str(run)}


def _summarised(runs: pd.DataFrame) -> dict[str, Any]:
    finished = runs[runs["status"] == "finished"]
    row: dict[str, Any] = {"seeds": len(finished), "failed": int((runs["status"] == "failed").sum())}
    for name, interval in (("mean", mean_interval), ("iqm", iqm_interval)):
        row |= zip(
            (name, f"{name}_low", f"{name}_high"), map(float, interval(finished["score"])), strict=True
        )
    row["recent_return"] = finished["recent_return"].mean()
    row["seconds"] = finished["seconds"].median()
    row["reached"] = int(finished["steps_to_threshold"].count())
    for name in ("steps_to_threshold", "seconds_to_threshold"):
        median = finished[name].fillna(np.finfo(np.float32).max).median()
        row[name] = median if 2 * row["reached"] > len(finished) else np.nan
    return row


def _read_curve(run: Path, steps: float) -> np.ndarray:
    """Up to the `steps` at which it was scored, as it may have been resumed since."""
    try:
        log = pd.read_csv(run / "log.csv", usecols=CURVE, dtype=float)[list(CURVE)].to_numpy()
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {run / 'log.csv'}: {error}") from error
    return log[~(log[:, 0] > steps)]
