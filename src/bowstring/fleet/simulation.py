"""Many possible futures of the whole fleet under one planner. Every planner meets the same random draws."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bowstring.envs.maintenance_model import NOTHING
from bowstring.fleet.allocator import allocate
from bowstring.fleet.prices import Prices, counts_afterwards
from bowstring.fleet.problem import Problem
from bowstring.fleet.scales import BANDS, POOR

PROGRAMME_YEARS = 5
BATCH_BRIDGES = 8_000_000  # futures x bridges held in memory at once


class Futures(NamedTuple):
    """The first axis is the future, and the second, where there is one, the year."""

    spent: np.ndarray
    """Dollars paid from the budget."""
    loss: np.ndarray
    area: np.ndarray
    """`[future, year, band]`: good, fair and poor square metres at the end of the year."""
    nhs_poor_area: np.ndarray
    afterwards: np.ndarray
    """The terminal value, as a cost in today's dollars."""
    cost: np.ndarray
    """Work, loss and the terminal value, in today's dollars."""
    cost_without_luck: np.ndarray
    """Has the same mean as `cost` and far less spread. See `_simulate_batch`."""
    early_work: np.ndarray
    """A row of year, asset, state and treatment for all work in any future's first years."""


def simulate(problem: Problem, prices: Prices, worth: np.ndarray, simulations: int, seed: int) -> Futures:
    batch = max(1, BATCH_BRIDGES // len(problem.model.size))
    batches = [
        _simulate_batch(
            problem, prices, worth, min(batch, simulations - done), np.random.default_rng([seed, done])
        )
        for done in range(0, simulations, batch)
    ]
    return Futures(*map(np.concatenate, zip(*batches, strict=True)))


class Changes(NamedTuple):
    """The bridges that may have changed in a year. The rest had no work and kept their state."""

    future: np.ndarray
    asset: np.ndarray
    state: np.ndarray
    work: np.ndarray
    reached: np.ndarray


def run_years(
    problem: Problem, worth: np.ndarray, room: np.ndarray, random: np.random.Generator
) -> Iterator[Changes]:
    """A year for each row of `worth`, in as many futures as `room` has rows. Spending comes out of `room`."""
    model = problem.model
    condition = np.tile(model.start.argmax(-1).astype(np.int8), (len(room), 1))
    # Most draws leave any untreated bridge as it is, and skipping those makes a national fleet practical.
    wear = model.transition[:, :, NOTHING]
    may_improve, may_worsen = np.tril(wear, -1).sum(-1).max(), 1 - np.triu(wear, 1).sum(-1).max()
    for year, worth_now in enumerate(worth):
        work = allocate(problem, year, worth_now, condition, room)
        draw = random.random(condition.shape, np.float32)
        at = np.flatnonzero((draw >= may_worsen) | (draw < may_improve) | (work != NOTHING))
        future, asset = np.divmod(at, len(model.size))
        state, done = condition.take(at), work.take(at)
        reached = model.advance(model.group[asset], state, done, draw.take(at))
        condition.put(at, reached)
        yield Changes(future, asset, state, done, reached)


def _simulate_batch(
    problem: Problem, prices: Prices, worth: np.ndarray, futures: int, random: np.random.Generator
) -> Futures:
    """A future costs the bound, plus the regret of each choice by the priced values, plus the price of money
    left unspent, plus luck whose mean is zero for any planner. Leaving the luck out is a control variate.
    """
    model, portfolio = problem.model, problem.portfolio
    on_nhs = portfolio.bridges["on_nhs"].to_numpy()
    shape = (futures, 2, *model.final_value.shape)  # future, off or on the NHS, group, state
    place = np.ravel_multi_index((on_nhs, model.group, 0), shape[1:])
    held = np.bincount(place + model.start.argmax(-1), model.size, np.prod(shape[1:]))
    held = np.tile(held, futures).reshape(shape)
    best = prices.values.max(-1)
    regrets = np.where(model.eligible, best[..., None] - prices.values, 0)
    in_band = np.eye(len(BANDS))[list(portfolio.assumptions.scale.bands)]
    yearly_loss = model.weight[:, None] * portfolio.assumptions.loss_per_m2

    room = np.tile(problem.budget - problem.reserved, (futures, 1))
    cost, regret = np.zeros((2, futures))
    loss, area, early_work = [], [], []
    for year, changes in enumerate(run_years(problem, worth[: problem.years], room, random)):
        future, asset, state, work, _ = (column[changes.work != NOTHING] for column in changes)
        size, group = model.size[asset], model.group[asset]
        extra = regrets[year, group, state, work] - regrets[year, group, state, NOTHING]
        if_idle = np.einsum("fngs,gs->f", held, regrets[year, ..., NOTHING])
        regret += problem.present_value[year] * (if_idle + np.bincount(future, size * extra, futures))
        if year < PROGRAMME_YEARS:
            early_work.append(
                np.stack([np.full(len(asset), year), asset, state, work], axis=1).astype(np.int32)
            )

        cell, moved = changes.future * held[0].size + place[changes.asset], model.size[changes.asset]
        arrived, left = (np.bincount(cell + at, moved, held.size) for at in (changes.reached, changes.state))
        held += (arrived - left).reshape(shape)
        loss.append(np.einsum("fngs,gs->f", held, yearly_loss))
        area.append((held.sum(axis=2) @ in_band).round(3) + 0.0)  # without the dust of running totals
        paid = np.bincount(future, size * model.cost[year, group, work], futures)
        cost += problem.present_value[year] * (paid + loss[-1])

    later = counts_afterwards(problem)
    afterwards = np.zeros(futures)
    if later.any():
        left_behind = np.einsum("fngs,gs->f", held, best[problem.years])
        afterwards = -problem.present_value[problem.years] * left_behind - room @ (prices.by_year * later)
    by_band = np.stack(area, axis=1)
    return Futures(
        spent=(problem.budget - room)[:, : problem.years].round(2),
        loss=np.stack(loss, axis=1),
        area=by_band.sum(axis=2),
        nhs_poor_area=by_band[:, :, 1, POOR],
        afterwards=afterwards,
        cost=cost + afterwards,
        cost_without_luck=prices.bound + regret + room @ (prices.by_year * ~later),
        early_work=np.concatenate(early_work),
    )
