"""Small pieces that the figures of runs and studies share."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bowstring.reports.page import PALETTE

WIDTH = 7.5
GREY, BLACK = "#777777", "#111111"


def panels(
    count: int, most_columns: int, row_height: float = 2.4, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, in rows that are as even as they can be."""
    rows = math.ceil(count / most_columns)
    figure = Figure((WIDTH, rows * row_height))
    grid = figure.subplots(rows, math.ceil(count / rows), squeeze=False, **shared).ravel()
    for spare in grid[count:]:
        spare.remove()
    return figure, list(grid[:count])


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def along_training(axes: Axes) -> None:
    axes.set_xlabel("Environment steps")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))


def legend_below(figure: Figure, all_axes: Sequence[Axes], most_columns: int = 5) -> None:
    """One legend for the figure, with each label once."""
    entries: dict[str, Any] = {}
    for axes in all_axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= zip(labels, handles, strict=True)
    if entries:
        columns = math.ceil(len(entries) / math.ceil(len(entries) / most_columns))
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)


def shortened(label: str, most: int = 40) -> str:
    """Without its middle, since long names tend to differ at their ends."""
    return label if len(label) <= most else f"{label[: most // 2 - 1]}…{label[-most // 2 :]}"
