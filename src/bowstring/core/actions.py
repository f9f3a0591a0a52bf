"""The two kinds of action that agents choose, and their way back into the environment's own space."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from gymnasium import Space, spaces
from jaxtyping import Array, Bool

from bowstring.core.errors import UsageError
from bowstring.core.spaces import categories, is_bounded

MAX_CHOICES = 1_000_000


@dataclass(frozen=True)
class Choices:
    """One index from 0 for each branch. Discrete is one branch; combinations are never enumerated."""

    sizes: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, int]:
        """Branches, and the actions of the largest."""
        return len(self.sizes), max(self.sizes)

    @property
    def n_features(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def exists(self) -> Bool[np.ndarray, "branches actions"]:
        return np.arange(max(self.sizes)) < np.array(self.sizes)[:, None]

    def blank(self) -> Array:
        return jnp.zeros(len(self.sizes), jnp.int32)

    def one_hot(self, action: Array) -> Bool[Array, "*batch branches actions"]:
        return action[..., None] == np.arange(max(self.sizes))

    def features(self, action: Array) -> Array:
        return self.one_hot(action).reshape(*action.shape[:-1], -1).astype(jnp.float32)

    def allowed(self, mask: Array | None) -> Bool[Array, "*batch branches actions"]:
        """A branch in which nothing is allowed, as is usual once an episode has ended, allows everything."""
        if mask is None:
            return jnp.asarray(self.exists)
        position = np.cumsum(self.exists).reshape(self.shape) - 1
        allowed = mask[..., position] & self.exists
        return jnp.where(allowed.any(axis=-1, keepdims=True), allowed, self.exists)

    def best(self, scores: Array, mask: Array | None) -> Array:
        return jnp.where(self.allowed(mask), scores, -jnp.inf).argmax(axis=-1)


@dataclass(frozen=True)
class Controls:
    """Real numbers. In each dimension -1 and 1 stand for the environment's bounds, where it has them."""

    size: int
    bounded: bool

    @property
    def n_features(self) -> int:
        return self.size

    def blank(self) -> Array:
        return jnp.zeros(self.size)

    def features(self, action: Array) -> Array:
        return action


class ActionCodec:
    """Turns rows of agents' actions into members of `space`. With `entities`, each entity has a row."""

    def __init__(self, space: Space, entities: bool) -> None:
        self.space = space
        self.shape = (-1,) if entities else space.shape or ()
        self.actions: Choices | Controls
        if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
            low, high = (bound.ravel().astype(np.float64) for bound in (space.low, space.high))
            bounded = is_bounded(low, high)
            low_end, high_end = np.where(bounded, low, -1), np.where(bounded, high, 1)
            self.offset, self.scale = (high_end + low_end) / 2, (high_end - low_end) / 2
            self.low, self.high = low, high
            self.actions = Controls(len(low), bool(bounded.all()))
        elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
            sizes, self.offset = (each.ravel()[: 1 if entities else None] for each in categories(space))
            self.actions = Choices(tuple(sizes.tolist()))
            if self.actions.n_features > MAX_CHOICES:
                raise UsageError(
                    f"The action space has {self.actions.n_features:,} choices; the limit is "
                    f"{MAX_CHOICES:,}. Split the decision into parts with MultiDiscrete."
                )
        else:
            raise UsageError(
                f"No agent can act in {space!r:.80}. "
                "Actions can be Discrete, MultiDiscrete, MultiBinary or a Box of floats."
            )

    def decode(self, rows: Any, envs: int) -> Any:
        """`[envs, *space.shape]`, for NumPy and JAX arrays alike."""
        if isinstance(self.actions, Controls):
            return (self.offset + self.scale * rows).clip(self.low, self.high).reshape(envs, *self.shape)
        return (rows + self.offset).reshape(envs, *self.shape)

    def members(self, rows: np.ndarray, envs: int) -> list[Any]:
        """An action for each Gymnasium environment, which is free to change it."""
        decoded = self.decode(rows, envs)
        if isinstance(self.space, spaces.Discrete):
            return decoded.tolist()
        return [np.array(action, self.space.dtype) for action in decoded]
