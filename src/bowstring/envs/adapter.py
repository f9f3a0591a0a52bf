"""A compiled environment behind Gymnasium's interface."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import gymnasium as gym
import jax
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, PRNGKeyArray, PyTree, UInt32

from bowstring.core.env import Env
from bowstring.core.errors import UsageError

KeyData = UInt32[Array, "2"]


class GymnasiumAdapter(gym.Env):
    """Steps `compiled` one action at a time.

    The reward is a float. Where the environment has one for each entity, it is their sum, and
    `info["rewards"]` has them all. `info` also has the environment's `"cost"` and `"action_mask"`, if any.
    """

    # For render_mode="human", `gymnasium.make` adds the wrapper that shows these frames in a window.
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(
        self,
        compiled: Env,
        render_mode: str | None = None,
        draw: Callable[[Any, Any], np.ndarray] | None = None,
    ) -> None:
        """`draw(compiled, state)` gives an RGB frame; it is needed only with a `render_mode`."""
        if render_mode not in (None, "rgb_array"):
            raise UsageError(
                f"render_mode cannot be {render_mode!r}. Use 'rgb_array'; "
                "gymnasium.wrappers.HumanRendering shows its frames in a window."
            )
        if render_mode is not None and draw is None:
            raise UsageError("A render_mode needs `draw`, a function of the environment and its state.")
        self.compiled = compiled
        self.observation_space = compiled.observation_space
        self.action_space = compiled.action_space
        self.render_mode = render_mode
        self.time_limit = compiled.time_limit
        self._draw = draw
        leaves, structure = jax.tree.flatten(compiled)
        self._arrays = jax.device_put([leaf for leaf in leaves if eqx.is_array(leaf)])
        self._skeleton = _shared_skeleton(
            structure, *(... if eqx.is_array(leaf) else leaf for leaf in leaves)
        )
        self._state: Any = None
        self._key_data: Any = None
        self._steps = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps = 0
        key_data = self.np_random.integers(2**32, size=2, dtype=np.uint32)
        self._state, self._key_data, observation, mask = _reset(self._skeleton, self._arrays, key_data)
        return _to_numpy(self.observation_space, observation), self._mask_info(mask)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._require_reset("step")
        self._state, self._key_data, outcome, mask = _step(
            self._skeleton, self._arrays, self._state, self._key_data, self._checked(action)
        )
        self._steps += 1
        info = self._mask_info(mask)
        reward = np.array(outcome.reward, float)
        if reward.ndim:
            info["rewards"], reward = reward, reward.sum()
        if outcome.cost is not None:
            cost = np.array(outcome.cost, float)
            info["cost"] = cost if cost.ndim else float(cost)
        terminated = bool(np.asarray(outcome.terminated))
        truncated = not terminated and self.time_limit is not None and self._steps >= self.time_limit
        observation = _to_numpy(self.observation_space, outcome.observation)
        return observation, float(reward), terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode is None or self._draw is None:
            gym.logger.warn("There is nothing to render: make the environment with render_mode='rgb_array'.")
            return None
        self._require_reset("render")
        return self._draw(self.compiled, self._state)

    def _require_reset(self, call: str) -> None:
        if self._key_data is None:
            raise gym.error.ResetNeeded(f"Call reset before {call}.")

    def _checked(self, action: Any) -> Any:
        # Compiled code would take an index that is out of range without a word.
        try:
            converted = _to_numpy(self.action_space, action, _exactly)
            if converted in self.action_space:
                return converted
        except (TypeError, ValueError, LookupError, OverflowError):
            pass
        raise UsageError(f"The action {action!r:.100} is outside the space {self.action_space!s:.100}.")

    def _mask_info(self, mask: Array | None) -> dict[str, Any]:
        if mask is None:
            return {}
        return {"action_mask": jax.tree.map(lambda part: np.array(part, np.int8), mask)}


def _to_numpy(space: gym.Space, value: PyTree, convert: Callable[..., np.ndarray] = np.array) -> Any:
    """A copy of `value` with the containers and the dtypes of `space`."""
    if isinstance(space, spaces.Dict):
        return {name: _to_numpy(part, value[name], convert) for name, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_to_numpy(part, each, convert) for part, each in zip(space, value, strict=True))
    array = convert(value, space.dtype)
    return array[()] if isinstance(space, spaces.Discrete) else array


def _exactly(value: Any, dtype: np.dtype) -> np.ndarray:
    """Convert as `np.array` does, but let no fraction or overflow turn into a valid whole number."""
    given = np.asarray(value)
    if given.dtype == dtype:
        return given.copy()
    with np.errstate(invalid="ignore"):
        converted = given.astype(dtype)
    if dtype.kind != "f" and not np.array_equal(converted, given):
        raise ValueError(f"{dtype} cannot hold {value}.")
    return converted


class _Skeleton:
    """An environment with `...` for each array. It hashes by identity, which keeps a jitted call cheap."""

    def __init__(self, structure: Any, *leaves: Any) -> None:
        self._hollow = jax.tree.unflatten(structure, leaves)

    def filled(self, arrays: list[Array]) -> Env:
        remaining = iter(arrays)
        return jax.tree.map(lambda leaf: next(remaining) if leaf is ... else leaf, self._hollow)


# Equal environments share a skeleton, and so compile once between them.
_shared_skeleton = functools.lru_cache(maxsize=64, typed=True)(_Skeleton)


@functools.partial(jax.jit, static_argnums=0)
def _reset(skeleton: _Skeleton, arrays: list[Array], key_data: KeyData) -> tuple[Any, ...]:
    env, (key, key_data) = skeleton.filled(arrays), _next_key(key_data)
    state, observation = env.reset(key)
    return state, key_data, observation, env.action_mask(state)


@functools.partial(jax.jit, static_argnums=0)
def _step(
    skeleton: _Skeleton, arrays: list[Array], state: Any, key_data: KeyData, action: PyTree
) -> tuple[Any, ...]:
    env, (key, key_data) = skeleton.filled(arrays), _next_key(key_data)
    state, outcome = env.step(state, action, key)
    return state, key_data, outcome, env.action_mask(state)


def _next_key(key_data: KeyData) -> tuple[PRNGKeyArray, KeyData]:
    """Threefry is a cipher, so counting up from a random key is as good as splitting it, and cheaper."""
    return jax.random.wrap_key_data(key_data, impl="threefry2x32"), key_data + 1
