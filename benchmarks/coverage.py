"""How often a study's 95% intervals hold the true value, and how often its verdict finds a false difference.

python benchmarks/coverage.py
"""

import numpy as np
from scipy import stats

from bowstring.studies.statistics import Interval, iqm_interval, mean_interval
from bowstring.studies.verdicts import pairs

SEEDS = (3, 5, 10, 20)
STUDIES = 100_000
VERDICTS = 2_000
VARIANTS = 6
COLLAPSE = 10
"""How far below the rest a seed scores that fails to learn, in standard deviations."""

random = np.random.default_rng(0)


def scores(shape: tuple[int, ...], collapsing: float) -> np.ndarray:
    return random.normal(size=shape) - COLLAPSE * (random.random(shape) < collapsing)


def covered(interval: Interval, truth: float) -> np.ndarray:
    return (interval.low <= truth) & (truth <= interval.high)


def coverage(seeds: int, collapsing: float) -> tuple[float, float]:
    true_iqm = stats.trim_mean(scores((4_000_000,), collapsing), 0.25)
    drawn = scores((STUDIES, seeds), collapsing)
    return (
        covered(mean_interval(drawn), -COLLAPSE * collapsing).mean(),
        covered(iqm_interval(drawn), true_iqm).mean(),
    )


def false_findings(seeds: int, collapsing: float) -> float:
    """The share of studies of equal variants in which some pair is said to differ."""
    studies = (
        {str(place): row for place, row in enumerate(each)}
        for each in scores((VERDICTS, VARIANTS, seeds), collapsing)
    )
    return float(np.mean([any(pair.better for pair in pairs(study)) for study in studies]))


def main() -> None:
    print(f"| Scores | Seeds | Mean covered | IQM covered | False finding among {VARIANTS} equal variants |")
    print("|---|---|---|---|---|")
    for name, collapsing in (("Normal", 0.0), ("A fifth fail to learn", 0.2)):
        for seeds in SEEDS:
            shares = (*coverage(seeds, collapsing), false_findings(seeds, collapsing))
            print(f"| {name} | {seeds} | " + " | ".join(f"{share:.1%}" for share in shares) + " |")


if __name__ == "__main__":
    main()
