"""What to call an environment's observations and actions."""

import math
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from bowstring.core.actions import Choices
from bowstring.core.spaces import categories
from bowstring.core.task import Codec
from bowstring.envs.maintenance import MaintenanceEnv

# By the id without its version: the numbers in an observation, then the actions.
KNOWN = {
    "Acrobot": (
        ("cos θ1", "sin θ1", "cos θ2", "sin θ2", "angular velocity 1", "angular velocity 2"),
        ("torque -1", "no torque", "torque +1"),
    ),
    "Banana": ((), ("forward", "backward", "turn left", "turn right")),
    "CartPole": (
        ("cart position", "cart velocity", "pole angle", "pole angular velocity"),
        ("push left", "push right"),
    ),
    "CliffWalking": (("state",), ("up", "right", "down", "left")),
    "FrozenLake": (("state",), ("left", "down", "right", "up")),
    "LunarLander": (
        ("x", "y", "x velocity", "y velocity", "angle", "angular velocity", "left leg", "right leg"),
        ("nothing", "left engine", "main engine", "right engine"),
    ),
    "MountainCar": (("position", "velocity"), ("push left", "coast", "push right")),
    "MountainCarContinuous": (("position", "velocity"), ()),
    "Pendulum": (("cos θ", "sin θ", "angular velocity"), ()),
    "Taxi": (("state",), ("south", "north", "east", "west", "pick up", "drop off")),
}


class Names(NamedTuple):
    columns: list[str]
    """Of one observation, apart from its images."""
    actions: list[str]
    """Of the first branch."""
    starts: list[int]
    """What to add to each column, since policies count every discrete space from 0."""


def names_for(codec: Codec, env_name: str, fleet: MaintenanceEnv | None = None) -> Names:
    columns: list[str] = []
    starts: list[int] = []
    for part in (part for part in codec.observation.parts if not part.is_image):
        stem = ".".join(map(str, part.path)) or "observation"
        count = math.prod(part.shape[1:] if codec.interface.entities else part.shape)
        is_scalar = isinstance(part.space, spaces.Discrete)
        columns += [stem] if is_scalar else [f"{stem}[{index}]" for index in range(count)]
        starts += (
            [0] * count
            if isinstance(part.space, spaces.Box)
            else categories(part.space)[1].ravel().tolist()[:count]
        )
    choices = codec.action.actions
    count = choices.shape[1] if isinstance(choices, Choices) else 0
    actions = [f"action {codec.action.offset[0] + index}" for index in range(count)]
    known = KNOWN.get(env_name.rpartition("-v")[0], ((), ()))
    if fleet is not None:
        traits = [f"trait {index}" for index in range(fleet.model.traits.shape[1])]
        traits = ["weight"] if np.array_equal(fleet.model.traits.ravel(), fleet.model.weight) else traits
        known = (*fleet.model.states, *traits, "share of the years gone"), fleet.model.treatments
    pairs = zip(known, (columns, actions), strict=True)
    columns, actions = (list(better) if len(better) == len(plain) else plain for better, plain in pairs)
    return Names(columns, actions, starts)
