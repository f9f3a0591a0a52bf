"""Rates of deterioration by maximum likelihood, from inspections at any intervals.

A bridge falls one state at a time, at a constant rate for each state. With those rates in a generator Q, the
chance of a pair is expm(Q x interval)[before, after].
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, optimize

MIN_FALLS, MIN_PAIRS = 5, 20
RATE_RANGE = (1e-5, 10.0)
TICKS_A_YEAR = 60  # intervals are rounded to this, which keeps months and tenths of a year exact
RESAMPLES = 400
CONFIDENCE = 0.95
NUDGE = 1e-5


class Rates(NamedTuple):
    """One entry for each state but the last."""

    rate: np.ndarray
    pairs: np.ndarray
    """The pairs in which a bridge spent time in the state."""
    falls: np.ndarray
    """Those in which it left."""
    fitted: np.ndarray
    """False where data is too thin, and the rate is the fallback."""


def transition_matrices(rate: np.ndarray, intervals: np.ndarray) -> np.ndarray:
    """`[interval, before, after]`."""
    generator = np.diag(rate, k=1) - np.diag(np.r_[rate, 0])
    ticks = _ticks(intervals)
    tick = np.triu(linalg.expm(generator / TICKS_A_YEAR)).clip(0)
    # By repeated squaring, as one expm for each of thousands of intervals would be slow.
    matrices = np.tile(np.eye(len(generator)), (len(ticks), 1, 1))
    for bit in range(int(ticks.max()).bit_length()):
        matrices[ticks >> bit & 1 == 1] @= tick
        tick = tick @ tick
    return matrices


def _ticks(intervals: np.ndarray) -> np.ndarray:
    return np.rint(np.asarray(intervals) * TICKS_A_YEAR).astype(int).clip(1)


class _Likelihood:
    """Pairs that are alike are counted together, so the cost does not grow with the number of bridges."""

    def __init__(self, pairs: pd.DataFrame) -> None:
        alike = pairs.groupby([_ticks(pairs["interval"].to_numpy()), "before", "after"])
        counts = alike.size()
        self.cell, self.count = alike.ngroup().to_numpy(), counts.to_numpy()
        ticks, self.before, self.after = (
            counts.index.get_level_values(level).to_numpy() for level in range(3)
        )
        self.intervals, self.interval = np.unique(ticks / TICKS_A_YEAR, return_inverse=True)

    def of_cells(self, rate: np.ndarray) -> np.ndarray:
        chances = transition_matrices(rate, self.intervals)[self.interval, self.before, self.after]
        return np.log(chances.clip(1e-300))

    def scores(self, rate: np.ndarray, free: np.ndarray) -> np.ndarray:
        """`[cell, free rate]`: the slope of the log likelihood in each log rate."""
        nudges = np.exp(NUDGE * np.eye(len(rate))[free])
        return np.transpose([self.of_cells(rate * up) - self.of_cells(rate / up) for up in nudges]) / (
            2 * NUDGE
        )


def fit_rates(pairs: pd.DataFrame, fallback: np.ndarray) -> Rates:
    likelihood = _Likelihood(pairs)
    state, before, after = np.arange(len(fallback))[:, None], likelihood.before, likelihood.after
    seen = ((before <= state) & (state <= after)) @ likelihood.count
    falls = ((before <= state) & (state < after)) @ likelihood.count
    free = (falls >= MIN_FALLS) & (seen >= MIN_PAIRS)

    def with_free(log_rate: np.ndarray) -> np.ndarray:
        rate = fallback.copy()
        rate[free] = np.exp(log_rate)
        return rate

    def objective(log_rate: np.ndarray) -> tuple[float, np.ndarray]:
        rate, share = with_free(log_rate), likelihood.count / falls.sum()
        return -share @ likelihood.of_cells(rate), -share @ likelihood.scores(rate, free)

    if not free.any():
        return Rates(fallback, seen, falls, free)
    guess = np.log(falls[free] / (seen[free] * pairs["interval"].mean()))
    bounds = [np.log(RATE_RANGE)] * len(guess)
    best = optimize.minimize(objective, guess, jac=True, bounds=bounds, options={"ftol": 1e-12, "gtol": 1e-8})
    return Rates(with_free(best.x), seen, falls, free)


def confidence_intervals(pairs: pd.DataFrame, rates: Rates, seed: int) -> np.ndarray:
    """`[low or high, state]`, NaN where not fitted.

    Whole bridges are resampled, since one bridge's pairs are not independent. Each resample is refitted by
    one Newton step from the full fit.
    """
    limits = np.full((2, len(rates.rate)), np.nan)
    if rates.fitted.any():
        likelihood = _Likelihood(pairs)
        scores = likelihood.scores(rates.rate, rates.fitted)[likelihood.cell]
        by_bridge = pd.DataFrame(scores).groupby(pairs["bridge"].to_numpy()).sum().to_numpy()
        random, bridges = np.random.default_rng(seed), len(by_bridge)
        totals = [
            np.bincount(random.integers(bridges, size=bridges), None, bridges) @ by_bridge
            for _ in range(RESAMPLES)
        ]
        steps = totals @ np.linalg.pinv(scores.T @ scores)
        spread = np.quantile(steps, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0)
        limits[:, rates.fitted] = (rates.rate[rates.fitted] * np.exp(spread.clip(-20, 20))).clip(*RATE_RANGE)
    return limits
