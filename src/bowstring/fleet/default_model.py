"""The assumptions used where a model file says nothing. None of them is an estimate for any one agency."""

from typing import Any

from bowstring.fleet.scales import FAIR, GOOD, POOR, Scale, make_scale

PLANNING_RATINGS = make_scale(range(9, 2, -1))
"""Ratings of 3 and below are planned as one state; few bridges stay open below it."""

REPLACEMENT_PER_M2 = 2700  # about $250 a square foot
REHABILITATION_PER_M2 = round(0.68 * REPLACEMENT_PER_M2)  # FHWA's ratio

# By NBI rating: the mean years spent in it, and the loss in dollars a square metre a year.
RATING_YEARS = {9: 7, 8: 11, 7: 16, 6: 20, 5: 20, 4: 14, 3: 12, 2: 10, 1: 10, 0: 10}
RATING_LOSS = {9: 0, 8: 0, 7: 4, 6: 16, 5: 55, 4: 280, 3: 700, 2: 900, 1: 1100, 0: 1100}
RATING_TREATMENTS = {
    "repair": (360, {6: 7, 5: 6}),
    "rehabilitate": (REHABILITATION_PER_M2, {5: 8, 4: 8}),
    "replace": (REPLACEMENT_PER_M2, dict.fromkeys(range(5, -1, -1), 9)),
}
# The same by band, for Good, Fair and Poor and for an agency's own scale.
BAND_YEARS = {GOOD: 34, FAIR: 40, POOR: 26}
BAND_LOSS = {GOOD: 2, FAIR: 35, POOR: 400}
BAND_TREATMENTS = {
    "repair": (900, {FAIR: GOOD}),
    "rehabilitate": (REHABILITATION_PER_M2, {POOR: FAIR}),
    "replace": (REPLACEMENT_PER_M2, {POOR: GOOD}),
}


def planning_scale(scale: Scale) -> Scale:
    """A run of ratings that the user bands in their own way is their own scale, and is kept whole."""
    return PLANNING_RATINGS if scale.is_nbi and scale == make_scale(scale.states) else scale


def default_values(scale: Scale) -> dict[str, Any]:
    """The entries of a model file that depend on the scale."""
    if scale.is_nbi:
        levels = [int(state) for state in scale.states]
        years, loss, treatments = RATING_YEARS, RATING_LOSS, RATING_TREATMENTS
    else:
        levels = list(scale.bands)
        years, loss, treatments = BAND_YEARS, BAND_LOSS, BAND_TREATMENTS

    def results(by_level: dict[int, int]) -> dict[str, str]:
        best_state = dict(zip(reversed(levels), reversed(scale.states), strict=True))
        return {
            state: best_state.get(by_level[level], scale.states[0])
            for state, level in zip(scale.states, levels, strict=True)
            if level in by_level
        }

    return {
        "stay": [round(1 - levels.count(level) / years[level], 4) for level in levels[:-1]] + [1],
        "loss_per_m2": [loss[level] for level in levels],
        "treatments": {
            name: {"cost_per_m2": cost, "result": results(by_level)}
            for name, (cost, by_level) in treatments.items()
            if results(by_level)
        },
    }
