"""One iteration of training, apart from stepping the environments: choose actions, then digest a block.

Both collectors call these functions, so they hold no learning logic of their own.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bowstring.core.agent import Agent, Metrics
from bowstring.core.block import Block, Lens
from bowstring.core.keys import Purpose, key_for, key_table
from bowstring.core.moments import Normaliser
from bowstring.core.observations import Observation
from bowstring.core.schedules import Clock, leeway
from bowstring.core.task import Codec
from bowstring.core.transition import Transition, merge_time
from bowstring.training.faults import Fault
from bowstring.training.gauges import ReturnSize, Visits
from bowstring.training.options import RunOptions


class Plan(NamedTuple):
    """What stays the same throughout a run. It is traced, so another seed or budget reuses the program."""

    agent: Agent
    keys: Array
    step_budget: Int[Array, ""]
    episode_budget: Int[Array, ""]
    log_every: Int[Array, ""]


class Carry(NamedTuple):
    """What changes, apart from the environments."""

    agent: Any
    normaliser: Normaliser
    return_size: ReturnSize
    bonus: Any
    visits: Visits
    step: Int[Array, ""]
    episodes: Int[Array, ""]
    updates: Int[Array, ""]
    tally: dict[str, Float[Array, ""]]
    """Metrics since the last row of the log, each summed over `tally["updates"]` updates."""
    fault: Fault


def make_plan(agent: Agent, options: RunOptions) -> Plan:
    budgets = (options.step_budget, options.episode_budget, options.log_period(agent.block_steps))
    plan = Plan(agent, key_table(options.seed), *budgets)  # type: ignore[arg-type]
    return jax.tree.map(
        lambda leaf: np.asarray(leaf, {int: np.int32, float: np.float32}.get(type(leaf))), plan
    )


def start(codec: Codec, plan: Plan, first: Observation) -> Carry:
    agent, task, zero = plan.agent, codec.task(plan.agent.n_envs), jnp.int32(0)
    agent_key, bonus_key = jax.random.split(key_for(plan.keys, Purpose.INITIALISE))
    carry = Carry(
        agent=agent.init(task, agent_key),
        normaliser=Normaliser.start(task.observations, first, agent.normalize),
        return_size=ReturnSize.start(task.lanes),
        bonus=agent.bonus and agent.bonus.init(task, bonus_key),
        visits=Visits.start(task.observations),
        step=zero,
        episodes=zero,
        updates=zero,
        tally={},
        fault=Fault.none(),
    )
    # A weakly typed array would turn strong on its first update, and so force a second compilation.
    carry = jax.tree.map(lambda leaf: jnp.array(leaf, jnp.result_type(leaf)), carry)
    shape = (agent.block_length, task.lanes)
    blank = jax.tree.map(lambda leaf: jnp.zeros(shape + leaf.shape, leaf.dtype), Transition.blank(task))
    block = Block(blank, _lens(agent, carry), zero, clock(plan, carry), jnp.ones(()))
    names = jax.eval_shape(_learn, agent, carry.agent, block, agent_key)[1]
    return carry._replace(tally={name: jnp.zeros(()) for name in {"updates", *names}})


def clock(plan: Plan, carry: Carry, ticks: Array | int = 0) -> Clock:
    """The time when each environment has taken `ticks` steps since the last block."""
    step = carry.step + ticks * plan.agent.n_envs
    progress = jnp.maximum(step / plan.step_budget, carry.episodes / plan.episode_budget)
    return Clock(step, progress, key_for(plan.keys, Purpose.NOISE))


def choose(plan: Plan, carry: Carry, observation: Observation, tick: Array | int) -> Array:
    agent, now = plan.agent, clock(plan, carry, tick)
    key = key_for(plan.keys, Purpose.ACT, now.step)
    return agent.explore(agent.policy(carry.agent), carry.normaliser(observation), key, now)


def digest(codec: Codec, plan: Plan, carry: Carry, raw: Transition) -> Carry:
    agent, steps = plan.agent, merge_time(raw)
    agent_key, bonus_key, visits_key = jax.random.split(key_for(plan.keys, Purpose.LEARN, carry.step), 3)
    if agent.bonus:
        carry = carry._replace(bonus=agent.bonus.update(carry.bonus, steps, bonus_key))
    before = clock(plan, carry)
    counted = carry._replace(
        step=carry.step + agent.block_steps,
        episodes=carry.episodes + raw.ended[:, :: codec.rows].sum(),
    )
    room = leeway(before.progress, clock(plan, counted).progress)
    if agent.return_scale is not None:
        reward = _lens(agent, carry)._replace(reward_unit=1.0).reward(raw)
        carry = carry._replace(
            return_size=carry.return_size.updated(reward, raw.terminated, agent.gamma, room)
        )

    # Progress is as of the block's start, so a rate that falls to zero still learns from the last block.
    block = Block(raw, _lens(agent, carry), carry.step, before._replace(step=counted.step), room)
    state, metrics = _learn(agent, carry.agent, block, agent_key)

    updates = jnp.int32(metrics.get("updates", 1))
    sums = {name: updates * jnp.float32(value) for name, value in (metrics | {"updates": 1}).items()}
    is_new_row = jax.lax.rem(carry.step, plan.log_every) == 0
    return carry._replace(
        agent=state,
        # After learning, so that an on-policy agent sees the observations exactly as it acted on them.
        normaliser=carry.normaliser.updated(raw.observation),
        visits=carry.visits.updated(steps.observation, visits_key),
        step=counted.step,
        episodes=counted.episodes,
        updates=carry.updates + updates,
        tally={name: jnp.where(is_new_row, 0.0, carry.tally[name]) + sums[name] for name in sums},
        fault=carry.fault.updated(codec, carry.step, raw, sum(sums.values(), jnp.zeros(()))),
    )


def _lens(agent: Agent, carry: Carry) -> Lens:
    return Lens(carry.normaliser, carry.return_size.unit(agent.return_scale), agent.bonus, carry.bonus)


@partial(jax.jit, inline=True)  # so that `start` and `digest` share one trace
def _learn(agent: Agent, state: Any, block: Block, key: PRNGKeyArray) -> tuple[Any, Metrics]:
    return agent.learn(state, block, key)
