"""Catching the first value that would spoil a run, inside the compiled program."""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from bowstring.core.errors import TrainingError
from bowstring.core.observations import Layout, Observation
from bowstring.core.task import Codec
from bowstring.core.transition import Transition

DIVERGED = "Training diverged; a lower lr, or max_grad_norm, usually cures that."
BAD_OBSERVATION = "The observation is NaN, infinite or outside its discrete space. Check the environment."
BAD_ACTION = f"The action is NaN or infinite. {DIVERGED}"
BAD_WEIGHTS = f"The weights are NaN or infinite. {DIVERGED}"
# In the order of cause and effect within one step.
CAUSES = (
    BAD_OBSERVATION,
    BAD_ACTION,
    "The reward is NaN or infinite. Check the environment.",
    BAD_OBSERVATION,
    f"The loss is NaN or infinite. {DIVERGED}",
)
NO_FAULT = np.iinfo(np.int32).max


class Fault(NamedTuple):
    first_step: Int[Array, ""]
    """Where the faulty block began."""
    code: Int[Array, ""]
    """The step within that block times the number of causes, plus the cause."""

    @classmethod
    def none(cls) -> Self:
        return cls(jnp.int32(0), jnp.int32(NO_FAULT))

    @property
    def happened(self) -> Bool[Array, ""]:
        return self.code != NO_FAULT

    def updated(self, codec: Codec, first_step: Array, raw: Transition, metrics: Array) -> "Fault":
        layout = codec.observation.layout
        step = np.arange(raw.reward.size).reshape(raw.reward.shape) // codec.rows
        sound = (
            _is_sound(layout, raw.observation),
            jnp.isfinite(raw.action).all(axis=-1),
            jnp.isfinite(raw.reward),
            _is_sound(layout, raw.next_observation),
            jnp.isfinite(metrics) | (step < step.max()),
        )
        code = jnp.full(step.shape, NO_FAULT)
        for cause in reversed(range(len(CAUSES))):
            code = jnp.where(sound[cause], code, step * len(CAUSES) + cause)
        return Fault(
            jnp.where(self.happened, self.first_step, first_step),
            jnp.where(self.happened, self.code, code.min()),
        )

    def check(self, seed: int) -> None:
        if int(self.code) != NO_FAULT:
            offset, cause = divmod(int(self.code), len(CAUSES))
            raise stopped(seed, int(self.first_step) + offset + 1, CAUSES[cause])


def stopped(seed: int, step: int, cause: str) -> TrainingError:
    return TrainingError(f"The run with seed {seed} stopped at step {step}. {cause}")


def _is_sound(layout: Layout, observation: Observation) -> Bool[Array, "time lanes"]:
    values, sizes = observation.values, np.array(layout.categories)
    sound = jnp.isfinite(values)
    if sizes.any():
        sound &= (sizes == 0) | ((values >= 0) & (values < sizes))
    sound = sound.all(axis=-1)
    for image in observation.images:
        if jnp.issubdtype(image.dtype, jnp.floating):
            sound &= jnp.isfinite(image).all(axis=(-3, -2, -1))
    return sound
