"""What the training loop needs from either collector."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from bowstring.core.errors import UsageError
from bowstring.core.memory import gigabytes, memory_allowance
from bowstring.training.iteration import Carry

Restore = Callable[[Any], Any]
"""Fills a pytree of shapes from a checkpoint."""


class Trace(NamedTuple):
    """The environments' own account of their steps, each `[time, envs]`, from which episodes are totalled."""

    reward: np.ndarray
    ended: np.ndarray
    cost: np.ndarray
    """NaN where the environment reports none."""


class Collector(Protocol):
    @property
    def carry(self) -> Carry:
        """Valid until the next `advance`, which reuses its memory."""

    @property
    def state(self) -> dict[str, Any]:
        """All that a checkpoint must hold: `"carry"`, and the environments if they can be saved."""

    def advance(self, iterations: int) -> Trace:
        """Collect and digest at least one block and at most `iterations`."""


def first_state(start: Any, arguments: tuple[Any, ...], restore: Restore | None) -> Any:
    """Run the jitted `start`, or restore what it would give, once that is known to fit in memory."""
    shapes = start.eval_shape(*arguments)
    size = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))
    if size > memory_allowance():
        raise UsageError(
            f"This run needs {gigabytes(size)}, and this machine can spare {gigabytes(memory_allowance())}. "
            "Lower hidden, buffer_size or n_envs."
        )
    return start(*arguments) if restore is None else restore(shapes)
