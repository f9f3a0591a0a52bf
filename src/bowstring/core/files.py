"""Reading people's YAML, and writing files so that a crash never damages the last copy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from bowstring.core.errors import UsageError

MAX_YAML_BYTES = 1_000_000
MAX_YAML_DEPTH = 20
MAX_YAML_VALUES = 200_000


def read_yaml(path: str | Path) -> dict[str, Any]:
    """The mapping in a YAML 1.2 file, in which `1e-3` is a number. No tag builds an object."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_YAML_BYTES + 1)
        if len(content) > MAX_YAML_BYTES:
            raise UsageError(f"{path} is over the limit of {MAX_YAML_BYTES:,} bytes for a YAML file.")
        _refuse_oversized(path, content)
        document = YAML(typ="safe", pure=True).load(content)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except YAMLError as error:
        raise UsageError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(document, dict | None):
        raise UsageError(f"{path} should hold lines of the form `name: value`.")
    return document or {}


def _refuse_oversized(path: Path, content: bytes) -> None:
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
                f"{path} is over the limit of {MAX_YAML_DEPTH} levels or {MAX_YAML_VALUES:,} values."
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
