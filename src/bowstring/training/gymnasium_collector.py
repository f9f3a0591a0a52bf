"""Collecting from Gymnasium environments: Python steps them, and one compiled call learns and acts again."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bowstring.core.actions import Controls
from bowstring.core.keys import Purpose, gymnasium_seed
from bowstring.core.task import Codec
from bowstring.core.transition import Transition, take
from bowstring.training.collector import Restore, Trace, first_state
from bowstring.training.faults import BAD_ACTION, BAD_OBSERVATION, stopped
from bowstring.training.iteration import Carry, Plan, choose, digest, start
from bowstring.training.packing import Packing
from bowstring.training.pool import Pool
from bowstring.training.runtime import tuned_jit
from bowstring.training.stepping import Frames


class GymnasiumCollector:
    def __init__(self, pool: Pool, codec: Codec, plan: Plan, seed: int, restore: Restore | None) -> None:
        self.pool, self.codec, self.seed = pool, codec, seed
        self.envs, self.length = plan.agent.n_envs, plan.agent.block_length
        self.episode_budget = int(plan.episode_budget)
        self.frames = Frames(codec, self.envs)
        if restore is None:
            self._begin_episodes(step=0)
        carry = first_state(tuned_jit(_start, static_argnums=0), (codec, plan, self.frames.arrays), restore)[
            "carry"
        ]
        if restore is not None:
            self._begin_episodes(int(carry.step))
            carry = _interrupt(plan, carry)
        self.episodes = int(carry.episodes)

        self.packing = Packing((plan, carry))
        self.packed = jax.device_put(self.packing.pack((plan, carry), np))
        act, learn_and_act = _programs(codec, self.packing)
        policy = plan.agent.policy(carry.agent)
        self.act, self.learn_and_act = (
            tuned_jit(act, policy),
            tuned_jit(learn_and_act, policy, donate_argnums=0),
        )
        # For each step the frames before and after it, and last the frames to act on next.
        self.seen = [
            np.zeros((2 * self.length + 1, *array.shape), array.dtype) for array in self.frames.arrays
        ]
        self.action = np.asarray(self.act(self.packed, self.frames.arrays, np.int32(0)))
        self.actions = np.zeros((self.length, *self.action.shape), self.action.dtype)
        # For each step and environment: terminated, truncated, and the reward of each of its lanes.
        self.signals = np.zeros((self.length, self.envs, 2 + codec.rows), np.float32)

    @property
    def carry(self) -> Carry:
        return self.packing.unpack(self.packed, np)[1]

    @property
    def state(self) -> dict[str, Any]:
        return {"carry": self.carry}

    def advance(self, iterations: int) -> Trace:
        accounts: list[tuple[float, bool, float]] = []
        for _ in range(iterations):
            for tick in range(self.length):
                if tick:
                    self.action = np.asarray(self.act(self.packed, self.frames.arrays, np.int32(tick)))
                self._step(tick, accounts)
            self._remember(-1)
            self.packed, action = self.learn_and_act(self.packed, self.seen, self.actions, self.signals)
            self.action = np.asarray(action)
            if self.episodes >= self.episode_budget:
                break
        reward, ended, cost = np.array(accounts).reshape(-1, self.envs, 3).transpose(2, 0, 1)
        return Trace(reward, ended != 0, cost)

    def _step(self, tick: int, accounts: list[tuple[float, bool, float]]) -> None:
        if isinstance(self.codec.action.actions, Controls) and not math.isfinite(self.action.sum()):
            self._refuse_action(tick)
        self.actions[tick] = self.action
        self._remember(2 * tick)
        signals, restarts = self.signals[tick], []
        signals[:, :2] = 0
        for env, step in enumerate(self.pool.step(self.codec.action.members(self.action, self.envs))):
            arrays, rewards, reward, terminated, truncated, cost, restart = step
            self.frames.push(env, arrays)
            signals[env, 2:] = rewards
            accounts.append((reward, restart is not None, cost))
            if restart is not None:
                signals[env, :2] = bool(terminated), bool(truncated)
                restarts.append((env, restart))
        self._remember(2 * tick + 1)
        for env, restart in restarts:
            self.frames.begin(env, restart)
        self.episodes += len(restarts)

    def _remember(self, slot: int) -> None:
        for seen, array in zip(self.seen, self.frames.arrays):  # noqa: B905 (strict costs time on every step)
            seen[slot] = array

    def _begin_episodes(self, step: int) -> None:
        seeds = [gymnasium_seed(self.seed, Purpose.ENVIRONMENT, env, step) for env in range(self.envs)]
        for env, first in enumerate(self.pool.reset(seeds)):
            self.frames.begin(env, first)

    def _refuse_action(self, tick: int) -> None:
        """No environment, which may drive something real, is ever handed a NaN."""
        carry = self.carry
        carry.fault.check(self.seed)
        sound = all(np.isfinite(array).all() for array in self.frames.arrays)
        step = int(carry.step) + tick * self.envs
        raise stopped(self.seed, step + sound, BAD_ACTION if sound else BAD_OBSERVATION)


def _start(codec: Codec, plan: Plan, frames: list[Array]) -> dict[str, Carry]:
    return {"carry": start(codec, plan, codec.observation.join(frames))}


@functools.partial(jax.jit, donate_argnums=1)
def _interrupt(plan: Plan, carry: Carry) -> Carry:
    return carry._replace(agent=plan.agent.interrupted(carry.agent))


@functools.lru_cache(maxsize=32)
def _programs(codec: Codec, packing: Packing) -> tuple[Callable[..., Any], Callable[..., Any]]:
    join = codec.observation.join

    def act(packed: tuple[Array, ...], frames: list[Array], tick: Array) -> Array:
        plan, carry = packing.unpack(packed)
        return choose(plan, carry, join(frames), tick)

    def learn_and_act(packed: tuple[Array, ...], seen: list[Array], actions: Array, signals: Array) -> Any:
        plan, carry = packing.unpack(packed)
        before, after = (jax.vmap(join)(take(seen, slice(first, -1, 2))) for first in (0, 1))
        terminated, truncated = (jnp.repeat(signals[..., flag] != 0, codec.rows, axis=1) for flag in (0, 1))
        reward = signals[..., 2:].reshape(len(signals), -1)
        carry = digest(codec, plan, carry, Transition(before, actions, reward, after, terminated, truncated))
        return packing.pack((plan, carry)), choose(plan, carry, join(take(seen, -1)), 0)

    return act, learn_and_act
