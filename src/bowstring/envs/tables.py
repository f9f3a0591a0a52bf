"""Environments that publish their transition table, as Gymnasium's toy text tasks do: compiled and solved."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from bowstring.core.env import Env, Outcome
from bowstring.core.errors import UsageError

STEP_CAP = 1000
"""Where exact evaluation stops an episode that has no time limit, since a poor policy may never end it."""

# Wrappers that leave observations, actions and rewards as the table gives them.
_TRANSPARENT = (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)


class _Table(NamedTuple):
    """`P` as arrays of `[states, actions, branches]`, and the chance of starting in each state."""

    chance: np.ndarray
    next_state: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    start: np.ndarray


def has_table(gym_env: gym.Env) -> bool:
    """Whether `unwrapped.P` tells all that `gym_env` does, apart from its time limit."""
    while isinstance(gym_env, _TRANSPARENT):
        gym_env = gym_env.env
    spaces = (gym_env.observation_space, gym_env.action_space)
    return (
        hasattr(gym_env, "P")
        and hasattr(gym_env, "initial_state_distrib")
        and all(isinstance(space, gym.spaces.Discrete) and space.start == 0 for space in spaces)
        # Taxi's fickle passenger changes destination outside the table.
        and not getattr(gym_env, "fickle_passenger", False)
    )


def exact_return(gym_env: gym.Env, act: Callable[[int], Any], time_limit: int | None) -> float:
    """The expected undiscounted return of the deterministic policy `act`, with no sampling.

    An episode ends after `time_limit` steps, or after `STEP_CAP` where that is None.
    """
    table = _read(gym_env)
    states = np.arange(len(table.start))
    actions = [np.asarray(act(state))[()] for state in states.tolist()]
    for state, action in enumerate(actions):
        if action not in gym_env.action_space:
            raise UsageError(f"In state {state} the policy chose {action}, outside {gym_env.action_space}.")
    return _backward_induction(table, lambda values: values[states, actions], time_limit)


def optimal_return(gym_env: gym.Env, time_limit: int | None) -> float:
    """The highest expected undiscounted return of any policy, even one that counts its steps."""
    return _backward_induction(_read(gym_env), lambda values: values.max(axis=1), time_limit)


def _backward_induction(
    table: _Table, choose: Callable[[np.ndarray], np.ndarray], time_limit: int | None
) -> float:
    reward = (table.chance * table.reward).sum(axis=-1)
    goes_on = table.chance * ~table.terminated
    value = np.zeros_like(table.start)
    for _ in range(STEP_CAP if time_limit is None else time_limit):
        value = choose(reward + (goes_on * value[table.next_state]).sum(axis=-1))
    return float(table.start @ value)


def _read(gym_env: gym.Env) -> _Table:
    if not has_table(gym_env):
        raise UsageError(
            f"{gym_env} has no transition table that describes it fully. That needs Discrete spaces, "
            "`P` and `initial_state_distrib` as in FrozenLake-v1, and no wrapper but a time limit."
        )
    bare: Any = gym_env.unwrapped
    states, actions = bare.observation_space.n, bare.action_space.n
    rows = [list(bare.P[state][action]) for state in range(states) for action in range(actions)]
    width = max(map(len, rows))
    # Padding repeats the last branch with no chance, so that even a rounding error draws a real outcome.
    padded = np.array([row + [(0, *row[-1][1:])] * (width - len(row)) for row in rows], float)
    chance, next_state, reward, terminated = np.moveaxis(padded.reshape(states, actions, width, 4), -1, 0)
    start = np.asarray(bare.initial_state_distrib, float)
    return _Table(chance, next_state.astype(int), reward, terminated.astype(bool), start)


class TableEnv(Env):
    """A compiled environment that looks up every step. Its state is its observation."""

    # Taxi's mask only marks the moves that change something; the others are legal too.
    masks_by_default: ClassVar[bool] = False

    starts: Int[Array, " starts"]
    start_cuts: Float[Array, " starts-1"]
    outcomes: Float[Array, "states actions branches 3"]
    """Next state, reward and termination side by side, so that one gather fetches them."""
    outcome_cuts: Float[Array, "states actions branches-1"]
    masks: Bool[Array, "states actions"] | None
    time_limit: int | None = eqx.field(static=True, default=None)

    @property
    def observation_space(self) -> gym.spaces.Discrete:
        return gym.spaces.Discrete(self.outcomes.shape[0])

    @property
    def action_space(self) -> gym.spaces.Discrete:
        return gym.spaces.Discrete(self.outcomes.shape[1])

    def reset(self, key: PRNGKeyArray) -> tuple[Int[Array, ""], Int[Array, ""]]:
        state = self.starts[_draw(self.start_cuts, key)]
        return state, state

    def step(self, state: Int[Array, ""], action: Array, key: PRNGKeyArray) -> tuple[Int[Array, ""], Outcome]:
        branch = _draw(self.outcome_cuts[state, action], key)
        next_state, reward, terminated = self.outcomes[state, action, branch]
        state = next_state.astype(jnp.int32)
        return state, Outcome(state, reward, terminated > 0)

    def action_mask(self, state: Int[Array, ""]) -> Bool[Array, " actions"] | None:
        return None if self.masks is None else self.masks[state]


def compile_table(gym_env: gym.Env, time_limit: int | None) -> TableEnv:
    """The compiled twin of an environment that `has_table`."""
    table = _read(gym_env)
    starts = np.flatnonzero(table.start)
    mask_of = getattr(gym_env.unwrapped, "action_mask", None)
    masks = None if mask_of is None else np.array([mask_of(state) for state in range(len(table.start))])
    return TableEnv(
        starts=jnp.asarray(starts, jnp.int32),
        start_cuts=_cuts(table.start[starts]),
        outcomes=jnp.asarray(np.stack([table.next_state, table.reward, table.terminated], -1), jnp.float32),
        outcome_cuts=_cuts(table.chance),
        masks=None if masks is None else jnp.asarray(masks, bool),
        time_limit=time_limit,
    )


def _cuts(chances: np.ndarray) -> Array:
    """The points that cut the unit interval into pieces as long as `chances`."""
    return jnp.asarray(chances.cumsum(axis=-1)[..., :-1], jnp.float32)


def _draw(cuts: Float[Array, " cuts"], key: PRNGKeyArray) -> Int[Array, ""] | int:
    if cuts.size == 0:
        return 0  # A certain outcome costs no random number.
    return jnp.sum(cuts <= jax.random.uniform(key, dtype=jnp.float32))
