"""Figures of what a run recorded while it trained. They need neither its policy nor its environment."""

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bowstring.reports.axes import GREY, along_training, colour, legend_below, panels, shortened
from bowstring.reports.names import Names
from bowstring.reports.page import figure_style
from bowstring.reports.wording import percent
from bowstring.training.run import Run

MOST_POINTS = 3000
MOST_BINS = 40
COUNTERS = ("step", "seconds", "episodes", "updates", "return")


@figure_style()
def run_figures(run: Run, names: Names) -> dict[str, Figure]:
    figures = {
        "return": _returns(run),
        "cost": _costs(run.episodes),
        "loss": _log(run.log),
        "visits": _visits(run, names),
        "visit-counts": _visit_counts(run, names),
    }
    return {name: figure for name, figure in figures.items() if figure is not None}


def _window(episodes: int) -> int:
    """A tenth of the run, up to the 100 episodes that thresholds go by; more only for very many."""
    return max(1, min(100, episodes // 10), episodes // 200)


def _spaced(rows: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """At most a few thousand rows, the last among them."""
    return rows.iloc[np.unique(np.linspace(0, len(rows) - 1, min(len(rows), MOST_POINTS)).astype(int))]


def _curve(axes: Axes, episodes: pd.DataFrame, column: str, hue: str) -> None:
    window = _window(len(episodes))
    shown = _spaced(episodes.assign(mean=episodes[column].rolling(window, min_periods=1).mean()))
    size, opacity = (12, 0.4) if len(shown) < 300 else (3, 0.2)
    axes.scatter(shown["step"], shown[column], size, hue, alpha=opacity, linewidths=0, label="Episode")
    axes.plot(shown["step"], shown["mean"], color=hue, label=f"Mean of {window:,}" if window > 1 else None)
    axes.set_ylabel(column.capitalize())
    along_training(axes)


def _returns(run: Run) -> Figure | None:
    episodes, evaluations, threshold = run.episodes, run.evaluations, run.spec.options.threshold
    if episodes.empty and evaluations.empty:
        return None
    # In many tasks the length is fixed, or is the return over again.
    length_matters = (
        episodes["length"].nunique() > 1 and (episodes["length"] != episodes["return"].abs()).any()
    )
    figure, (axes, *others) = panels(1 + length_matters, 2, 3.2, width_ratios=[2, 1][: 1 + length_matters])
    if not evaluations.empty:
        shown = _spaced(evaluations)
        axes.plot(
            shown["step"], shown["return"], "o-", color=colour(1), ms=3, lw=1, label="Greedy evaluation"
        )
    _curve(axes, episodes, "return", colour(0))
    if threshold is not None:
        axes.axhline(threshold, color=GREY, ls="--", lw=1, label="Solved")
    axes.set_xlim(0, 1.02 * max(run.steps, 1))
    for other in others:
        _curve(other, episodes, "length", GREY)
    legend_below(figure, [axes])
    return figure


def _costs(episodes: pd.DataFrame) -> Figure | None:
    if "cost" not in episodes or episodes.empty:
        return None
    figure, (over_time, trade) = panels(2, 2, 3.0)
    _curve(over_time, episodes, "cost", colour(1))
    shown = _spaced(episodes)
    dots = trade.scatter(shown["cost"], shown["return"], 9, shown["step"], linewidths=0)
    trade.set(xlabel="Cost", ylabel="Return")
    if shown["cost"].abs().max() >= 10_000:
        over_time.yaxis.set_major_formatter(ticker.EngFormatter(sep=""))
        trade.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    figure.colorbar(dots, label="Environment steps", format=ticker.EngFormatter(sep=""))
    return figure


def _log(log: pd.DataFrame) -> Figure | None:
    metrics = [name for name in log if name not in COUNTERS and log[name].notna().any()]
    if not metrics:
        return None
    figure, all_axes = panels(len(metrics), 3, 2.2)
    for axes, name in zip(all_axes, sorted(metrics, key=lambda name: "loss" not in name), strict=True):
        shown = _spaced(log[["step", name]].dropna())
        axes.plot(shown["step"], shown[name], marker="." if len(shown) < 10 else None, lw=1.2)
        axes.set_title(shortened(name.replace("_", " ").capitalize(), 26))
        along_training(axes)
    return figure


def _visits(run: Run, names: Names) -> Figure | None:
    """A stack of frames repeats its columns, so only the first frame's are shown."""
    sizes = run.spec.codec().observation.layout.categories
    columns = list(zip(names.columns, names.starts, run.visits.T, sizes, strict=False))
    if not (columns and len(run.visits)):
        return None
    figure, all_axes = panels(len(columns), 4, 1.7 if len(columns) > 4 else 2.2)
    for axes, (name, start, values, categories) in zip(all_axes, columns, strict=True):
        values = values[np.isfinite(values)].astype(float) + start
        distinct = np.unique(values)
        if categories:
            bins = start + np.linspace(-0.5, categories - 0.5, min(categories, 500) + 1)
            axes.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True))
        elif 2 < len(distinct) <= MOST_BINS and np.ptp(np.diff(distinct)) < 0.01 * np.diff(distinct).min():
            half = np.diff(distinct).mean() / 2  # evenly spaced values, which other bins would comb
            bins = np.append(distinct - half, distinct[-1] + half)
        else:
            bins = np.histogram_bin_edges(values, MOST_BINS if len(distinct) > 2 else 10)
        shares = np.histogram(values, bins)[0] / len(run.visits)
        if 0 < categories <= MOST_BINS:
            axes.bar(start + np.arange(categories), shares, 0.8)
        else:
            axes.stairs(shares, bins, fill=True)
        axes.set_xlabel(shortened(name, 26))
        axes.yaxis.set_major_formatter(percent)
    figure.supylabel("Share of visits", fontsize="medium")
    return figure


def _visit_counts(run: Run, names: Names) -> Figure | None:
    if run.visit_counts is None or not run.visit_counts.any():
        return None
    counts, layout = run.visit_counts.ravel(), run.spec.codec().observation.layout
    is_by_state = len(counts) <= MOST_POINTS and all(layout.categories) and not layout.images
    figure, (*by_state, ranked) = panels(1 + is_by_state, 2, 2.6)
    for axes in by_state:
        first = names.starts[0] if len(layout.categories) == 1 else 0
        axes.stairs(counts, first + np.arange(len(counts) + 1) - 0.5, fill=True)
        axes.set(xlabel="State", ylabel="Visits")
    visited = _spaced(pd.Series(np.sort(counts[counts > 0])[::-1]))
    ranked.plot(visited.index + 1, visited, color=colour(0))
    ranked.set(xlabel="Cells that were visited, the busiest first", ylabel="Visits", yscale="log")
    ranked.set_ylim(0.8, 1.25 * max(10, counts.max()))  # at least two ticks
    ranked.yaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    ranked.yaxis.set_minor_formatter(ticker.NullFormatter())
    return figure
