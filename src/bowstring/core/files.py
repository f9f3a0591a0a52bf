"""Reading people's YAML, and writing files so that a crash never damages the last copy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from bowstring.core.errors import UsageError

MAX_YAML_BYTES = 1_000_000
MAX_YAML_DEPTH = 20
MAX_YAML_VALUES = 200_000
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def read_yaml(path: str | Path) -> dict[str, Any]:
    """The mapping in a YAML file."""
    try:
        with Path(path).open("rb") as file:
            document = parse_yaml(file.read(MAX_YAML_BYTES + 1), str(path))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if not isinstance(document, dict | None):
        raise UsageError(f"{path} should hold lines of the form `name: value`.")
    return document or {}


def parse_yaml(content: bytes, source: str) -> Any:
    """YAML 1.2, in which `1e-3` is a number. No tag builds an object."""
    if len(content) > MAX_YAML_BYTES:
        raise UsageError(f"{source} is over the limit of {MAX_YAML_BYTES:,} bytes for YAML.")
    try:
        _refuse_oversized(source, content)
        return YAML(typ="safe", pure=True).load(content)
    except YAMLError as error:
        cause = str(error).replace('"<byte string>"', "the file")
        raise UsageError(f"{source} is not valid YAML: {cause}") from error


def _refuse_oversized(source: str, content: bytes) -> None:
    """Count values as aliases would expand them, before anything is built."""
    values = 0
    open_collections: list[tuple[str | None, int]] = []
    anchored: dict[str | None, int] = {}
    for event in YAML(typ="safe", pure=True).parse(content):
        values += anchored.get(event.anchor, 1) if isinstance(event, AliasEvent) else 1
        if isinstance(event, CollectionStartEvent):
            open_collections.append((event.anchor, values))
            anchored[event.anchor] = MAX_YAML_VALUES  # an alias inside its own anchor never ends
        elif isinstance(event, CollectionEndEvent):
            anchor, values_before = open_collections.pop()
            anchored[anchor] = values - values_before
        if len(open_collections) > MAX_YAML_DEPTH or values > MAX_YAML_VALUES:
            raise UsageError(
                f"{source} is over the limit of {MAX_YAML_DEPTH} levels or {MAX_YAML_VALUES:,} values."
            )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write; it takes the place of `path` only once it is whole and on disk."""
    scratch = path.with_name(f".partial-{path.name}")
    try:
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Turn a full disk or a read-only folder into a short message."""
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"Cannot write to {folder}: {error.strerror or error}. What was saved there before is intact."
        ) from error


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make `folder` if need be, and keep other processes out. The lock dies with its process."""
    lock = filelock.FileLock(folder / ".lock", blocking=False)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise UsageError(f"Another process is working in {folder}. Wait for it, or stop it.") from None
    try:
        yield
    finally:
        lock.release()


def inert(cell: Any) -> Any:
    """A CSV cell whose text no spreadsheet will take for a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
