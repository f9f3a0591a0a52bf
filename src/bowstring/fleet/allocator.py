"""Spending one year's budget. Every planner uses this; they differ only in what they think work is worth."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bowstring.fleet.problem import ROUNDING, Problem


class Step(NamedTuple):
    """For the bridges of one group and state: choosing a better treatment over the one chosen so far."""

    group: int
    state: int
    instead_of: int
    treatment: int
    gain_per_dollar: float


def ranked_steps(problem: Problem, year: int, worth: np.ndarray) -> Iterator[Step]:
    """Every step that gains in `[group, state, treatment]` worth, the most for each dollar paid now first."""
    worth, payment = np.where(problem.model.eligible[year], worth, -np.inf), problem.payments[year, ..., 0]
    group, state, old, new = np.nonzero(
        np.isfinite(worth)[..., None] & (worth[..., None] < worth[:, :, None])
    )
    extra = payment[group, new] - payment[group, old]
    gain = worth[group, state, new] - worth[group, state, old]
    ratio = np.divide(gain, extra, out=np.full(len(gain), np.inf), where=extra > 0)
    # Equal ratios differ by rounding. They go in the groups' order, which puts large bridges first.
    order = np.argsort(-ratio.astype(np.float32), kind="stable")
    return map(
        Step._make, zip(*(column[order].tolist() for column in (group, state, old, new, ratio)), strict=True)
    )


def allocate(
    problem: Problem, year: int, worth: np.ndarray, condition: np.ndarray, room: np.ndarray
) -> np.ndarray:
    """The treatment of each `[future, asset]`. What it costs is taken out of `room`, `[future, year]`.

    Committed work is already paid for. Other work starts only if every one of its payments fits.
    """
    size, payments = problem.model.size, problem.payments[year]
    room = room[:, year : year + payments.shape[-1]]
    work = np.tile(problem.forced[year].astype(np.int8)[problem.model.group], (len(condition), 1))
    for step in ranked_steps(problem, year, worth):
        extra = payments[step.group, step.treatment] - payments[step.group, step.instead_of]
        due = extra > 0
        affordable = ((room[:, due] + ROUNDING) / extra[due]).min(axis=1, initial=np.inf)
        first, end = problem.edges[step.group : step.group + 2]
        if size[end - 1] > affordable.max():
            continue
        first = end - np.searchsorted(size[first:end][::-1], affordable.max(), side="right")
        waiting = (condition[:, first:end] == step.state) & (work[:, first:end] == step.instead_of)
        future, asset = np.divmod(np.flatnonzero(waiting), end - first)
        if len(asset):
            taken, area = first_fit(future, size[first + asset], affordable)
            work[future[taken], first + asset[taken]] = step.treatment
            room -= area[:, None] * extra
    return work


def cut_off(problem: Problem, year: int, worth: np.ndarray, held: np.ndarray, money: float) -> float:
    """The gain per dollar of the step at which `money` runs out, for `held[group, state]` square metres."""
    payment, chosen = problem.payments[year, ..., 0], np.zeros(held.shape, int)
    for group, state, instead_of, treatment, gain_per_dollar in ranked_steps(problem, year, worth):
        if chosen[group, state] == instead_of:
            chosen[group, state] = treatment
            money -= held[group, state] * (payment[group, treatment] - payment[group, instead_of])
            if money < 0 and np.isfinite(gain_per_dollar):
                return gain_per_dollar
    return 0.0


def first_fit(queue: np.ndarray, size: np.ndarray, capacity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Go down each queue and take every item that still fits: which were taken, and each queue's total.

    `queue` is sorted. A pass takes the longest run that fits in every queue at once.
    """
    taken, used = np.zeros(len(size), bool), np.zeros(len(capacity))
    waiting = np.arange(len(size))
    while len(waiting := waiting[size[waiting] <= (capacity - used)[queue[waiting]]]):
        queues, sizes = queue[waiting], size[waiting]
        running = sizes.cumsum()
        heads = np.ones(len(queues), bool)
        heads[1:] = queues[1:] != queues[:-1]
        running -= np.maximum.accumulate((running - sizes) * heads)
        fits = heads | (running <= (capacity - used)[queues])
        used += np.bincount(queues, sizes * fits, len(used))
        taken[waiting[fits]] = True
        waiting = waiting[~fits]
    return taken, used
