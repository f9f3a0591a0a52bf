"""Compiled twins of Gymnasium's classic control tasks.

Each state is one float32 vector, in the order of the original's `state`, and each step is plain arithmetic on
its entries, which XLA fuses into few kernels.
"""

from math import inf, pi, radians

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from bowstring.core.env import Env, Outcome

State = Float[Array, "state"]
Scalar = Float[Array, ""]


class CartPole(Env):
    """Push a cart left or right to keep a pole upright (Barto, Sutton and Anderson, 1983)."""

    time_limit: int | None = eqx.field(static=True, default=500)

    TRACK_END = 2.4
    LARGEST_TILT = radians(12)

    @property
    def observation_space(self) -> spaces.Box:
        return _symmetric_box(2 * self.TRACK_END, inf, 2 * self.LARGEST_TILT, inf)

    @property
    def action_space(self) -> spaces.Discrete:
        return spaces.Discrete(2)

    def reset(self, key: PRNGKeyArray) -> tuple[State, Array]:
        state = _uniform_within(key, 0.05, 0.05, 0.05, 0.05)
        return state, state

    def step(self, state: State, action: Array, key: PRNGKeyArray) -> tuple[State, Outcome]:
        gravity, pole_mass, total_mass, half_length, seconds = 9.8, 0.1, 1.1, 0.5, 0.02
        _, speed, tilt, spin = state
        sin, cos = jnp.sin(tilt), jnp.cos(tilt)
        share = pole_mass / total_mass
        drive = jnp.where(action == 1, 10.0, -10.0) / total_mass + share * half_length * spin**2 * sin
        spin_gain = (gravity * sin - drive * cos) / (half_length * (4 / 3 - share * cos**2))
        speed_gain = drive - share * half_length * spin_gain * cos
        state = state + seconds * jnp.stack([speed, speed_gain, spin, spin_gain])
        failed = (jnp.abs(state[0]) > self.TRACK_END) | (jnp.abs(state[2]) > self.LARGEST_TILT)
        return state, Outcome(state, jnp.float32(1), failed)


class Acrobot(Env):
    """Swing the tip of a double pendulum above a bar, with a motor at the elbow only (Sutton, 1996)."""

    time_limit: int | None = eqx.field(static=True, default=500)

    TOP_SPINS = (4 * pi, 9 * pi)

    @property
    def observation_space(self) -> spaces.Box:
        return _symmetric_box(1, 1, 1, 1, *self.TOP_SPINS)

    @property
    def action_space(self) -> spaces.Discrete:
        return spaces.Discrete(3)

    def reset(self, key: PRNGKeyArray) -> tuple[State, Array]:
        state = _uniform_within(key, 0.1, 0.1, 0.1, 0.1)
        return state, self._observe(state)

    def step(self, state: State, action: Array, key: PRNGKeyArray) -> tuple[State, Outcome]:
        torque, seconds = jnp.float32(action) - 1, 0.2
        # One step of the classical Runge-Kutta method.
        first = self._rates(state, torque)
        second = self._rates(state + seconds / 2 * first, torque)
        third = self._rates(state + seconds / 2 * second, torque)
        fourth = self._rates(state + seconds * third, torque)
        moved = state + seconds / 6 * (first + 2 * second + 2 * third + fourth)
        top_spins = np.array(self.TOP_SPINS, np.float32)
        state = jnp.concatenate([_wrapped(moved[:2]), jnp.clip(moved[2:], -top_spins, top_spins)])
        above_bar = -jnp.cos(state[0]) - jnp.cos(state[0] + state[1]) > 1
        return state, Outcome(self._observe(state), jnp.float32(above_bar) - 1, above_bar)

    @staticmethod
    def _rates(state: State, torque: Scalar) -> State:
        """The equations of motion of two links whose length, mass and moment of inertia are all 1."""
        shoulder, elbow, shoulder_spin, elbow_spin = state
        gravity, bend_sin, bend_cos = 9.8, jnp.sin(elbow), jnp.cos(elbow)
        lower_weight = 0.5 * gravity * jnp.sin(shoulder + elbow)
        both_weights = 1.5 * gravity * jnp.sin(shoulder) + lower_weight
        at_shoulder = bend_sin * elbow_spin * (shoulder_spin + 0.5 * elbow_spin) - both_weights
        at_elbow = torque - 0.5 * bend_sin * shoulder_spin**2 - lower_weight
        # Cramer's rule on the mass matrix [[whole, coupling], [coupling, lower]].
        whole, coupling, lower = 3.5 + bend_cos, 1.25 + 0.5 * bend_cos, 1.25
        determinant = whole * lower - coupling**2
        shoulder_gain = (lower * at_shoulder - coupling * at_elbow) / determinant
        elbow_gain = (whole * at_elbow - coupling * at_shoulder) / determinant
        return jnp.stack([shoulder_spin, elbow_spin, shoulder_gain, elbow_gain])

    @staticmethod
    def _observe(state: State) -> Array:
        shoulder, elbow, *spins = state
        return jnp.stack([jnp.cos(shoulder), jnp.sin(shoulder), jnp.cos(elbow), jnp.sin(elbow), *spins])


class AbstractMountainCar(Env):
    """A car in a valley, too weak to climb out without rocking back and forth (Moore, 1990)."""

    LEFT_WALL, RIGHT_END, TOP_SPEED = -1.2, 0.6, 0.07

    @property
    def observation_space(self) -> spaces.Box:
        low, high = [self.LEFT_WALL, -self.TOP_SPEED], [self.RIGHT_END, self.TOP_SPEED]
        return spaces.Box(np.array(low, np.float32), np.array(high, np.float32))

    def reset(self, key: PRNGKeyArray) -> tuple[State, Array]:
        state = _uniform_within(key, 0.1, 0) + np.array([-0.5, 0], np.float32)
        return state, state

    def _drive(self, state: State, push: Scalar, goal: float) -> tuple[State, Bool[Array, ""]]:
        position, speed = state
        speed = jnp.clip(speed + push - 0.0025 * jnp.cos(3 * position), -self.TOP_SPEED, self.TOP_SPEED)
        position = jnp.clip(position + speed, self.LEFT_WALL, self.RIGHT_END)
        speed = jnp.where(position <= self.LEFT_WALL, jnp.maximum(speed, 0), speed)
        return jnp.stack([position, speed]), (position >= goal) & (speed >= 0)


class MountainCar(AbstractMountainCar):
    """Full throttle either way, or none; every step costs 1."""

    time_limit: int | None = eqx.field(static=True, default=200)

    @property
    def action_space(self) -> spaces.Discrete:
        return spaces.Discrete(3)

    def step(self, state: State, action: Array, key: PRNGKeyArray) -> tuple[State, Outcome]:
        state, arrived = self._drive(state, 0.001 * (jnp.float32(action) - 1), goal=0.5)
        return state, Outcome(state, jnp.float32(-1), arrived)


class MountainCarContinuous(AbstractMountainCar):
    """Any throttle, at a price; arriving pays 100."""

    time_limit: int | None = eqx.field(static=True, default=999)

    @property
    def action_space(self) -> spaces.Box:
        return _symmetric_box(1)

    def step(self, state: State, action: Array, key: PRNGKeyArray) -> tuple[State, Outcome]:
        state, arrived = self._drive(state, 0.0015 * jnp.clip(action[0], -1, 1), goal=0.45)
        # As in the original, the price is that of the throttle asked for, even beyond the bounds.
        return state, Outcome(state, 100 * jnp.float32(arrived) - 0.1 * action[0] ** 2, arrived)


class Pendulum(Env):
    """Swing a rod upright and hold it there, with a motor too weak to lift it directly."""

    time_limit: int | None = eqx.field(static=True, default=200)

    TOP_SPIN, TOP_TORQUE = 8.0, 2.0

    @property
    def observation_space(self) -> spaces.Box:
        return _symmetric_box(1, 1, self.TOP_SPIN)

    @property
    def action_space(self) -> spaces.Box:
        return _symmetric_box(self.TOP_TORQUE)

    def reset(self, key: PRNGKeyArray) -> tuple[State, Array]:
        state = _uniform_within(key, pi, 1)
        return state, self._observe(state)

    def step(self, state: State, action: Array, key: PRNGKeyArray) -> tuple[State, Outcome]:
        gravity, seconds = 10.0, 0.05
        tilt, spin = state
        torque = jnp.clip(action[0], -self.TOP_TORQUE, self.TOP_TORQUE)
        reward = -(_wrapped(tilt) ** 2 + 0.1 * spin**2 + 0.001 * torque**2)
        # A rod of length and mass 1 has a moment of inertia of 1/3 about its end.
        spin_gain = 3 * (0.5 * gravity * jnp.sin(tilt) + torque)
        spin = jnp.clip(spin + seconds * spin_gain, -self.TOP_SPIN, self.TOP_SPIN)
        state = jnp.stack([tilt + seconds * spin, spin])
        return state, Outcome(self._observe(state), reward, jnp.bool_(False))

    @staticmethod
    def _observe(state: State) -> Array:
        tilt, spin = state
        return jnp.stack([jnp.cos(tilt), jnp.sin(tilt), spin])


def _symmetric_box(*limits: float) -> spaces.Box:
    high = np.array(limits, np.float32)
    return spaces.Box(-high, high)


def _uniform_within(key: PRNGKeyArray, *limits: float) -> State:
    return jax.random.uniform(key, (len(limits),), jnp.float32, -1, 1) * np.array(limits, np.float32)


def _wrapped(angle: Array) -> Array:
    """The same direction, between -pi and pi."""
    return angle - 2 * pi * jnp.round(angle / (2 * pi))
