"""The `learned` planner: the library's categorical DQN, trained on simulated years under the budget.

It never sees the linear programme. Each round, the allocator runs the fleet on the agent's values, and the
value per dollar at which each year's money ran out becomes that year's price. The agent then trains on years
of the maintenance environment in which work pays that price as well as its cost.
"""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from bowstring.agents.dqn import DQN
from bowstring.agents.off_policy import State
from bowstring.core.actions import Choices
from bowstring.core.block import Block, Lens
from bowstring.core.moments import Normaliser
from bowstring.core.observations import Layout, Observation
from bowstring.core.schedules import Clock, Schedule
from bowstring.core.task import Task
from bowstring.core.transition import Transition
from bowstring.envs.maintenance import FleetState, MaintenanceEnv
from bowstring.envs.maintenance_model import NOTHING, MaintenanceModel
from bowstring.fleet import exact
from bowstring.fleet.allocator import cut_off
from bowstring.fleet.planners import HEAD_STARTS, best_in_trial, bulk
from bowstring.fleet.portfolio import WEIGHT_RANGE
from bowstring.fleet.prices import at_prices
from bowstring.fleet.problem import Problem
from bowstring.fleet.simulation import run_years
from bowstring.maths.risk import ReturnDistribution

ROUNDS, SETTLING_ROUNDS, AVERAGED = 40, 16, 3
UPDATES_A_ROUND = 400
ASSETS_A_ROUND = 200_000
IDLE_ODDS = 3.0  # doing nothing is tried more often, as every gain is measured against it
PRICE_STEP = 0.5
FLEET_FUTURES, FLEET_BRIDGES = 8, 100_000
# The mean survives projection onto few atoms, but a tail does not.
ATOMS, ATOMS_FOR_RISK = 21, 61
AVERSIONS = (0.0, 0.5, 1.0, 2.0)


class Round(NamedTuple):
    worth: np.ndarray
    shortfall: np.ndarray
    """How far the worst share of a square metre's futures falls below their mean."""
    prices: np.ndarray
    """In today's dollars."""


def learned(problem: Problem, risk: float | None, seed: int) -> np.ndarray:
    """With `risk`, it aims to lower the mean cost of that worst share of the fleet's futures.

    A fall is a rare event, so one round's values are noisy. Those after the prices settle are averaged,
    all together and a few at a time, and the average that does best in simulation is kept.
    """
    tables, shortfalls, prices = zip(
        *itertools.islice(_rounds(problem, risk, seed), SETTLING_ROUNDS, None), strict=True
    )
    yardstick = at_prices(problem, prices[-1])
    best = partial(best_in_trial, problem, yardstick, seed=seed)
    runs = [tables, *(tables[first : first + AVERAGED] for first in range(0, len(tables), AVERAGED))]
    worth = best([np.mean(run, axis=0) for run in runs])
    worth = best([worth + each * bulk(problem, yardstick) for each in (0, *HEAD_STARTS)])
    if risk is None:
        return worth
    premium = np.mean(shortfalls, axis=0) * _correlation_with_fleet(problem)[:, None, None]
    return best([worth - each * premium for each in AVERSIONS], tail=risk)


def _correlation_with_fleet(problem: Problem) -> np.ndarray:
    """`[group]`: how much of a bridge's own risk reaches the fleet's. Small bridges' luck cancels out."""
    model = problem.model
    return problem.typical_size * model.weight / np.linalg.norm(model.size * model.weight[model.group])


def _rounds(problem: Problem, risk: float | None, seed: int) -> Iterator[Round]:
    model, unit = _model_to_learn(problem), _worst_cost(problem.model)
    seen, treatments = exact.observations(model), len(model.treatments)
    features, lanes = seen.shape[-1], model.years * len(model.size)
    every_case = Observation(jnp.asarray(seen).reshape(-1, features))
    layout = Layout((0,) * features, (0.0,) * features, (1.0,) * features, mask_size=treatments)
    task = Task(layout, Choices((treatments,)), lanes)
    agent = DQN(
        distribution="categorical",
        n_atoms=ATOMS if risk is None else ATOMS_FOR_RISK,
        v_min=-2.0,  # the worst loss, and a charge as large
        v_max=0.0,
        gamma=model.discount,
        dueling=True,
        hidden=(48, 48),
        lr=Schedule(start=3e-3, end=0.0),
        tau=0.1,
        batch_size=512,
        buffer_size=lanes,  # one round; experience at older prices would mislead
        learning_starts=0,
        gradient_steps=UPDATES_A_ROUND,
    ).fitted(task)
    lens = Lens(Normaliser.start(layout, every_case, enabled=False))
    key, random = jax.random.key(seed), np.random.default_rng([seed, ROUNDS])
    state, price = agent.init(task, key), np.zeros(len(problem.budget))
    for round_ in range(ROUNDS):
        charge = model.charge + problem.budget_charge(price * problem.present_value)
        # Work charged more than the worst loss is never chosen, so the excess need not stretch the atoms.
        excess = np.maximum(charge - unit[:, None], 0)
        env = MaintenanceEnv(model._replace(charge=charge - excess))
        clock = Clock(jnp.int32(round_ + 1), jnp.float32(round_ / ROUNDS), key)
        state, returns = _train(agent, state, env, lens, clock, every_case)
        values, tail = (
            np.asarray(scores, float).reshape(model.eligible.shape) * unit[:, None, None]
            for scores in (returns.mean, returns.cvar(risk) if risk else returns.mean)
        )
        rationed = price[: model.years, None, None] * problem.payments[..., 0]  # the allocator's to charge
        worth = values + (rationed - excess)[:, :, None]
        price[: model.years] += PRICE_STEP * (_cut_offs(problem, worth, random) - price[: model.years])
        yield Round(worth, values - tail, price * problem.present_value)


def _worst_cost(model: MaintenanceModel) -> np.ndarray:
    """`[group]`: the unit of reward, which is the cost of a square metre left in the worst state."""
    years = (model.discount ** np.arange(model.years)).sum()
    left = model.discount**model.years * model.final_value.min(axis=1)
    return np.maximum(-(years * model.weight * model.benefit.min() + left), 1.0)


def _model_to_learn(problem: Problem) -> MaintenanceModel:
    """The same model with equally many assets in each group and state, and all that sets groups apart."""
    model = problem.model
    groups, states = model.final_value.shape
    copies = max(1, ASSETS_A_ROUND // (model.years * groups * states))
    group, state = np.indices((copies, groups, states))[1:].reshape(2, -1)
    kind = problem.portfolio.bridges["kind"].to_numpy()[problem.edges[:-1]]
    traits = np.c_[
        np.interp(np.log(model.weight), np.log(WEIGHT_RANGE), (0, 1)),
        kind[:, None] == np.unique(kind),
        model.eligible.any(axis=2).mean(axis=0),
        problem.share_paid_at_once.mean(axis=0),
    ]
    return model._replace(
        traits=traits, size=1 / _worst_cost(model)[group], group=group, start=np.eye(states)[state]
    )


@eqx.filter_jit
def _train(
    agent: DQN, state: State, env: MaintenanceEnv, lens: Lens, clock: Clock, every_case: Observation
) -> tuple[State, ReturnDistribution]:
    """One round: a fresh year of experience from every year, group and state, then the new action values."""
    years_key, learn_key = jax.random.split(jax.random.fold_in(clock.key, clock.step))
    keys = jax.random.split(years_key, env.model.years)
    by_year = jax.vmap(partial(_one_year, env))(jnp.arange(env.model.years), keys)
    steps = jax.tree.map(lambda leaf: leaf.reshape(1, -1, *leaf.shape[2:]), by_year)
    state, _ = agent.learn(state, Block(steps, lens, clock.step - 1, clock), learn_key)
    return state, agent.policy(state).predict(every_case)


def _one_year(env: MaintenanceEnv, year: Array, key: PRNGKeyArray) -> Transition:
    """Each asset tries an eligible treatment at random."""
    action_key, step_key = jax.random.split(key)
    model = env.model
    before = FleetState(model.start.argmax(-1), year)
    allowed = model.eligible[year, model.group, before.condition]
    odds = allowed * jnp.where(jnp.arange(allowed.shape[1]) == NOTHING, IDLE_ODDS, 1.0)
    action = jax.random.categorical(action_key, jnp.log(odds))
    after, outcome = env.step(before, action, step_key)
    ended = jnp.broadcast_to(outcome.terminated, action.shape)
    return Transition(
        observation=Observation(model.observe(year, model.group, before.condition), mask=allowed),
        action=action[:, None],
        reward=jnp.asarray(outcome.reward),
        next_observation=Observation(
            outcome.observation, mask=model.eligible[after.year, model.group, after.condition]
        ),
        terminated=ended,
        truncated=jnp.zeros_like(ended),
    )


def _cut_offs(problem: Problem, worth: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """`[year]`: the value per dollar at which the money runs out, in the mean of a few simulated futures."""
    model = problem.model
    futures = int(np.clip(FLEET_BRIDGES // len(model.size), 1, FLEET_FUTURES))
    room = np.tile(problem.budget - problem.reserved, (futures, 1))
    held, years, found = exact.starting_size(model), run_years(problem, worth, room, random), []
    for year in range(model.years):
        found.append(cut_off(problem, year, worth[year], held, room[:, year].mean()))
        changes = next(years)
        group, moved = model.group[changes.asset], model.size[changes.asset] / futures
        np.add.at(held, (group, changes.reached), moved)
        np.add.at(held, (group, changes.state), -moved)
    return np.array(found)
