"""What an agent is told about its environment, and the codecs that stand between the two."""

import json
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import Space

from bowstring.core.actions import ActionCodec, Choices, Controls
from bowstring.core.errors import UsageError
from bowstring.core.observations import MASK_KEY, Layout, ObservationCodec
from bowstring.core.spaces import build_space
from bowstring.core.validation import Count, Settings


@dataclass(frozen=True)
class Task:
    observations: Layout
    actions: Choices | Controls
    lanes: int = 1
    """The streams of experience in a block: one per environment, or one per entity of each."""
    time_limit: int | None = None


class Interface(Settings):
    """All that a policy needs to know of an environment, as plain data."""

    observation_space: dict[str, Any]
    action_space: dict[str, Any]
    entities: Count | None = None
    """How many like things the environment is made of, if each has its own row, action and reward."""
    masked: bool = False
    time_limit: Count | None = None

    def __hash__(self) -> int:
        return hash(json.dumps(self.model_dump()))


@dataclass(frozen=True)
class Codec:
    """Translates between an environment's spaces and an agent's arrays."""

    interface: Interface
    frame_stack: int

    @cached_property
    def action(self) -> ActionCodec:
        return ActionCodec(build_space(self.interface.action_space), bool(self.interface.entities))

    @cached_property
    def observation_space(self) -> Space:
        return build_space(self.interface.observation_space)

    @cached_property
    def observation(self) -> ObservationCodec:
        actions = self.action.actions
        mask_size = sum(actions.sizes) if self.interface.masked and isinstance(actions, Choices) else 0
        return ObservationCodec(
            self.observation_space, self.frame_stack, bool(self.interface.entities), mask_size
        )

    @cached_property
    def mask_in_observation(self) -> bool:
        return MASK_KEY in getattr(self.observation_space, "keys", tuple)()

    @property
    def rows(self) -> int:
        """Lanes per environment."""
        return self.interface.entities or 1

    @cached_property
    def arrays(self) -> list[tuple[tuple[int, ...], np.dtype]]:
        """The shape and type of each array that `split` gives."""
        arrays = [(part.shape, part.dtype) for part in self.observation.parts]
        if size := self.observation.mask_size:
            arrays.append(((self.rows, size) if self.interface.entities else (size,), np.dtype(bool)))
        return arrays

    def task(self, envs: int) -> Task:
        return Task(self.observation.layout, self.action.actions, envs * self.rows, self.interface.time_limit)

    def split(self, observation: Any, mask: Any, xp: Any = np) -> list[Any]:
        """One observation as its arrays, and its mask last. `xp` is NumPy or jax.numpy."""
        arrays = [observation] if self.observation.is_one_array else self.observation.split(observation)
        if not (size := self.observation.mask_size):
            return arrays
        if mask is None and self.mask_in_observation:
            mask = observation[MASK_KEY]
        shape = (len(arrays[0]), size) if self.interface.entities else (size,)
        if mask is None:
            return [*arrays, xp.ones(shape, bool)]
        mask = (
            xp.concatenate([xp.ravel(xp.asarray(m)) for m in mask]) if _is_nested(mask) else xp.asarray(mask)
        )
        if mask.size != np.prod(shape):
            raise UsageError(f"The action mask has {mask.size} entries; it needs {np.prod(shape)}.")
        return [*arrays, mask.reshape(shape) != 0]

    def checked(self, observation: Any, mask: Any = None) -> list[np.ndarray]:
        """`split`, for an observation that may not fit. It may have any number of entities."""
        try:
            pairs = zip(self.split(observation, mask), self.arrays, strict=True)
            arrays = [np.array(array, dtype) for array, (_, dtype) in pairs]
        except UsageError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise self._misfit(f"{observation!r:.80}") from error
        free = 1 if self.interface.entities else 0
        for array, (shape, _) in zip(arrays, self.arrays, strict=True):
            if array.shape[free:] != shape[free:] and not array.size == 1 == math.prod(shape):
                raise self._misfit(f"of shape {array.shape}")
        return [
            array.reshape((-1,) * free + shape[free:])
            for array, (shape, _) in zip(arrays, self.arrays, strict=True)
        ]

    def _misfit(self, what: str) -> UsageError:
        return UsageError(f"The observation {what} does not fit the space {self.observation_space!s:.200}.")


def _is_nested(mask: Any) -> bool:
    return isinstance(mask, list | tuple) and np.ndim(mask[0]) > 0
