"""`bowstring compare`."""

import hashlib
import math
import re
import shlex
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bowstring.cli.flags import named_object, split_flags
from bowstring.cli.output import HELP_FLAGS, Result
from bowstring.core.errors import UsageError

if TYPE_CHECKING:
    from bowstring.studies.study import Study

WHERE = """  --out DIR             The folder. The same command again finishes only what is missing there.
                        By default a folder under runs/ that is named after the command.
  --cluster ADDRESS     Run on a Ray cluster: HOST:PORT, ray://HOST:PORT or auto.
  --processes N         Runs at once. By default one for each core; 0 runs them in this process.
  --score-episodes N    Episodes that score each run, where its exact score is not known. [100]
  --no-progress         Show no progress."""
USAGE = f"""usage: bowstring compare [STUDY.yaml] [--agents A B] [--envs E F] [settings]

Train agents x variants x grid x environments x seeds on all cores, and say which is better.
Flags override the study file.

  --agents A B          Names from `bowstring list`, labels from the file, or module:name.
  --envs E F            Gymnasium ids, labels from the file, module:Name-v0 or module:function.
  --seeds N             How many seeds, or several numbers for those very seeds. [5]
  --steps N             Steps in each run. Any other flag of `bowstring train` also applies to all runs.
  --grid.NAME A B       Try each of these values, as in --grid.n-step 1 3 or --grid.bonus.beta 0.1 1.
  --vectorize           Train a configuration's seeds as one program. By default only on a GPU.
{WHERE}"""
# These may change from one command to the next, and it is still the same study.
NOT_IDENTITY = ("seeds", "trials", "finalists", "cluster", "processes", "vectorize", "progress")
MOST_FAILURES_SHOWN = 10


def main(arguments: Sequence[str]) -> Result:
    if HELP_FLAGS & set(arguments):
        return Result({"help": USAGE}, USAGE)
    from bowstring.api.studies import compare

    files, settings = split_flags(arguments)
    if len(files) > 1:
        raise UsageError("compare takes one study file, or flags: --agents dqn ppo --envs CartPole-v1")
    file = files[0] if files else settings.pop("config", None)
    for name in ("agent", "env"):
        if name in settings:
            settings[f"{name}s"] = settings.pop(name)
    if isinstance(grid := settings.get("grid"), dict):  # a flag with one value gives no list
        settings["grid"] = {
            name: each if isinstance(each, list | dict) else [each] for name, each in grid.items()
        }
    subjects = {name: _listed(name, settings[name]) for name in ("agents", "envs") if name in settings}
    names = [Path(file).stem] if file else [each for listed in subjects.values() for each in listed]
    settings.setdefault("out", default_folder(names, settings))
    settings |= {
        name: [{text: named_object(text)} if ":" in text else text for text in listed]
        for name, listed in subjects.items()
    }
    with notes_withheld():
        study = compare(**{**with_own_code(settings), "config": file})
    footer = f"Saved. For curves and figures: bowstring report {shlex.quote(str(study.folder))}"
    return Result(
        study.to_dict(), f"{describe_study(study)}\n\n{footer}", status=int(len(study.failures) > 0)
    )


@contextmanager
def notes_withheld() -> Iterator[None]:
    """`describe_study` lists what the Python call warns of."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"[\d,]+ of [\d,]+ runs ")
        yield


def default_folder(names: Sequence[str], settings: Mapping[str, Any]) -> Path:
    """The same for the same command, so that repeating it carries on."""
    stem = re.sub(r"[^\w.-]+", "-", "-".join(names))[:60].strip(".")
    identity = sorted(item for item in settings.items() if item[0] not in NOT_IDENTITY)
    return Path(
        "runs", f"{stem}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:6]}" if identity else stem
    )


def with_own_code(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: named_object(value) if name in ("encoder", "bonus") else value
        for name, value in settings.items()
    }


def describe_study(study: "Study") -> str:
    from bowstring.studies.verdicts import rounded

    def estimate(row: Any, name: str) -> str:
        value, low, high = (rounded(row[name + end]) for end in ("", "_low", "_high"))
        return value if low == "none" else f"{value} [{low}, {high}]"

    def reached(row: Any) -> str:
        when = f", at {row.steps_to_threshold:,.0f} steps and {row.seconds_to_threshold:.1f} s"
        return f"{row.reached} of {row.seeds}" + ("" if math.isnan(row.steps_to_threshold) else when)

    sections = []
    for env, rows in study.summary.groupby("env", sort=False):
        table = [[env, "Seeds", "Mean score [95%]", "IQM [95%]", "In training", "Reached the threshold"]]
        for _, row in rows.sort_values("mean", ascending=False, kind="stable").iterrows():
            scores = estimate(row, "mean"), estimate(row, "iqm"), rounded(row.recent_return)
            table.append([f"  {row.variant}", str(row.seeds), *scores, reached(row)])
        has_threshold = any(
            each.settings["threshold"] is not None for each in study.configurations if each.env == env
        )
        sections.append(
            f"{_aligned([row if has_threshold else row[:-1] for row in table])}\n{study.verdicts[env]}"
        )
    sections += study.notes
    if len(failures := study.failures):
        shown = failures.head(MOST_FAILURES_SHOWN).itertuples()
        lines = [f"  {run.variant} on {run.env}, seed {run.seed}: {run.error}" for run in shown]
        sections.append("\n".join([f"{len(failures):,} failed, all listed in results.csv:", *lines]))
    return "\n\n".join(sections)


def _aligned(table: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def _listed(name: str, value: Any) -> list[str]:
    if value is True:
        raise UsageError(f"--{name} needs at least one name.")
    return [str(each) for each in (value if isinstance(value, list) else [value])]
