"""The figures of a plan's report."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bowstring.fleet.inventory import NHS_POOR_LIMIT_PERCENT
from bowstring.fleet.options import PLANNERS
from bowstring.fleet.planning import Plan
from bowstring.fleet.scales import BANDS
from bowstring.reports.page import PALETTE, figure_style
from bowstring.reports.plan_text import in_users_terms, money

BAND_COLOURS = ("#009E73", "#E6B422", "#D55E00")
PLANNER_COLOURS = dict(zip(PLANNERS, (PALETTE[index] for index in (6, 1, 2, 0, 3)), strict=True))
MAX_MAPPED = 20_000
DOLLARS = ticker.FuncFormatter(lambda dollars, _: money(dollars))


@figure_style()
def plan_figures(plan: Plan) -> dict[str, Figure]:
    figures = {"condition": _condition(plan), "money": _money(plan)}
    if plan.sweep:
        figures["budgets"] = _budgets(plan)
    located = plan.portfolio.bridges.dropna(subset=["latitude", "longitude"])
    if len(located):
        figures["map"] = _map(plan, located)
    return figures


def _over_the_years(axes: Axes, plan: Plan, column: str, title: str, others: bool = True) -> None:
    """Each planner's mean, and the band of the one that the programme comes from."""
    for name, table in plan.outlooks.items():
        outlook, colour = in_users_terms(plan, table), PLANNER_COLOURS[name]
        marker = "o" if len(outlook) == 1 else ""
        if name == plan.used:
            low, high = outlook[f"{column}_low"], outlook[f"{column}_high"]
            axes.fill_between(outlook["year"], low, high, color=colour, alpha=0.18, linewidth=0)
        if name == plan.used or others:
            width = 2.2 if name == plan.used else 1.1
            axes.plot(outlook["year"], outlook[column], color=colour, label=name, lw=width, marker=marker)
    axes.set(title=title, xlabel="Year", ylim=(0, None))
    axes.xaxis.set_major_locator(
        ticker.MaxNLocator(integer=True, nbins=7, steps=[1, 2, 5, 10], min_n_ticks=1)
    )


def _legend_below(figure: Figure) -> None:
    lines = {line.get_label(): line for axes in reversed(figure.axes) for line in axes.lines}
    figure.legend(handles=list(lines.values()), loc="outside lower center", ncols=6)


def _condition(plan: Plan) -> Figure:
    figure = Figure()
    has_nhs = "nhs_poor_percent" in plan.outlooks[plan.used]
    panels = figure.subplots(1, 1 + has_nhs, squeeze=False)[0]
    _over_the_years(panels[0], plan, "poor_percent", "Poor deck area")
    if has_nhs:
        panels[1].axhline(
            NHS_POOR_LIMIT_PERCENT, color="black", linestyle="--", linewidth=1, label="NHS limit"
        )
        _over_the_years(panels[1], plan, "nhs_poor_percent", "Poor deck area on the NHS")
    for axes in panels:
        axes.yaxis.set_major_formatter(ticker.PercentFormatter())
    _legend_below(figure)
    return figure


def _money(plan: Plan) -> Figure:
    figure = Figure()
    spending, loss = figure.subplots(1, 2)
    budget = in_users_terms(plan, plan.outlooks[plan.used])
    spending.plot("year", "budget", data=budget, color="black", linestyle="--", linewidth=1, zorder=4)
    spending.update_datalim([(budget["year"][0], 0)])
    _over_the_years(spending, plan, "spent", "Spending", others=False)
    _over_the_years(loss, plan, "loss", "Loss from condition")
    for axes in (spending, loss):
        axes.yaxis.set_major_formatter(DOLLARS)
    _legend_below(figure)
    return figure


def _budgets(plan: Plan) -> Figure:
    assert plan.sweep
    trials, today = plan.sweep.trials, plan.inventory.summary()["area_percent"]["poor"]
    questions = [
        (
            trials["final_poor_area_percent"],
            today,
            "today",
            plan.sweep.holds_condition,
            "Poor deck area at the end",
        )
    ]
    if trials["nhs_breach_chance"].notna().all():
        allowed = 100 * (1 - plan.options.confidence)
        title = "Chance of breaking the NHS limit"
        questions.append(
            (100 * trials["nhs_breach_chance"], allowed, "allowed", plan.sweep.keeps_nhs_limit, title)
        )
    # The ample budget, tried when no ordinary one would do, would squeeze the others into a corner.
    shown = trials["budget"] <= 8 * max(trials["budget"].median(), 1)
    figure = Figure(figsize=(7.5, 2.9))
    panels = figure.subplots(1, len(questions), squeeze=False)[0]
    for axes, (values, goal, goal_name, answer, title) in zip(panels, questions, strict=True):
        axes.plot(trials["budget"][shown], values[shown], "o-", markersize=3.5, clip_on=False)
        axes.axhline(goal, color="black", linestyle="--", linewidth=1, label=f"{goal_name}: {goal:.3g}%")
        if answer is not None and answer <= trials["budget"][shown].max():
            axes.axvline(answer, color=PALETTE[1], linewidth=1, label=f"enough: {money(answer)}")
        axes.set(title=title, xlabel="Budget a year", ylim=(0, None))
        axes.xaxis.set(major_formatter=DOLLARS, major_locator=ticker.MaxNLocator(5))
        axes.yaxis.set_major_formatter(ticker.PercentFormatter())
        axes.legend(loc="upper right")
    return figure


def _map(plan: Plan, bridges: pd.DataFrame) -> Figure:
    """The largest bridges, without the few whose coordinates lie far from all the rest."""
    bridges = bridges.nlargest(MAX_MAPPED, "area")
    places = bridges[["longitude", "latitude"]]
    low, high = places.quantile(0.02), places.quantile(0.98)
    reach = (high - low).max() / 2 + 0.1
    near = ((places >= low - reach) & (places <= high + reach)).all(axis=1)
    bridges = bridges[near] if near.any() else bridges

    figure = Figure(figsize=(7.5, 5.6))
    axes = figure.subplots()
    scale = min(1, np.sqrt(1000 / len(bridges)))
    dots = scale * (5 + 90 * np.sqrt(bridges["area"] / bridges["area"].max()))
    band = np.array(plan.portfolio.assumptions.scale.bands)[bridges["state"]]
    listed = {
        "later work": (plan.programme["year"] > 0, PALETTE[0]),
        "work in the first year": (plan.programme["year"] == 0, "black"),
    }

    def draw(chosen: np.ndarray, label: str, grow: float = 0, **style: Any) -> None:
        points = bridges[chosen]
        axes.scatter(points["longitude"], points["latitude"], dots[chosen] + grow, label=label, **style)

    for index, name in enumerate(BANDS):
        draw(band == index, name, color=BAND_COLOURS[index], alpha=0.8, linewidths=0)
    for label, (rows, colour) in listed.items():
        chosen = bridges["bridge"].isin(plan.programme["bridge"][rows]).to_numpy()
        draw(chosen, label, 22 * scale, facecolors="none", edgecolors=colour, linewidths=0.9 * np.sqrt(scale))
    axes.set(xlabel="Longitude", ylabel="Latitude")
    axes.ticklabel_format(useOffset=False)
    axes.set_aspect(1 / max(np.cos(np.radians(bridges["latitude"].median())), 0.1), adjustable="datalim")
    for handle in figure.legend(loc="outside lower center", ncols=5).legend_handles:
        handle.set_sizes([45])  # type: ignore[union-attr]
    return figure
