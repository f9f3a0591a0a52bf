"""The study folder: a manifest of what it should hold, and an ordinary run folder for each run."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import Field

from bowstring.core.errors import UsageError
from bowstring.core.files import inert, locked, replacing, writing_to
from bowstring.core.validation import CUSTOM, Count, Settings, validated

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
MANIFEST = "study.json"
OUTCOME = "outcome.json"
DESCRIPTION = "tuning.json"
MAX_RUNS = 100_000
MAX_JSON_BYTES = 100_000_000

Document = TypeVar("Document", bound=Settings)


class Configuration(Settings):
    """One variant on one environment."""

    env: str
    variant: str
    agent: str
    env_id: str = ""
    exact: bool = False
    """Whether its runs are scored exactly."""
    seeds: list[Annotated[int, Field(ge=0)]]
    settings: dict[str, Any]
    """Every setting of the runs and their agent as it was resolved, apart from the seed."""

    @property
    def facts(self) -> dict[str, Any]:
        """What two runs must share to count as seeds of the same thing."""
        return {"agent": self.agent, "env": self.env_id, **self.settings, "exact scoring": self.exact}


class Manifest(Settings):
    format: int = FORMAT
    score_episodes: Count = 100
    configurations: list[Configuration]


class Description(Settings):
    """Of a search, whose folder holds its trials and the studies that chose and tested its winner."""

    format: int = FORMAT
    facts: dict[str, Any]
    """What must stay the same for trials to be comparable."""
    winner: int | None = None


class Outcome(Settings):
    """What became of one run. It has a score or an error, unless it was stopped early on purpose."""

    score: float | None = None
    exact: bool = False
    """Whether the score is the policy's exact expected return, as against a mean over episodes."""
    recent_return: float | None = None
    steps: int | None = None
    seconds: float | None = None
    steps_to_threshold: int | None = None
    seconds_to_threshold: float | None = None
    note: str | None = None
    """What a reader must know to trust the score."""
    error: str | None = None
    traceback: str | None = None


class StudyFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()

    @property
    def holds_study(self) -> bool:
        return (self.path / MANIFEST).is_file()

    def run_path(self, configuration: Configuration, seed: int) -> Path:
        names = (file_name(configuration.env), file_name(configuration.variant))
        return self.path.joinpath("runs", *names, f"seed-{seed}")

    def read_manifest(self) -> Manifest:
        if not self.holds_study:
            reason = f"it has no {MANIFEST}" if self.path.exists() else "it does not exist"
            raise UsageError(f"{self.path} is not a study: {reason}.")
        manifest = read_document(self.path / MANIFEST, Manifest)
        refuse_too_many(sum(len(each.seeds) for each in manifest.configurations))
        return manifest

    def extend_manifest(self, asked: Manifest) -> None:
        """A study can gain seeds, variants and environments, or be run in part. Nothing in it can change."""
        if not self.holds_study:
            return write_document(self.path / MANIFEST, asked)
        saved = self.read_manifest()
        old, new = ({(each.env, each.variant): each for each in one.configurations} for one in (saved, asked))
        if not (old.keys() <= new.keys() or new.keys() <= old.keys()):
            env, variant = next(key for key in old if key not in new)
            raise UsageError(
                f"{self.path} holds another study, with {variant} on {env}. Choose another --out."
            )
        for key in filter(old.__contains__, list(new)):
            refuse_changes(
                self.path,
                f"{key[1]} on {key[0]}",
                old[key].facts | {"score_episodes": saved.score_episodes},
                new[key].facts | {"score_episodes": asked.score_episodes},
            )
            new[key] = new[key].model_copy(update={"seeds": sorted({*old[key].seeds, *new[key].seeds})})
        merged = list((new if len(new) > len(old) else old | new).values())
        refuse_too_many(sum(len(each.seeds) for each in merged))
        return write_document(self.path / MANIFEST, asked.model_copy(update={"configurations": merged}))


def study_in(folder: str | Path) -> Path | None:
    """The folder itself if it is a study, or the test of the winner if it is a search."""
    path = Path(folder).expanduser()
    if not (path / DESCRIPTION).is_file():
        return path if StudyFolder(path).holds_study else None
    if (winner := read_document(path / DESCRIPTION, Description).winner) is None:
        raise UsageError(f"The search in {path} has no winner yet. Repeat its command to finish it.")
    return round_path(path, "rescored", [winner])


def round_path(search: Path, name: str, trials: Iterable[int]) -> Path:
    """More trials may bring other contenders, so a round's folder is named after its own."""
    return search / "-".join([name, *map(str, trials)])


@contextmanager
def claimed(folder: Path, marker: str) -> Iterator[None]:
    """Hold `folder` against other processes. It must be empty, or have the file `marker` from last time."""
    with writing_to(folder):
        is_used = folder.exists() and (folder.is_file() or any(folder.glob("[!.]*")))
        if is_used and not (folder / marker).is_file():
            raise UsageError(f"{folder} is in use for something else. Choose another --out.")
    with locked(folder):
        yield


def refuse_changes(folder: Path, subject: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    for name in {**new, **old}:
        if old.get(name) != new.get(name):
            raise UsageError(
                f"{folder} holds {subject} with {name} {old.get(name)!s:.80}, and this asks for "
                f"{new.get(name)!s:.80}. Choose another --out."
            )


def read_outcome(run: Path) -> Outcome | None:
    try:
        return read_document(run / OUTCOME, Outcome) if (run / OUTCOME).is_file() else None
    except UsageError as error:
        raise UsageError(f"{error}\nDelete that file, and the study will score its run again.") from error


def file_name(label: str) -> str:
    """A name that cannot lead out of its folder. If anything had to be cut, a digest stands for it."""
    label = label.replace(" ", "_")
    name = re.sub(r"[^A-Za-z0-9_.=+-]+", "-", label)[:80].strip(".-")
    digest = hashlib.sha256(label.encode(errors="replace")).hexdigest()[:8]
    return name if name and name == label else f"{name or 'x'}-{digest}"


def refuse_too_many(runs: int) -> None:
    if runs > MAX_RUNS:
        raise UsageError(f"This study has {runs:,} runs, and the limit is {MAX_RUNS:,}. Split it.")


def plain(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values as they come back from a JSON file."""
    return json.loads(json.dumps(values, default=lambda value: getattr(value, "tolist", lambda: CUSTOM)()))


def read_document(file: Path, model: type[Document]) -> Document:
    try:
        if file.stat().st_size > MAX_JSON_BYTES:
            raise ValueError(f"it is over the limit of {MAX_JSON_BYTES:,} bytes")
        values = json.loads(file.read_bytes())
        found = int(values.get("format", FORMAT))
    except (OSError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(f"Cannot read {file}: {error}.") from error
    if found > FORMAT:
        raise UsageError(f"{file} has format {found}, and this Bowstring reads up to {FORMAT}. Upgrade it.")
    return validated(model, values, str(file))


def write_document(file: Path, document: Settings) -> None:
    write_text(file, document.model_dump_json(indent=1) + "\n")


def write_table(file: Path, table: "pd.DataFrame") -> None:
    """CSV in which no text can be taken for a spreadsheet's formula."""
    write_text(file, table.map(inert).to_csv(index=False, lineterminator="\n"))


def write_text(file: Path, text: str) -> None:
    with writing_to(file.parent):
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as scratch:
            scratch.write_text(text, encoding="utf-8", newline="")
