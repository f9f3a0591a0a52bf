"""Banana navigation: a two-dimensional re-creation of Udacity's Unity task, with the same spaces.

The agent earns 1 for a yellow banana and loses 1 for a blue one. The figures are those of the Unity scene,
except the few marked as fitted. Seen from above, x runs right, y runs up, and angles grow to the left.
"""

from math import radians
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bowstring.core.env import Env, Outcome

WALL = 50.0
AGENT_RANGE = 49.0
SPAWN_RANGE = 45.0

BANANAS_PER_COLOUR = 30
SIGHT_RADIUS = 1.5  # Fitted; includes the thickness of a ray.
CONTACT_RADIUS = 1.62  # Fitted; includes the size of the agent.
FALL_STEPS = 8  # Fitted.

FORWARD, BACKWARD, LEFT, RIGHT = range(4)
TICKS_PER_STEP = 5
TICK_SECONDS = 0.02
THRUST = 2.0
TURN = radians(6)
FRICTION = 0.2  # Fitted.
SPEED_BOUND = 12.0  # Thrust and drag balance at 11.2.

RAY_ANGLES = np.radians([-70, 0, 70, -45, 45, -20, 20], dtype=np.float32)
RAY_LENGTH = 50.0


class State(NamedTuple):
    position: Float[Array, "2"]
    velocity: Float[Array, "2"]
    heading: Float[Array, ""]
    bananas: Float[Array, "2 colours bananas"]
    """All x, then all y; yellow, then blue."""
    falling: Int[Array, "colours bananas"]
    """For how many more steps each banana is out of reach and sight."""


class Banana(Env):
    """Banana-v0."""

    @property
    def time_limit(self) -> int:
        return 300

    @property
    def observation_space(self) -> spaces.Box:
        rays = 5 * len(RAY_ANGLES)
        low, high = [0] * rays + [-SPEED_BOUND] * 2, [1] * rays + [SPEED_BOUND] * 2
        return spaces.Box(np.array(low, np.float32), np.array(high, np.float32))

    @property
    def action_space(self) -> spaces.Discrete:
        return spaces.Discrete(4)

    def reset(self, key: PRNGKeyArray) -> tuple[State, Array]:
        draws = jax.random.uniform(key, (3 + 4 * BANANAS_PER_COLOUR,), jnp.float32, -1, 1)
        state = State(
            position=SPAWN_RANGE * draws[:2],
            velocity=jnp.zeros(2, jnp.float32),
            heading=jnp.pi * draws[2],
            bananas=SPAWN_RANGE * draws[3:].reshape(2, 2, BANANAS_PER_COLOUR),
            falling=jnp.zeros((2, BANANAS_PER_COLOUR), jnp.int32),
        )
        return state, observe(state)

    def step(self, state: State, action: Array, key: PRNGKeyArray) -> tuple[State, Outcome]:
        turn = TURN * (jnp.float32(action == LEFT) - (action == RIGHT))
        thrust = THRUST * (jnp.float32(action == FORWARD) - (action == BACKWARD)) * _direction(state.heading)
        position, velocity = state.position, state.velocity
        touched = jnp.zeros(state.falling.shape, bool)
        for _ in range(TICKS_PER_STEP):
            position, velocity = _tick(position, velocity, thrust)
            touched |= _squared_length(state.bananas - position[:, None, None]) < CONTACT_RADIUS**2

        collected = touched & (state.falling == 0)
        drops = jax.random.uniform(key, state.bananas.shape, jnp.float32, -SPAWN_RANGE, SPAWN_RANGE)
        state = State(
            position=position,
            velocity=velocity,
            heading=state.heading + TICKS_PER_STEP * turn,
            bananas=jnp.where(collected, drops, state.bananas),
            falling=jnp.where(collected, FALL_STEPS, jnp.maximum(state.falling - 1, 0)),
        )
        yellow, blue = jnp.sum(collected, axis=1, dtype=jnp.float32)
        return state, Outcome(observe(state), yellow - blue, jnp.bool_(False))


def observe(state: State) -> Float[Array, "37"]:
    """For each ray: yellow, wall, blue, nothing, distance. Then the speed to the right and ahead."""
    directions = _direction(state.heading + RAY_ANGLES)
    yellow, blue = _distances_to_bananas(state, directions).T
    walls = (WALL - jnp.sign(directions) * state.position[:, None]) / jnp.abs(directions)
    distance = jnp.minimum(jnp.minimum(yellow, blue), jnp.minimum(*walls))
    hit = distance <= RAY_LENGTH
    sees_yellow = hit & (yellow <= distance)
    sees_blue = hit & (blue <= distance) & ~sees_yellow
    sees_wall = hit & ~sees_yellow & ~sees_blue
    rays = jnp.stack([sees_yellow, sees_wall, sees_blue, ~hit, jnp.where(hit, distance / RAY_LENGTH, 0)], 1)

    (east, north), (cos, sin) = state.velocity, _direction(state.heading)
    return jnp.concatenate([rays.ravel(), jnp.stack([east * sin - north * cos, east * cos + north * sin])])


def _distances_to_bananas(state: State, directions: Float[Array, "2 rays"]) -> Float[Array, "rays colours"]:
    """How far each ray runs before it meets a banana of each colour; infinitely far if it meets none."""
    x, y = state.bananas - state.position[:, None, None]
    cos, sin = directions[:, :, None, None]
    along, across = x * cos + y * sin, y * cos - x * sin
    half_chord_squared = SIGHT_RADIUS**2 - across**2
    met = (half_chord_squared > 0) & (along > 0) & (state.falling == 0)
    # A banana can land on the agent, and then the ray starts inside it.
    entry = jnp.maximum(along - jnp.sqrt(jnp.maximum(half_chord_squared, 0)), 0)
    return jnp.where(met, entry, jnp.inf).min(axis=-1)


def _tick(position: Array, velocity: Array, thrust: Array) -> tuple[Array, Array]:
    brake = jnp.where(_squared_length(velocity) > 5**2, 0.85, 1)
    velocity = 0.99 * (brake * velocity + thrust)
    velocity *= 1 - FRICTION / jnp.maximum(jnp.sqrt(_squared_length(velocity)), FRICTION)
    unhindered = position + TICK_SECONDS * velocity
    at_wall = jnp.abs(unhindered) > AGENT_RANGE
    return jnp.clip(unhindered, -AGENT_RANGE, AGENT_RANGE), jnp.where(at_wall, 0, velocity)


def _direction(angle: Array) -> Float[Array, "2 ..."]:
    return jnp.stack([jnp.cos(angle), jnp.sin(angle)])


def _squared_length(vector: Float[Array, "2 ..."]) -> Array:
    # Written out because XLA gives a reduction a kernel of its own.
    return vector[0] ** 2 + vector[1] ** 2
