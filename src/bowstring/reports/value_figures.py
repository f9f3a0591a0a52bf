"""Figures of what an agent expects: its return distributions, and whether they come true."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bowstring.maths.risk import ReturnDistribution
from bowstring.reports.axes import BLACK, GREY, WIDTH, colour, legend_below, panels, shortened
from bowstring.reports.experience import Experience, States
from bowstring.reports.names import Names
from bowstring.reports.page import PALETTE, figure_style
from bowstring.reports.wording import percent

MOST_ACTIONS = len(PALETTE)
BANDS = ((0.05, 0.95, 0.18, "5% to 95%"), (0.25, 0.75, 0.35, "25% to 75%"))
BINS = 25
RETURN = "Return"


class Showcase(NamedTuple):
    """A state chosen to be looked at closely."""

    title: str
    returns: dict[int, ReturnDistribution]
    """By action: those that are allowed or, if they are many, the best."""
    taken: int


def showcases(sample: States, episode: States) -> list[Showcase]:
    order = np.argsort(sample.predicted.value)
    picks = {
        "First state": (episode, 0),
        "Lowest value": (sample, order[0]),
        "Median value": (sample, order[len(order) // 2]),
    }
    taken = [int(states.predicted.action[state]) for states, state in picks.values()]
    assert sample.predicted.returns is not None
    merit = np.where(sample.predicted.allowed, sample.predicted.returns.mean, -np.inf).max(axis=0)
    shown = sorted(list(dict.fromkeys(taken + np.argsort(-merit).tolist()))[:MOST_ACTIONS])
    cases = []
    for (title, (states, state)), chosen in zip(picks.items(), taken, strict=True):
        assert states.predicted.returns is not None
        returns = {
            action: ReturnDistribution(
                *(each[state, action].astype(float) for each in states.predicted.returns)
            )
            for action in shown
            if states.predicted.allowed[state, action]
        }
        cases.append(Showcase(f"{title} (step {states.step[state]:,})", returns, chosen))
    return cases


@figure_style()
def value_figures(experience: Experience, names: Names, level: float) -> dict[str, Figure]:
    states, episode, comparable = experience.states, experience.first_episode, experience.comparable
    if states is None or episode is None or comparable is None:
        return {}
    figures = {"predicted-and-realised": _predicted_and_realised(states, comparable)}
    if states.predicted.returns is None:
        return figures
    cases = showcases(states, episode)
    return figures | {
        "distributions": _distributions(cases, names),
        "risk-by-action": _risk_by_action(cases, names, level),
        "mean-and-uncertainty": _mean_and_uncertainty(states, names),
        "distribution-by-state": _by_state(states, episode, names),
    }


def _distributions(cases: list[Showcase], names: Names) -> Figure:
    figure = Figure((WIDTH, 4.4))
    grid = figure.subplots(2, len(cases), sharex="col", squeeze=False)
    hues = _hues(action for case in cases for action in case.returns)
    for (mass, cumulative), case in zip(grid.T, cases, strict=True):
        edges = _edges(list(case.returns.values()))
        for action, returns in case.returns.items():
            style = {"color": hues[action], "lw": 1.8 if action == case.taken else 1.0}
            heights = np.histogram(returns.atoms, edges, weights=returns.probabilities)[0]
            mass.stairs(heights, edges, label=shortened(names.actions[action], 22), **style)
            if action == case.taken:
                mass.stairs(heights, edges, fill=True, color=hues[action], alpha=0.2, lw=0)
            below = np.r_[0, returns.probabilities.cumsum(), 1]
            cumulative.step(np.r_[edges[0], returns.atoms, edges[-1]], below, where="post", **style)
        mass.set_title(case.title)
        cumulative.set(xlabel=RETURN, xlim=edges[[0, -1]])
    grid[0, 0].set_ylabel("Probability")
    grid[1, 0].set_ylabel("Cumulative probability")
    legend_below(figure, grid[0], 4)
    return figure


def _edges(distributions: list[ReturnDistribution]) -> np.ndarray:
    """Bins over nearly all of the mass. Fixed atoms get one each, since any other bins would comb them."""
    low, high = min(each.var(0.005) for each in distributions), max(each.var(0.995) for each in distributions)
    atoms = distributions[0].atoms
    gap = np.ptp(atoms) / max(1, len(atoms) - 1)
    if gap > 0 and np.allclose(np.diff(atoms), gap, rtol=0.01):
        return np.arange(low - 1.5 * gap, high + 2 * gap, gap)
    margin = 0.05 * (high - low) or 0.5
    return np.linspace(low - margin, high + margin, min(BINS, max(8, len(atoms) // 2)) + 1)


def _risk_by_action(cases: list[Showcase], names: Names, level: float) -> Figure:
    actions = sorted({action for case in cases for action in case.returns})
    figure, all_axes = panels(len(cases), len(cases), 1.4 + 0.3 * len(actions), sharey=True)
    for axes, case in zip(all_axes, cases, strict=True):
        for action, returns in case.returns.items():
            row = actions.index(action)
            for low, high, opacity, label in BANDS:
                start, end = returns.var(low), returns.var(high)
                axes.barh(row, end - start, 0.6, start, color=colour(0), alpha=opacity, lw=0, label=label)
            axes.plot(returns.mean, row, "o", color=BLACK, ms=4, label="Mean")
            axes.plot(
                returns.var(level), row, "|", color=colour(1), ms=11, mew=1.6, label=f"VaR {percent(level)}"
            )
            axes.plot(returns.cvar(level), row, "<", color=colour(1), ms=5, label=f"CVaR {percent(level)}")
        axes.use_sticky_edges = False
        axes.set(title=case.title, xlabel=RETURN, ylim=(len(actions) - 0.5, -0.5))
        axes.set_yticks(range(len(actions)), [shortened(names.actions[action], 22) for action in actions])
        axes.grid(False, axis="y")
    legend_below(figure, all_axes)
    return figure


def _mean_and_uncertainty(states: States, names: Names) -> Figure:
    figure, (axes,) = panels(1, 1, 3.0)
    chosen, taken = states.predicted.chosen, states.predicted.action
    hues = _hues(pd.Series(taken).value_counts().index[:MOST_ACTIONS])
    groups = [(shortened(names.actions[action], 22), hue, taken == action) for action, hue in hues.items()]
    for label, hue, rows in [*groups, ("other actions", GREY, ~np.isin(taken, list(hues)))]:
        if rows.any():
            axes.scatter(chosen.mean[rows], chosen.std[rows], 10, hue, alpha=0.6, linewidths=0, label=label)
    axes.set(xlabel="Mean of the predicted return", ylabel="Its standard deviation")
    figure.legend(loc="outside right upper", title="Action taken", markerscale=1.6)
    return figure


def _fan(axes: Axes, positions: np.ndarray, returns: list[ReturnDistribution]) -> None:
    for low, high, opacity, label in BANDS:
        lower, upper = ([each.var(level) for each in returns] for level in (low, high))
        axes.fill_between(positions, lower, upper, color=colour(0), alpha=opacity, lw=0, label=label)
    axes.plot(positions, [each.mean for each in returns], color=colour(0), label="Predicted mean")


def _by_state(states: States, episode: States, names: Names) -> Figure:
    columns = _telling_columns(states)
    figure, (along, *others) = panels(1 + len(columns), 3, 2.9, sharey=True)
    _fan(along, episode.step, list(map(ReturnDistribution, *episode.predicted.chosen)))
    along.plot(episode.step, episode.realised, color=colour(1), lw=1.2, label="Realised")
    along.set(xlabel="Step of one episode", ylabel=RETURN)
    chosen = states.predicted.chosen
    for axes, column in zip(others, columns, strict=True):
        values = states.predicted.columns[:, column] + names.starts[column]
        groups = _groups(values)
        mixtures = [_mixture(ReturnDistribution(*(each[rows] for each in chosen))) for rows in groups]
        _fan(axes, np.array([values[rows].mean() for rows in groups]), mixtures)
        axes.set_xlabel(shortened(names.columns[column], 30))
    legend_below(figure, [along])
    return figure


def _groups(values: np.ndarray) -> list[np.ndarray]:
    """The states, in up to a dozen groups of about equal size by `values`."""
    distinct = np.unique(values)
    bounds = distinct if len(distinct) <= 12 else np.quantile(values, np.arange(12) / 12)
    group = np.searchsorted(bounds, values, side="right")
    return [np.flatnonzero(group == each) for each in np.unique(group)]


def _telling_columns(states: States) -> list[int]:
    """The two numbers of the observation that explain most of the value's variance."""
    columns, value = states.predicted.columns, states.predicted.value
    explained = {
        column: sum(len(rows) * (value[rows].mean() - value.mean()) ** 2 for rows in _groups(values))
        for column, values in enumerate(columns.T[:500])
        if np.ptp(values) > 0
    }
    return sorted(explained, key=explained.__getitem__, reverse=True)[:2]


def _mixture(returns: ReturnDistribution) -> ReturnDistribution:
    order = returns.atoms.ravel().argsort()
    weights = returns.probabilities.ravel().astype(float) / len(returns.atoms)
    return ReturnDistribution(returns.atoms.ravel()[order], weights[order])


def _predicted_and_realised(states: States, comparable: np.ndarray) -> Figure:
    predicted, realised = states.predicted.value[comparable], states.realised[comparable]
    has_distribution = states.predicted.returns is not None
    figure, (axes, *others) = panels(1 + has_distribution, 2, 3.3)
    axes.scatter(predicted, realised, 9, colour(0), alpha=0.35, linewidths=0, label="State")
    means = np.array([(predicted[rows].mean(), realised[rows].mean()) for rows in _groups(predicted)])
    axes.plot(*means.T, "o-", color=colour(1), ms=3, lw=1.2, label="Mean of similar states")
    axes.axline((predicted.mean(),) * 2, slope=1, color=GREY, ls="--", lw=1, label="Perfect prediction")
    span = min(axes.get_xlim()[0], axes.get_ylim()[0]), max(axes.get_xlim()[1], axes.get_ylim()[1])
    axes.set(xlabel="Predicted value", ylabel="Realised return", xlim=span, ylim=span)
    for calibration in others:
        levels, chosen = np.linspace(0.05, 0.95, 19), states.predicted.chosen
        shares = [(realised <= chosen.var(level)[comparable]).mean() for level in levels]
        calibration.plot(levels, shares, "o-", ms=3)
        calibration.axline((0, 0), slope=1, color=GREY, ls="--", lw=1)
        calibration.set(xlabel="Predicted quantile", ylabel="Realised returns at or below it")
        calibration.set(xlim=(0, 1), ylim=(-0.02, 1.02))
        for axis in (calibration.xaxis, calibration.yaxis):
            axis.set_major_formatter(percent)
    legend_below(figure, [axes])
    return figure


def _hues(actions: Iterable[int]) -> dict[int, str]:
    """An action has the same colour in every figure, if there are enough to go round."""
    ordered = sorted(set(actions))
    return {
        action: colour(action if ordered[-1] < len(PALETTE) else rank) for rank, action in enumerate(ordered)
    }
