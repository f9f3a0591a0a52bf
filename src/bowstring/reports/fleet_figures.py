"""Figures of a maintenance policy: its rule, the fleet's risk, and one asset's."""

import numpy as np
from matplotlib import ticker
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bowstring.reports.axes import BLACK, GREY, WIDTH, colour, legend_below, panels, shortened
from bowstring.reports.fleet_outcomes import AssetRisk, FleetOutcomes, equally_likely, group_names
from bowstring.reports.page import figure_style
from bowstring.reports.wording import percent

MOST_GROUPS = 4
NO_WORK = "#e3e7eb"


@figure_style()
def fleet_figures(outcomes: FleetOutcomes, risks: list[AssetRisk], level: float) -> dict[str, Figure]:
    figures = {"fleet-policy": _rules(outcomes), "fleet-risk": _futures(outcomes, level)}
    return figures | ({"asset-risk": asset_risk_figure(risks, level)} if risks else {})


def _rules(outcomes: FleetOutcomes) -> Figure:
    model = outcomes.model
    learned = outcomes.futures["This policy"].usual_work if outcomes.rule is None else outcomes.rule
    groups = np.unique(model.group)[:MOST_GROUPS]
    hues = [NO_WORK, *map(colour, range(1, len(model.treatments)))]
    figure = Figure((WIDTH, 0.9 + len(groups) * (0.4 + 0.25 * len(model.states))))
    grid = figure.subplots(len(groups), 2, sharex=True, sharey=True, squeeze=False)
    edges = np.arange(model.years + 1) - 0.5, np.arange(len(model.states) + 1) - 0.5
    for row, group in zip(grid, groups, strict=True):
        for axes, title, rule in zip(
            row, ("This policy", "Optimal"), (learned, outcomes.optimal_rule), strict=True
        ):
            work = np.ma.masked_less(rule[:, group].T, 0)
            axes.pcolormesh(
                *edges, work, cmap=ListedColormap(hues), vmin=-0.5, vmax=len(hues) - 0.5, ec="w", lw=0.5
            )
            axes.set(title=f"{title}, {group_names(model)[group]}", ylim=edges[1][[-1, 0]])
            axes.set_yticks(range(len(model.states)), model.states)
            axes.grid(False)
            axes.spines[:].set_visible(False)
    for axes in grid[-1]:
        axes.set_xlabel("Year")
    used = [work for work in np.unique([learned[:, groups], outcomes.optimal_rule[:, groups]]) if work >= 0]
    keys = [Patch(color=hues[work], label=shortened(model.treatments[work], 24)) for work in used]
    figure.legend(handles=keys, loc="outside lower center", ncols=min(4, len(keys)))
    return figure


def _futures(outcomes: FleetOutcomes, level: float) -> Figure:
    figure, (returns, costs) = panels(2, 2, 3.1)
    bins = round(len(outcomes.futures["This policy"].returns) ** 0.5)
    # Low returns and high costs are the bad tails.
    for axes, field, sign in ((returns, "returns", 1), (costs, "costs", -1)):
        samples = {name: getattr(futures, field) for name, futures in outcomes.futures.items()}
        shown = {name: values for name, values in samples.items() if values.any() or name == "This policy"}
        edges = np.histogram_bin_edges(np.concatenate(list(shown.values())), bins)
        for (name, values), hue in zip(shown.items(), (colour(0), colour(2), GREY), strict=False):
            shares = np.histogram(values, edges)[0] / len(values)
            axes.stairs(shares, edges, color=hue, lw=1.3, label=name)
            axes.stairs(shares, edges, color=hue, fill=True, alpha=0.15, lw=0)
        own = equally_likely(sign * samples["This policy"])
        for name, value, dashes in (("VaR", own.var(level), "--"), ("CVaR", own.cvar(level), ":")):
            axes.axvline(
                sign * value,
                color=colour(1),
                ls=dashes,
                lw=1.3,
                label=f"Policy's {name} {percent(level)}",
            )
        axes.yaxis.set_major_formatter(percent)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5))
        axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
    returns.set(xlabel="The fleet's return", ylabel="Share of futures")
    costs.set_xlabel("The fleet's cost")
    legend_below(figure, [returns])
    return figure


@figure_style()
def asset_risk_figure(risks: list[AssetRisk], level: float) -> Figure:
    conditions = len({risk.condition for risk in risks})
    risks = risks[: MOST_GROUPS * conditions]
    figure, all_axes = panels(len(risks), min(conditions, 4), 2.1, sharey=True)
    for axes, risk in zip(all_axes, risks, strict=True):
        curves = (("True", risk.true, BLACK), ("Learned", risk.learned, colour(0)))
        low, high = (
            pick(returns.var(end) for _, returns, _ in curves) for pick, end in ((min, 0.005), (max, 0.995))
        )
        positions = np.linspace(low - 0.08 * (high - low) - 1e-3, high + 0.08 * (high - low) + 1e-3, 500)
        for label, (atoms, probabilities), hue in curves:
            below = np.r_[0, probabilities.cumsum()][np.searchsorted(atoms, positions, side="right")]
            axes.plot(positions, below, color=hue, lw=1.3, label=label)
        axes.axhline(level, color=colour(1), ls="--", lw=0.8, label=f"The worst {percent(level)}")
        axes.set(
            title=shortened(f"{risk.group.capitalize()}, starting {risk.condition}", 28), xlabel="Return"
        )
    figure.supylabel("Cumulative probability", fontsize="medium")
    legend_below(figure, all_axes[:1])
    return figure
