"""Which variants differ on one environment, as numbers and in plain words."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from bowstring.studies.statistics import CONFIDENCE, holm, probability_of_improvement, welch_p_value

FEWEST_SEEDS = 5
MOST_NAMES = 6

Scores = Mapping[str, np.ndarray]
"""The scores of each variant's finished runs."""


class Pair(NamedTuple):
    variant: str
    other: str
    difference: float
    """The variant's mean score less the other's."""
    probability: float
    """The chance that a run of the variant beats a run of the other."""
    p_value: float
    """Welch's test with Holm's correction for all the pairs tested; NaN if either has too few seeds."""
    better: bool
    """Whether the variant is ahead by more than chance explains."""


def pairs(scores: Scores) -> list[Pair]:
    """Every two variants that have scores, in both orders."""
    tested = list(itertools.combinations(_judged(scores), 2))
    corrected = holm([welch_p_value(scores[one], scores[other]) for one, other in tested])
    p_values = dict(zip(map(frozenset, tested), corrected.tolist(), strict=True))

    def pair(one: str, other: str) -> Pair:
        difference = float(scores[one].mean() - scores[other].mean())
        p_value = p_values.get(frozenset((one, other)), math.nan)
        chance = probability_of_improvement(scores[one], scores[other])
        return Pair(one, other, difference, chance, p_value, difference > 0 and p_value < 1 - CONFIDENCE)

    return [
        pair(*names) for names in itertools.permutations(filter(lambda name: len(scores[name]), scores), 2)
    ]


def verdict(scores: Scores, failures: Mapping[str, int]) -> str:
    judged = _judged(scores)
    if len(scores) == 1:
        sentences = [f"No verdict: there is nothing to compare {_listed(scores)} with."]
    elif len(judged) < 2:
        sentences = [f"No verdict: that takes {FEWEST_SEEDS} finished seeds of each variant."]
    else:
        sentences = [_ranking({name: scores[name] for name in judged})]
        if unjudged := [name for name in scores if name not in judged]:
            sentences.append(f"Not judged, with under {FEWEST_SEEDS} finished seeds: {_listed(unjudged)}.")
    if failed := [f"{count} of {name}" for name, count in failures.items() if count]:
        sentences.append(f"Failed runs have no score, which may flatter their variant: {_listed(failed)}.")
    return " ".join(sentences)


def rounded(score: float) -> str:
    """Four significant digits, and no exponent for a large score."""
    return "none" if math.isnan(score) else f"{score:,.0f}" if abs(score) >= 1000 else f"{score:.4g}"


def _ranking(scores: Scores) -> str:
    leader, *rest = sorted(scores, key=lambda name: -scores[name].mean())
    wins = {(pair.variant, pair.other) for pair in pairs(scores) if pair.better}
    # A steady variant can be clearly ahead of one that an erratic leader is not.
    behind = [name for name in rest if any((other, name) in wins for other in scores)]
    if all((leader, name) in wins for name in rest):
        chance = probability_of_improvement(scores[leader], scores[rest[0]])
        first, second = (rounded(scores[name].mean()) for name in (leader, rest[0]))
        return (
            f"{leader} is {'best' if len(rest) > 1 else 'better'}: it averages {first} against {second} "
            f"for {rest[0]}, and wins {chance:.0%} of the pairings of their runs."
        )
    close = [name for name in rest if name not in behind] or [
        name for name in rest if (leader, name) not in wins
    ]
    behind = [name for name in behind if name not in close]
    return f"Too close to call between {_listed([leader, *close])}." + (
        f" Clearly not the best: {_listed(behind)}." if behind else ""
    )


def _judged(scores: Scores) -> list[str]:
    return [name for name in scores if len(scores[name]) >= FEWEST_SEEDS]


def _listed(names: Iterable[str]) -> str:
    shown = list(names)
    if len(shown) > MOST_NAMES:
        shown[MOST_NAMES - 1 :] = [f"{len(shown) - MOST_NAMES + 1} others"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))
