"""Estimates and tests that stay honest with a handful of seeds.

A percentile bootstrap is far too narrow there, so every interval comes from Student's t distribution.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

CONFIDENCE = 0.95


class Interval(NamedTuple):
    """Each is a number, or an array with the shape of the scores less their last axis."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray


def mean_interval(scores: ArrayLike) -> Interval:
    """The mean over the last axis. One score gives no interval, and none gives no estimate: both are NaN."""
    return _trimmed_interval(scores, share=0.0)


def iqm_interval(scores: ArrayLike) -> Interval:
    """The interquartile mean over the last axis: the mean without the lowest and the highest quarter."""
    return _trimmed_interval(scores, share=0.25)


def _trimmed_interval(scores: ArrayLike, share: float) -> Interval:
    """Yuen's interval, from the winsorised variance. With nothing trimmed it is Student's."""
    ordered = np.sort(np.asarray(scores, float), axis=-1)
    cut = int(share * ordered.shape[-1])
    middle = ordered[..., cut : ordered.shape[-1] - cut]
    kept, unknown = middle.shape[-1], np.full(ordered.shape[:-1], np.nan)[()]
    estimate = middle.mean(axis=-1) if kept else unknown
    if kept < 2:
        return Interval(estimate, unknown, unknown)
    winsorised = np.clip(ordered, middle[..., :1], middle[..., -1:])
    error = np.sqrt(winsorised.var(axis=-1) * ordered.shape[-1] / (kept * (kept - 1)))
    margin = stdtrit(kept - 1, (1 + CONFIDENCE) / 2) * error
    return Interval(estimate, estimate - margin, estimate + margin)


def probability_of_improvement(scores: ArrayLike, others: ArrayLike) -> float:
    """The chance that a run drawn from `scores` beats one from `others`. A tie counts as half."""
    ordered = np.sort(np.asarray(others, float))
    beaten = ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")  # type: ignore[call-overload]
    return float(beaten.mean() / (2 * len(ordered)))


def welch_p_value(scores: np.ndarray, others: np.ndarray) -> float:
    """How often equal means would give a gap as wide as this one. The spreads may differ."""
    if math.isclose(scores.mean(), others.mean(), rel_tol=1e-9):
        return 1.0
    variances = np.array([each.var(ddof=1) / len(each) for each in (scores, others)])
    if not variances.any():
        return 0.0
    freedom = 1 / ((variances / variances.sum()) ** 2 / [len(scores) - 1, len(others) - 1]).sum()
    return float(2 * stdtr(freedom, -abs(scores.mean() - others.mean()) / math.sqrt(variances.sum())))


def holm(p_values: ArrayLike) -> np.ndarray:
    """P-values raised so that the chance of any false finding among them all is the nominal one."""
    raw = np.asarray(p_values, float)
    order = raw.argsort()
    adjusted = np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return adjusted.clip(max=1)
