"""Small environments whose values are known, each for both collectors, and other helpers of the tests."""

import equinox as eqx
import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

import bowstring
from bowstring.core.actions import Choices
from bowstring.core.block import Lens
from bowstring.core.moments import Normaliser
from bowstring.core.observations import Layout, Observation
from bowstring.core.task import Task
from bowstring.core.transition import Transition

LOOP, A, B, LAST, BEFORE_BOTH, BOTH, CHOICE = range(7)
FOLLOWS = np.array([LOOP, B, B, LOOP, BOTH, LOOP, LOOP])
PAYS = np.array([1, 0, 1, 1, 0, 1, 0], np.float32)
ENDS = np.array([False, False, False, True, False, True, True])
STARTS = np.array([LOOP, A, LAST, BEFORE_BOTH, CHOICE, CHOICE])
FIRST_STATE = 10
LIMIT = 2
BEST_CONTROL = np.array([0.2, -5], np.float32)
CONTROLS = spaces.Box(np.float32([0, -10]), np.float32([1, 30]))
CHOICES = spaces.Discrete(3, start=-1)
# Action 1 would pay most everywhere, and is never allowed.
MASK = np.array([1, 1, 0], np.int8)


def known_values(gamma):
    """LOOP and B pay 1 for ever but time out; BOTH terminates on the very step that times out."""
    for_ever = 1 / (1 - gamma)
    return {LOOP: for_ever, A: gamma * for_ever, B: for_ever, LAST: 1, BEFORE_BOTH: gamma, BOTH: 1}


def probe_reward(xp, state, action, continuous):
    if continuous:
        miss = (((action - BEST_CONTROL) / (CONTROLS.high - CONTROLS.low)) ** 2).sum()
        return xp.asarray(PAYS)[state] + (state == CHOICE) * (1 - 4 * miss)
    return xp.asarray(PAYS)[state] + (state == CHOICE) * (action == -1) + 100 * (action == 1)


class CompiledProbe(bowstring.Env):
    continuous: bool = eqx.field(static=True, default=False)
    observation_space = property(lambda self: spaces.Discrete(7, start=FIRST_STATE))
    action_space = property(lambda self: CONTROLS if self.continuous else CHOICES)
    time_limit = property(lambda self: LIMIT)

    def reset(self, key):
        state = jax.random.choice(key, jnp.asarray(STARTS))
        return state, state + FIRST_STATE

    def step(self, state, action, key):
        following = jnp.asarray(FOLLOWS)[state]
        reward = probe_reward(jnp, state, action, self.continuous)
        return following, bowstring.Outcome(following + FIRST_STATE, reward, jnp.asarray(ENDS)[state])

    def action_mask(self, state):
        return None if self.continuous else jnp.asarray(MASK)


class GymnasiumProbe(gym.Env):
    """It checks each action, and then scribbles on it."""

    def __init__(self, continuous=False):
        self.continuous = continuous
        self.observation_space = spaces.Discrete(7, start=FIRST_STATE)
        self.action_space = CONTROLS if continuous else CHOICES
        if not continuous:
            self.action_masks = lambda: MASK

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.elapsed = STARTS[self.np_random.integers(len(STARTS))], 0
        return self.state + FIRST_STATE, {}

    def step(self, action):
        assert self.action_space.contains(action)
        reward, terminated = probe_reward(np, self.state, action, self.continuous), ENDS[self.state]
        if self.continuous:
            action[:] = np.nan
        self.state, self.elapsed = FOLLOWS[self.state], self.elapsed + 1
        return self.state + FIRST_STATE, reward, terminated, self.elapsed >= LIMIT, {}


class Lottery(bowstring.Env):
    """One state and two arms, each paying one of twenty equally likely prizes."""

    prizes: jax.Array
    ends: jax.Array
    observation_space = property(lambda self: spaces.Discrete(1))
    action_space = property(lambda self: spaces.Discrete(2))
    time_limit = property(lambda self: 5)

    def __init__(self, first, second=None, ends=True):
        self.prizes = jnp.array([np.resize(arm, 20) for arm in (first, second or first)], jnp.float32)
        self.ends = jnp.array(ends)

    def reset(self, key):
        return 0, 0

    def step(self, state, action, key):
        return state, bowstring.Outcome(0, jax.random.choice(key, self.prizes[action]), self.ends)


class Scripted(gym.Env):
    """Counts up in one array that it reuses, and pays `rewards` in turn."""

    observation_space = spaces.Box(0, 1000, (1,), np.float64)
    action_space = spaces.Discrete(2)

    def __init__(self, length=2, rewards=(1,)):
        self.length, self.rewards, self.steps_taken = length, rewards, 0
        self.count = np.zeros(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count[:] = 0
        return self.count, {}

    def step(self, action):
        self.count += 1
        self.steps_taken += 1
        reward = self.rewards[(self.steps_taken - 1) % len(self.rewards)]
        return self.count, reward, bool(self.count[0] >= self.length), False, {}


class Tape(bowstring.Policy):
    blocks: Transition
    filled: jax.Array

    def act(self, observation):
        return jnp.zeros((len(observation.values), *self.blocks.action.shape[2:]), self.blocks.action.dtype)


class Recorder(bowstring.Agent):
    """Acts at random, and keeps what it is shown where `run.policy.weights.policy.blocks` finds it."""

    length: int = 12
    rollout_steps: int = 1
    through_lens: bool = False
    block_length = property(lambda self: self.rollout_steps)

    def init(self, task, key):
        def empty(leaf):
            return jnp.zeros((self.length, task.lanes, *leaf.shape), leaf.dtype)

        return Tape(jax.tree.map(empty, Transition.blank(task)), jnp.int32(0))

    def policy(self, state):
        return state

    def explore(self, policy, observation, key, clock):
        return jax.random.randint(key, policy.act(observation).shape, 0, 2)

    def learn(self, state, block, key):
        rows = state.filled + jnp.arange(self.rollout_steps)
        shown = block.transitions if self.through_lens else block.raw
        blocks = jax.tree.map(lambda tape, new: tape.at[rows].set(new), state.blocks, shown)
        return Tape(blocks, rows[-1] + 1), {}


def record(env, length=12, n_envs=1, **settings):
    run = bowstring.train(Recorder(length=length), env, steps=length * n_envs, n_envs=n_envs, **settings)
    return run.policy.weights.policy.blocks, run


def plain_task(lanes=1, columns=1, categories=0):
    layout = Layout((categories,) * columns, (-np.inf,) * columns, (np.inf,) * columns)
    return Task(layout, Choices((2,)), lanes)


def plain_lens(task, **parts):
    first = Observation(jnp.zeros((1, len(task.observations.categories))))
    return Lens(Normaliser.start(task.observations, first, enabled=False), **parts)


def steps_of(observation, reward=0.0, next_observation=None, terminated=False, truncated=False):
    """A `[time, lanes]` block from lists; one lane unless they are nested."""
    observation = np.asarray(observation, np.float32)
    observation = observation.reshape(len(observation), -1)

    def spread(values, dtype):
        values = np.asarray(values, dtype)
        return jnp.broadcast_to(values[:, None] if values.ndim == 1 else values, observation.shape)

    following = observation + 1 if next_observation is None else next_observation
    return Transition(
        Observation(jnp.asarray(observation)[..., None]),
        jnp.zeros((*observation.shape, 1), jnp.int32),
        spread(reward, np.float32),
        Observation(spread(following, np.float32)[..., None]),
        spread(terminated, bool),
        spread(truncated, bool),
    )


def assert_same(left, right):
    jax.tree.map(np.testing.assert_array_equal, jax.tree.leaves(left), jax.tree.leaves(right))
