"""A maintenance model as a compiled environment: one step is a year, one action entry an asset's work."""

from typing import NamedTuple

import equinox as eqx
import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from bowstring.core.env import Env, Outcome
from bowstring.envs.maintenance_model import NOTHING, MaintenanceModel, pick


class FleetState(NamedTuple):
    condition: Int[Array, "assets"]
    year: Int[Array, ""]


class MaintenanceEnv(Env):
    """Work that an asset is not eligible for is not done and costs nothing.

    With `shared`, each asset has its own row of the observation and its own reward, so one small network
    serves a fleet of any size. Without it, the observation is flat and the reward is the fleet's sum.
    """

    model: MaintenanceModel
    shared: bool = eqx.field(static=True)
    restricted: bool = eqx.field(static=True)
    largest_feature: float = eqx.field(static=True)

    def __init__(self, model: MaintenanceModel, shared: bool = True) -> None:
        self.model = model
        self.shared = shared
        self.restricted = not model.eligible.all()
        self.largest_feature = max(1.0, float(model.traits.max()))

    @property
    def observation_space(self) -> gym.Space:
        assets, features = len(self.model.size), len(self.model.states) + self.model.traits.shape[1] + 1
        shape = (assets, features) if self.shared else (assets * features,)
        return gym.spaces.Box(0.0, self.largest_feature, shape, np.float32)

    @property
    def action_space(self) -> gym.Space:
        return gym.spaces.MultiDiscrete(np.full(len(self.model.size), len(self.model.treatments)))

    @property
    def time_limit(self) -> None:
        """The horizon is part of the task, so it terminates an episode rather than truncating it."""
        return None

    def reset(self, key: PRNGKeyArray) -> tuple[FleetState, Array]:
        model = self._in_jax()
        condition = pick(model.start.cumsum(-1), jax.random.uniform(key, model.size.shape))
        state = FleetState(condition, jnp.int32(0))
        return state, self._observe(state)

    def step(self, state: FleetState, action: Array, key: PRNGKeyArray) -> tuple[FleetState, Outcome]:
        model = self._in_jax()
        condition, year = state
        work = jnp.where(model.eligible[year, model.group, condition, action], action, NOTHING)
        reached = model.advance(model.group, condition, work, jax.random.uniform(key, model.size.shape))
        rewards = model.size * model.reward(year, model.group, condition, work, reached)
        state = FleetState(reached, year + 1)
        return state, Outcome(
            observation=self._observe(state),
            reward=rewards if self.shared else rewards.sum(),
            terminated=state.year >= model.years,
            cost=(model.size * model.cost[year, model.group, work]).sum(),
        )

    def action_mask(self, state: FleetState) -> Bool[Array, "assets treatments"] | None:
        if not self.restricted:
            return None
        model = self._in_jax()
        return jnp.asarray(model.eligible[state.year, model.group, state.condition])

    def _observe(self, state: FleetState) -> Float[Array, "..."]:
        model = self._in_jax()
        rows = model.observe(state.year, model.group, state.condition)
        return rows if self.shared else rows.ravel()

    def _in_jax(self) -> MaintenanceModel:
        """The model is kept in NumPy's double precision for the exact solvers; tracers cannot index that."""
        return jax.tree.map(lambda leaf: jnp.asarray(leaf) if eqx.is_array(leaf) else leaf, self.model)
