"""Gymnasium spaces as JSON, so that a saved policy needs neither its environment nor pickle."""

import math
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from bowstring.core.errors import UsageError

MAX_DEPTH = 16
MAX_ELEMENTS = 20_000_000


def describe_space(space: Space, depth: int = 0) -> dict[str, Any]:
    if depth > MAX_DEPTH:
        raise UsageError(f"The space is nested deeper than the limit of {MAX_DEPTH} levels.")
    match space:
        case spaces.Box():
            bounds = {"low": _compact(space.low), "high": _compact(space.high)}
            return {"type": "Box", "shape": list(space.shape), "dtype": space.dtype.name, **bounds}
        case spaces.Discrete():
            return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
        case spaces.MultiDiscrete():
            sizes = {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
            return {"type": "MultiDiscrete", "dtype": np.dtype(space.dtype).name, **sizes}
        case spaces.MultiBinary():
            return {"type": "MultiBinary", "shape": list(space.shape)}
        case spaces.Tuple():
            return {"type": "Tuple", "parts": [describe_space(part, depth + 1) for part in space]}
        case spaces.Dict():
            parts = [[key, describe_space(space[key], depth + 1)] for key in sorted(space.keys(), key=str)]
            return {"type": "Dict", "parts": parts}
    raise UsageError(
        f"Bowstring cannot use a {type(space).__name__} space. It takes Box, Discrete, MultiDiscrete and "
        "MultiBinary, and for observations also Dict and Tuple of those."
    )


def build_space(description: dict[str, Any]) -> Space:
    if math.prod(description.get("shape", ())) > MAX_ELEMENTS:
        raise UsageError(f"A space of shape {description['shape']} is over the limit of {MAX_ELEMENTS:,}.")
    match description:
        case {"type": "Box", "shape": shape, "dtype": dtype, "low": low, "high": high}:
            low, high = (np.broadcast_to(np.array(bound, dtype), shape).copy() for bound in (low, high))
            return spaces.Box(low, high, tuple(shape), dtype)
        case {"type": "Discrete", "n": n, "start": start}:
            return spaces.Discrete(n, start=start)
        case {"type": "MultiDiscrete", "nvec": nvec, "start": start, "dtype": dtype}:
            return spaces.MultiDiscrete(nvec, dtype, start=start)
        case {"type": "MultiBinary", "shape": shape}:
            return spaces.MultiBinary(shape)
        case {"type": "Tuple", "parts": parts}:
            return spaces.Tuple(build_space(part) for part in parts)
        case {"type": "Dict", "parts": parts}:
            return spaces.Dict([(key, build_space(part)) for key, part in parts])
    raise UsageError(f"This does not describe a space: {description!r:.80}")


def categories(space: Space) -> tuple[np.ndarray, np.ndarray]:
    """The size and the first value of each element of a discrete space, in the space's shape."""
    if isinstance(space, spaces.MultiBinary):
        return np.full(space.shape, 2), np.zeros(space.shape, int)
    assert isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
    return np.asarray(space.n if isinstance(space, spaces.Discrete) else space.nvec), np.asarray(space.start)


def is_bounded(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Environments write the largest float, or a number near it, when they mean no bound."""
    return (np.abs(low) < 1e30) & (np.abs(high) < 1e30)


def _compact(bound: np.ndarray) -> Any:
    """Drop the axes along which a bound repeats. JSON has no infinity, so that is spelled out."""
    while bound.ndim and bound.size and (bound == bound[0]).all():
        bound = np.asarray(bound[0])
    return bound.tolist() if np.isfinite(bound).all() else bound.astype(str).tolist()
