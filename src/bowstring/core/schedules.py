"""Values that change over a run, and the clock that they follow."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray
from pydantic import model_validator

from bowstring.core.traced import Fraction, NonNegative, TracedSettings


class Clock(NamedTuple):
    step: Int[Array, ""]
    """Environment steps so far, over all environments."""
    progress: Float[Array, ""]
    """The share of the run's budget that is spent."""
    key: PRNGKeyArray
    """The same at every step, for noise that lasts."""


class Schedule(TracedSettings):
    """A straight line from `start` to `end` over the first share `over` of a run, and level after it.

    It can be written as one number, as `"start:end"` or `"start:end:over"`, or as a list of those.
    """

    start: NonNegative
    end: NonNegative
    over: Fraction = 1.0

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        if isinstance(value, dict | Schedule):
            return value
        parts = value if isinstance(value, list | tuple) else str(value).split(":")
        if callable(value) or not 1 <= len(parts) <= 3:
            raise ValueError('It needs a number, or a schedule such as "1e-3:0" (start:end)')
        return {"end": parts[0], **dict(zip(("start", "end", "over"), parts, strict=False))}

    def __call__(self, clock: Clock) -> Float[Array, ""]:
        done = jnp.where(clock.progress < self.over, clock.progress / self.over, 1.0)
        return self.start + done * (self.end - self.start)

    def __str__(self) -> str:
        return f"{self.start:g}" if self.start == self.end else f"{self.start:g}:{self.end:g}:{self.over:g}"


def constant(value: float) -> Schedule:
    return Schedule(start=value, end=value)


def crossings(before: Array, after: Array, period: int) -> Int[Array, ""]:
    """How many multiples of `period` lie in (before, after]. A test by modulo would skip some."""
    return jax.lax.div(after, period) - jax.lax.div(before, period)


def leeway(before: Array, after: Array) -> Float[Array, ""]:
    """The factor by which the scale of returns may change between two shares of a run.

    A new scale changes what every learned output means, so it may move only while there is time to relearn:
    freely at first, and hardly at all near the end.
    """
    return jnp.where(before < 0.1, jnp.inf, jnp.exp(50 * (1 - before) ** 2 * (after - before)))
