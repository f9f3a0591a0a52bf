"""Every random stream of a run, derived from its seed and a purpose so that none overlaps another."""

from enum import IntEnum

import jax
import numpy as np
from jaxtyping import ArrayLike, PRNGKeyArray, UInt32

from bowstring.core.generator import GENERATOR


class Purpose(IntEnum):
    INITIALISE = 0
    ACT = 1
    LEARN = 2
    ENVIRONMENT = 3
    NOISE = 4
    EVALUATE = 5


def key_table(seed: int) -> UInt32[np.ndarray, "purposes 2"]:
    return np.stack([np.random.SeedSequence([seed, purpose]).generate_state(2) for purpose in Purpose])


def key_for(table: ArrayLike, purpose: Purpose, step: ArrayLike | None = None) -> PRNGKeyArray:
    key = jax.random.wrap_key_data(jax.numpy.asarray(table)[purpose], impl=GENERATOR)
    return key if step is None else jax.random.fold_in(key, step)


def gymnasium_seed(seed: int, purpose: Purpose, index: int, step: int = 0) -> int:
    """A seed for `reset` that fits a signed 32-bit integer, as some simulators need."""
    return int(np.random.SeedSequence([seed, purpose, index, step]).generate_state(1)[0] >> 1)
