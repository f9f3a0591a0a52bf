"""The study folder: a manifest of what it should hold, and an ordinary run folder for each run."""

import hashlib
import json
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field

from bowstring.core.errors import UsageError
from bowstring.core.files import replacing, writing_to
from bowstring.core.validation import Count, Settings, validated

FORMAT = 1
MANIFEST = "study.json"
OUTCOME = "outcome.json"
MAX_RUNS = 100_000
MAX_JSON_BYTES = 100_000_000

Document = TypeVar("Document", bound=Settings)


class Configuration(Settings):
    """One variant on one environment."""

    env: str
    variant: str
    agent: str
    seeds: list[Annotated[int, Field(ge=0)]]
    settings: dict[str, Any]
    """Every setting of the runs and their agent as it was resolved, apart from the seed."""


class Manifest(Settings):
    format: int = FORMAT
    score_episodes: Count = 100
    configurations: list[Configuration]


class Outcome(Settings):
    """What became of one run. It has a score or an error."""

    score: float | None = None
    exact: bool = False
    """Whether the score is the policy's exact expected return, as against a mean over episodes."""
    recent_return: float | None = None
    steps: int | None = None
    seconds: float | None = None
    steps_to_threshold: int | None = None
    seconds_to_threshold: float | None = None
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

    def write_manifest(self, manifest: Manifest) -> None:
        write_document(self.path / MANIFEST, manifest)


def read_outcome(run: Path) -> Outcome | None:
    return read_document(run / OUTCOME, Outcome) if (run / OUTCOME).is_file() else None


def file_name(label: str) -> str:
    """A name that cannot lead out of its folder. If anything had to be cut, a digest stands for it."""
    label = label.replace(" ", "_")
    name = re.sub(r"[^A-Za-z0-9_.=+-]+", "-", label)[:80].strip(".-")
    digest = hashlib.sha256(label.encode(errors="replace")).hexdigest()[:8]
    return name if name and name == label else f"{name or 'x'}-{digest}"


def refuse_too_many(runs: int) -> None:
    if runs > MAX_RUNS:
        raise UsageError(f"This study has {runs:,} runs, and the limit is {MAX_RUNS:,}. Split it.")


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


def write_text(file: Path, text: str) -> None:
    with writing_to(file.parent):
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as scratch:
            scratch.write_text(text, encoding="utf-8", newline="")
