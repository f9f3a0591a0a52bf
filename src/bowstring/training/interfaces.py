"""Finding out what an environment offers: its spaces, its mask, and whether it is made of entities."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import jax
import numpy as np
from gymnasium import spaces

from bowstring.core.env import Env
from bowstring.core.errors import UsageError
from bowstring.core.observations import MASK_KEY
from bowstring.core.spaces import describe_space
from bowstring.core.task import Interface
from bowstring.envs.adapter import GymnasiumAdapter


def compiled_interface(env: Env, action_mask: bool | None) -> Interface:
    key = jax.ShapeDtypeStruct((), jax.eval_shape(jax.random.key, 0).dtype)
    state = jax.eval_shape(lambda key: env.reset(key)[0], key)

    def count_rewards() -> int:
        action = np.zeros(env.action_space.shape or (), np.int32)
        return jax.eval_shape(
            lambda state, key: env.step(state, jax.numpy.asarray(action), key)[1].reward, state, key
        ).size

    offers_mask = jax.eval_shape(lambda state: env.action_mask(state), state) is not None
    masked = offers_mask and (env.masks_by_default if action_mask is None else action_mask)
    return _interface(env, env.time_limit, masked, action_mask, count_rewards)


def gymnasium_interface(env: gym.Env, action_mask: bool | None) -> Interface:
    inner = getattr(env.unwrapped, "compiled", None)
    masked = action_mask is not False and env.has_wrapper_attr("action_masks")
    if action_mask or (action_mask is None and isinstance(inner, Env) and inner.masks_by_default):
        masked = masked or MASK_KEY in env.reset(seed=0)[1]

    def count_rewards() -> int:
        """Gymnasium declares no reward space, so this takes one step to see."""
        info = env.reset(seed=0)[1]
        if "rewards" not in info:
            assert isinstance(env.action_space, spaces.MultiDiscrete)
            mask = read_mask(env, info) if masked else None
            first = 0 if mask is None else np.reshape(mask, (len(env.action_space), -1)).argmax(axis=1)
            info = env.step((env.action_space.start + first).astype(env.action_space.dtype))[4]
        return np.size(info.get("rewards", ()))

    return _interface(env, time_limit_of(env), masked, action_mask, count_rewards)


def time_limit_of(env: gym.Env) -> int | None:
    """`spec` may be None, so this asks the wrapper or adapter that enforces the limit."""
    if env.has_wrapper_attr("_max_episode_steps"):
        return env.get_wrapper_attr("_max_episode_steps")
    return env.unwrapped.time_limit if isinstance(env.unwrapped, GymnasiumAdapter) else None


def read_mask(env: gym.Env, info: dict[str, Any]) -> Any:
    if MASK_KEY in info or not env.has_wrapper_attr("action_masks"):
        return info.get(MASK_KEY)
    return env.get_wrapper_attr("action_masks")()


def _interface(
    env: Any, time_limit: int | None, masked: bool, wanted: bool | None, count_rewards: Callable[[], int]
) -> Interface:
    observations, actions = env.observation_space, env.action_space
    masked = masked or (
        isinstance(observations, spaces.Dict) and MASK_KEY in observations.spaces and wanted is not False
    )
    if wanted and not masked:
        raise UsageError(
            'action_mask is on, but the environment has no info["action_mask"] at reset, no action_masks() '
            'method and no "action_mask" in its observation.'
        )
    has_rows = (
        isinstance(observations, spaces.Box)
        and isinstance(actions, spaces.MultiDiscrete)
        and len(observations.shape) == 2
        and observations.shape[:1] == actions.shape
        and np.ptp(actions.nvec) == np.ptp(actions.start) == 0
    )
    return Interface(
        observation_space=describe_space(observations),
        action_space=describe_space(actions),
        entities=len(actions) if has_rows and count_rewards() == len(actions) else None,
        masked=masked,
        time_limit=time_limit,
    )
