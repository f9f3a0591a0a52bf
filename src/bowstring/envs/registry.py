"""Which Gymnasium ids have a compiled form. Importing this does not import JAX."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from bowstring.core.errors import UsageError

if TYPE_CHECKING:
    from gymnasium.envs.registration import EnvSpec

    from bowstring.core.env import Env


@dataclass(frozen=True)
class _Twin:
    """A stock environment, as Gymnasium registers it, and the class that compiles it."""

    description: str
    original: str
    compiled: str | None = None
    """None for one that is compiled from the original's transition table."""
    kwargs: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _Own:
    """One of our environments: the name of its class in `registered`, and what Gymnasium is told about it."""

    description: str
    name: str
    reward_threshold: float | None = None
    max_episode_steps: int | None = None

    @property
    def entry_point(self) -> str:
        return f"bowstring.envs.registered:{self.name}"


_OWN = {
    "BridgeFleet-v0": _Own("Maintain a fleet of bridges for thirty years", "BridgeFleetEnv"),
    "Banana-v0": _Own("Collect yellow bananas and avoid blue ones, seeing along rays", "BananaEnv", 13, 300),
    "DeepSea-v0": _Own("Find a treasure that random exploration never reaches", "DeepSeaEnv", 0.9),
}

_CART_POLE = "classic_control.cartpole:CartPoleEnv"
_FROZEN_LAKE = "toy_text.frozen_lake:FrozenLakeEnv"
_CLIFF = "toy_text.cliffwalking:CliffWalkingEnv"
_TWINS = {
    "CartPole-v0": _Twin("Balance a pole on a cart for 200 steps", _CART_POLE, "CartPole"),
    "CartPole-v1": _Twin("Balance a pole on a cart for 500 steps", _CART_POLE, "CartPole"),
    "Acrobot-v1": _Twin("Swing up a double pendulum", "classic_control.acrobot:AcrobotEnv", "Acrobot"),
    "MountainCar-v0": _Twin(
        "Rock a weak car out of a valley", "classic_control.mountain_car:MountainCarEnv", "MountainCar"
    ),
    "MountainCarContinuous-v0": _Twin(
        "Rock a weak car out of a valley, with a throttle",
        "classic_control.continuous_mountain_car:Continuous_MountainCarEnv",
        "MountainCarContinuous",
    ),
    "Pendulum-v1": _Twin("Swing a rod up and hold it", "classic_control.pendulum:PendulumEnv", "Pendulum"),
    "Taxi-v4": _Twin("Fetch and deliver a passenger on a grid", "toy_text.taxi:TaxiEnv"),
    "FrozenLake-v1": _Twin("Cross a slippery 4 x 4 lake", _FROZEN_LAKE, kwargs={"map_name": "4x4"}),
    "FrozenLake8x8-v1": _Twin("Cross a slippery 8 x 8 lake", _FROZEN_LAKE, kwargs={"map_name": "8x8"}),
    "CliffWalking-v1": _Twin("Walk along the edge of a cliff", _CLIFF),
    "CliffWalkingSlippery-v1": _Twin("Walk along a slippery cliff", _CLIFF, kwargs={"is_slippery": True}),
}

COMPILED_IDS: Mapping[str, str] = {
    **{env_id: own.description for env_id, own in _OWN.items()},
    **{env_id: twin.description for env_id, twin in _TWINS.items()},
}
"""Every id that has a compiled form, with a line about it."""


def register() -> None:
    """Make our environments available to `gymnasium.make`. An id that is taken is left as it is."""
    for env_id, own in _OWN.items():
        if env_id not in gym.registry:
            gym.register(
                env_id,
                own.entry_point,
                reward_threshold=own.reward_threshold,
                max_episode_steps=own.max_episode_steps,
            )


def compiled_twin(env_id: str, kwargs: Mapping[str, Any]) -> Env | None:
    """The compiled form of `gymnasium.make(env_id, **kwargs)`, or None unless it is the same environment."""
    register()
    spec = gym.registry.get(env_id)
    if env_id not in COMPILED_IDS or spec is None or spec.additional_wrappers:
        return None
    arguments = {**spec.kwargs, **kwargs}
    arguments.pop("disable_env_checker", None)
    if arguments.pop("render_mode", None) not in (None, "rgb_array"):
        return None  # Frames are to be shown or kept at every step, which only Gymnasium does.
    time_limit = _time_limit(spec, arguments.pop("max_episode_steps", None))
    if env_id in _OWN:
        return _compile_own(_OWN[env_id], spec, arguments, time_limit)
    return _compile_twin(_TWINS[env_id], spec, arguments, time_limit)


def _time_limit(spec: EnvSpec, max_episode_steps: Any) -> int | None:
    """Read `max_episode_steps` as `gymnasium.make` does."""
    if max_episode_steps is None:
        return spec.max_episode_steps
    if type(max_episode_steps) is not int or (max_episode_steps < 1 and max_episode_steps != -1):
        raise UsageError(
            f"{spec.id}: max_episode_steps cannot be {max_episode_steps!r}. "
            "Give a positive whole number, or -1 for no limit."
        )
    return None if max_episode_steps == -1 else max_episode_steps


def _compile_own(own: _Own, spec: EnvSpec, arguments: dict[str, Any], time_limit: int | None) -> Env | None:
    if spec.entry_point != own.entry_point or time_limit != own.max_episode_steps:
        return None
    return resolve_name(own.entry_point)(**arguments).compiled


def _compile_twin(
    twin: _Twin, spec: EnvSpec, arguments: dict[str, Any], time_limit: int | None
) -> Env | None:
    if spec.entry_point != f"gymnasium.envs.{twin.original}" or not _equal(arguments, twin.kwargs):
        return None
    if twin.compiled is None:
        return resolve_name("bowstring.envs.tables:compile_table")(gym.make(spec.id, **arguments), time_limit)
    return resolve_name(f"bowstring.envs.classic_control:{twin.compiled}")(time_limit)


def _equal(arguments: Mapping[str, Any], stock: Mapping[str, Any]) -> bool:
    # The types are compared first because a user's array would compare element by element.
    return arguments.keys() == stock.keys() and all(
        type(arguments[name]) is type(value) and arguments[name] == value for name, value in stock.items()
    )
