"""Collecting from a compiled environment: many iterations run as one program."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray, PyTree

from bowstring.core.env import Env
from bowstring.core.keys import Purpose, key_for
from bowstring.core.task import Codec
from bowstring.core.transition import Transition, take
from bowstring.training.collector import Restore, Trace, first_state
from bowstring.training.iteration import Carry, Plan, choose, digest, start
from bowstring.training.packing import Packing
from bowstring.training.runtime import tuned_jit

TRACE_STEPS = 16_384
LARGEST_PACKED_IN_LOOP = 32


class Episodes(NamedTuple):
    """Where each environment stands."""

    state: Any
    elapsed: Int[Array, "envs"]
    frames: list[Array]
    """The observation's arrays, each `[envs, frames, ...]`."""


class Batched(eqx.Module):
    """Adds batching, the time limit, resets and frame stacking to an environment."""

    arrays: Env
    rest: Env = eqx.field(static=True)
    codec: Codec = eqx.field(static=True)
    count: int = eqx.field(static=True)

    def reset(self, key: PRNGKeyArray) -> Episodes:
        def one(key: PRNGKeyArray) -> Episodes:
            state, observation = self._env.reset(key)
            frames = [
                jnp.stack([array] * self.codec.frame_stack) for array in self._split(state, observation)
            ]
            return Episodes(
                jax.tree.map(lambda leaf: jnp.array(leaf, jnp.result_type(leaf)), state), jnp.int32(0), frames
            )

        return jax.vmap(one)(jax.random.split(key, self.count))

    def step(self, now: Episodes, action: Array, key: PRNGKeyArray) -> tuple[Episodes, Transition, Array]:
        """Also returns each environment's reward, end and cost."""
        codec, (step_key, reset_key) = self.codec, jax.random.split(key)
        decoded = codec.action.decode(action, self.count)
        state, outcome = jax.vmap(self._env.step)(now.state, decoded, jax.random.split(step_key, self.count))
        newest = jax.vmap(self._split)(state, outcome.observation)
        frames = [
            jnp.concatenate([old[:, 1:], new[:, None]], 1)
            for old, new in zip(now.frames, newest, strict=True)
        ]
        terminated = jnp.asarray(outcome.terminated, bool)
        truncated = ~terminated & (now.elapsed + 1 >= (self._env.time_limit or np.iinfo(np.int32).max))
        reward = jnp.asarray(outcome.reward, jnp.float32).reshape(self.count, -1)
        total = reward.sum(axis=1)
        transition = Transition(
            codec.observation.join(now.frames),
            action,
            reward.ravel() if codec.interface.entities else total,
            codec.observation.join(frames),
            terminated.repeat(codec.rows),
            truncated.repeat(codec.rows),
        )
        ended = terminated | truncated
        cost = (
            jnp.full(self.count, jnp.nan)
            if outcome.cost is None
            else jnp.reshape(outcome.cost, (self.count, -1)).sum(1)
        )
        following = _select(ended, self.reset(reset_key), Episodes(state, now.elapsed + 1, frames))
        return following, transition, jnp.stack([total, ended, cost], axis=-1, dtype=jnp.float32)

    @property
    def _env(self) -> Env:
        return eqx.combine(self.arrays, self.rest)

    def _split(self, state: Any, observation: PyTree) -> list[Array]:
        arrays = self.codec.split(observation, self._env.action_mask(state), jnp)
        return [
            jnp.asarray(array, dtype).reshape(shape)
            for array, (shape, dtype) in zip(arrays, self.codec.arrays, strict=True)
        ]


class CompiledCollector:
    def __init__(self, env: Env, codec: Codec, plan: Plan, restore: Restore | None) -> None:
        self.given = jax.device_put(
            (Batched(*eqx.partition(env, eqx.is_array), codec, plan.agent.n_envs), plan)
        )
        self.state: dict[str, Any] = first_state(tuned_jit(_start), self.given, restore)
        self.program = tuned_jit(_advance, plan.agent.policy(self.carry.agent), donate_argnums=2)

    @property
    def carry(self) -> Carry:
        return self.state["carry"]

    def advance(self, iterations: int) -> Trace:
        self.state, done, accounts = self.program(*self.given, self.state, iterations)
        return _trace(done, accounts)


def advance_together(collectors: Sequence[CompiledCollector], iterations: Sequence[int]) -> list[Trace]:
    """Advance runs that differ only in traced settings, such as the seed, as one vectorised program."""
    given, state = _stack([(each.given, each.state) for each in collectors])
    results = _unstack(
        tuned_jit(_advance_many, donate_argnums=2)(*given, state, np.array(iterations, np.int32)),
        len(collectors),
    )
    for collector, (state, _, _) in zip(collectors, results, strict=True):
        collector.state = state
    return [_trace(done, accounts) for _, done, accounts in results]


def _start(envs: Batched, plan: Plan) -> dict[str, Any]:
    episodes = envs.reset(key_for(plan.keys, Purpose.ENVIRONMENT))
    return {"carry": start(envs.codec, plan, envs.codec.observation.join(episodes.frames)), "envs": episodes}


def _advance(
    envs: Batched, plan: Plan, state: dict[str, Any], iterations: Array
) -> tuple[dict[str, Any], Array, Array]:
    length = plan.agent.block_length
    capacity = max(1, TRACE_STEPS // (length * envs.count))

    first = (state["carry"], state["envs"], jnp.int32(0), jnp.zeros((capacity, length, envs.count, 3)))
    # XLA copies most counters and totals at the end of each pass, with a kernel for each array.
    packing = Packing(first, LARGEST_PACKED_IN_LOOP)

    def iterate(loop: tuple[Array, ...]) -> tuple[Array, ...]:
        carry, episodes, done, accounts = packing.unpack(loop)

        def step(episodes: Episodes, tick: Array) -> tuple[Episodes, tuple[Transition, Array]]:
            action = choose(plan, carry, envs.codec.observation.join(episodes.frames), tick)
            key = key_for(plan.keys, Purpose.ENVIRONMENT, carry.step + tick * envs.count)
            episodes, transition, account = envs.step(episodes, action, key)
            return episodes, (transition, account)

        episodes, collected = jax.lax.scan(step, episodes, jnp.arange(length), unroll=length == 1)
        block, account = collected
        carry = digest(envs.codec, plan, carry, block)
        return packing.pack((carry, episodes, done + 1, accounts.at[done].set(account)))

    def goes_on(loop: tuple[Array, ...]) -> Bool[Array, ""]:
        carry, _, done, _ = packing.unpack(loop)
        within = (done < jnp.minimum(iterations, capacity)) & (carry.episodes < plan.episode_budget)
        return within & ~carry.fault.happened

    carry, episodes, done, accounts = packing.unpack(
        jax.lax.while_loop(goes_on, iterate, packing.pack(first))
    )
    return {"carry": carry, "envs": episodes}, done, accounts


_advance_many = jax.vmap(_advance)


@jax.jit
def _stack(trees: list[PyTree]) -> PyTree:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)


@partial(jax.jit, static_argnums=1)
def _unstack(tree: PyTree, count: int) -> list[PyTree]:
    return [take(tree, index) for index in range(count)]


def _trace(done: Array, accounts: Array) -> Trace:
    reward, ended, cost = (
        np.asarray(accounts)[: int(done)].reshape(-1, *accounts.shape[2:]).transpose(2, 0, 1)
    )
    return Trace(reward, ended != 0, cost)


def _select(condition: Bool[Array, "envs"], chosen: PyTree, otherwise: PyTree) -> PyTree:
    def pick(yes: Array, no: Array) -> Array:
        return jnp.where(condition.reshape(-1, *[1] * (yes.ndim - 1)), yes, no).astype(yes.dtype)

    return jax.tree.map(pick, chosen, otherwise)
