"""Figures of a study: how each variant learned, and how each of its seeds scored."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bowstring.reports.axes import BLACK, WIDTH, along_training, colour, panels, shortened
from bowstring.reports.page import PALETTE, figure_style
from bowstring.studies.folder import file_name
from bowstring.studies.statistics import mean_interval
from bowstring.studies.study import Study

MOST_CURVES = len(PALETTE)
MOST_ROWS = 40
# Drawing takes most of a report's time, and no one reads more figures than this.
MOST_ENVS = 20
GRID_POINTS = 100


def figure_name(kind: str, env: str) -> str:
    return f"{kind}-{file_name(env)}"


@figure_style()
def study_figures(study: Study) -> dict[str, Figure]:
    figures = {}
    for env in study.envs[:MOST_ENVS]:
        summary = study.summary[(study.summary["env"] == env) & (study.summary["seeds"] > 0)]
        if summary.empty:
            continue
        ranked = summary.sort_values("mean", ascending=False, kind="stable")
        # A variant keeps its colour from one environment to the next, if there are enough to go round.
        leaders = [name for name in study.variants if name in set(ranked["variant"][:MOST_CURVES])]
        order = study.variants if len(study.variants) <= MOST_CURVES else leaders
        hues = {name: colour(order.index(name)) for name in leaders}
        curves = study.curves[study.curves["env"] == env].dropna()
        if not curves.empty:
            figures[figure_name("curves", env)] = _curves(curves, hues)
        figures[figure_name("scores", env)] = _scores(ranked[:MOST_ROWS], study.results, hues)
    return figures


def _curves(curves: pd.DataFrame, hues: dict[str, str]) -> Figure:
    longest = max(len(shortened(name)) for name in hues)
    columns = min(len(hues), max(2, 110 // (longest + 8)))
    figure, (axes,) = panels(1, 1, 3.2 + 0.2 * -(-len(hues) // columns))
    for name, hue in hues.items():
        runs = [
            run[["step", "return"]].to_numpy() for _, run in curves[curves["variant"] == name].groupby("seed")
        ]
        if runs:
            opacity = min(0.3, 8 / (len(runs) * len(hues)) + 0.02)
            axes.add_collection(LineCollection(runs, colors=hue, linewidths=0.5, alpha=opacity))
            _band(axes, runs, hue)
    # An interval from two or three seeds can be far wider than any return.
    low, high = curves.loc[curves["variant"].isin(hues), "return"].agg(["min", "max"]).fillna(0)
    margin = 0.04 * (high - low) or 1
    axes.set(
        title=shortened(curves["env"].iloc[0], 60),
        ylabel="Return in training",
        ylim=(low - margin, high + margin),
    )
    along_training(axes)
    keys = [Line2D([], [], color=hue) for hue in hues.values()]
    figure.legend(keys, list(map(shortened, hues)), loc="outside lower center", ncols=columns)
    return figure


def _band(axes: Axes, runs: list[np.ndarray], hue: str) -> None:
    """The mean of all the seeds, from when all have a return. One that stopped early keeps its last."""
    steps = np.linspace(max(run[0, 0] for run in runs), max(run[-1, 0] for run in runs), GRID_POINTS)
    mean, low, high = mean_interval(np.stack([np.interp(steps, *run.T) for run in runs], axis=-1))
    axes.fill_between(steps, low, high, color=hue, alpha=0.16, lw=0)
    axes.plot(steps, mean, color=hue, marker="o" if steps[0] == steps[-1] else None, zorder=3)


def _scores(ranked: pd.DataFrame, results: pd.DataFrame, hues: dict[str, str]) -> Figure:
    figure = Figure((WIDTH, 1.1 + 0.32 * len(ranked)))
    axes = figure.subplots()
    for row, variant in enumerate(ranked.itertuples()):
        scores = results["score"][(results["env"] == variant.env) & (results["variant"] == variant.variant)]
        # Spread out in the order of their seeds, so that equal scores can still be counted.
        heights = row + 0.14 + np.linspace(-0.14, 0.14, len(scores) + 2)[1:-1]
        axes.scatter(scores, heights, 14, hues.get(variant.variant, "#999999"), alpha=0.7, linewidths=0)
    rows = np.arange(len(ranked)) - 0.18
    axes.hlines(rows, ranked["mean_low"], ranked["mean_high"], BLACK, lw=1.2)
    axes.plot(ranked["mean"], rows, "D", color=BLACK, ms=4)
    axes.set_yticks(range(len(ranked)), list(map(shortened, ranked["variant"])))
    axes.set(title=shortened(ranked["env"].iloc[0], 50), xlabel="Score", ylim=(len(ranked) - 0.5, -0.5))
    axes.grid(False, axis="y")
    return figure
