"""Pytrees as named arrays, and files of those. Nothing here can run code."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from bowstring.core.errors import UsageError
from bowstring.core.files import replacing

Tensors = Mapping[str, np.ndarray]


def to_tensors(prefix: str, tree: PyTree) -> dict[str, np.ndarray]:
    """Views, where the arrays are on the CPU: copy what must outlast the next step of training."""
    return {_name(prefix, path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}


def from_tensors(prefix: str, shapes: PyTree, tensors: Tensors) -> PyTree:
    def restore(path: Any, wanted: Any) -> np.ndarray:
        name = _name(prefix, path)
        found = tensors.get(name)
        if found is None or found.dtype != wanted.dtype or found.shape != wanted.shape:
            raise UsageError(
                f"The saved arrays do not fit this agent and environment: {name} should have shape "
                f"{wanted.shape}, and {'is missing' if found is None else f'has {found.shape}'}."
            )
        return found

    return jax.tree.map_with_path(restore, shapes)


def write_tensors(path: Path, tensors: Tensors, description: str) -> None:
    """Rows of zeros at the end of an array, such as replay not yet filled, take no room."""
    stored = {
        name: _without_unused_rows(array) if name.startswith("state/") else array
        for name, array in tensors.items()
    }
    rows = {name: len(array) for name, array in tensors.items() if stored[name].shape != array.shape}
    with replacing(path) as scratch:
        try:
            contiguous = {name: np.asarray(array, order="C") for name, array in stored.items()}
            scratch.touch()
            usual_mode = scratch.stat().st_mode  # safetensors would leave the file private to its owner
            save_file(contiguous, scratch, {"run": description, "rows": json.dumps(rows)})
            scratch.chmod(usual_mode)
        except SafetensorError as error:
            raise OSError(str(error)) from error


def read_tensors(path: Path, wanted: Callable[[str], bool]) -> tuple[dict[str, np.ndarray], str]:
    """The arrays whose names are `wanted`, and the description stored with them."""
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata()
            tensors = {name: file.get_tensor(name) for name in file.keys() if wanted(name)}  # noqa: SIM118
        for name, rows in json.loads(metadata["rows"]).items():
            if name in tensors:
                stored = tensors[name]
                tensors[name] = np.zeros((rows, *stored.shape[1:]), stored.dtype)
                tensors[name][: len(stored)] = stored
        return tensors, metadata["run"]
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error}") from error
    except (SafetensorError, LookupError, TypeError, ValueError, MemoryError) as error:
        raise UsageError(
            f"{path} is truncated, damaged or not Bowstring's ({error}). Nothing was changed."
        ) from error


def _name(prefix: str, path: Any) -> str:
    return f"{prefix}/{jax.tree_util.keystr(path, simple=True, separator='/')}"


def _without_unused_rows(array: np.ndarray) -> np.ndarray:
    """Searches from the end in strides, so that a full buffer costs next to nothing."""
    end, stride = len(array) if array.size > 4096 else 0, 1024
    while end > stride and not np.ascontiguousarray(array[end - stride : end]).view(np.uint8).any():
        end -= stride
    return array[:end] if end else array
