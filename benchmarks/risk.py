"""One bridge's learned mean, VaR and CVaR beside the exact ones of the same policy.

python benchmarks/risk.py [--agents rainbow qr-dqn iqn] [--seeds 3] [--steps N] [--figures DIR]
"""

from pathlib import Path

import pandas as pd
import tyro

import bowstring
from bowstring.envs.bridge_fleet import bridge_fleet
from bowstring.fleet import exact
from bowstring.reports.fleet_figures import asset_risk_figure
from bowstring.reports.fleet_outcomes import asset_risks, risk_table, rule_of
from bowstring.reports.page import figure_style

MEASURES = {"mean": "Mean", "var": "VaR", "cvar": "CVaR"}
KINDS = {"learned": "learned", "true": "exact", "error": "error"}


def main(
    agents: tuple[str, ...] = ("rainbow",),
    seeds: int = 1,
    steps: int | None = None,
    level: float = 0.1,
    figures: Path | None = None,
) -> None:
    """Train each agent on BridgeFleet-v0 with its preset and no discount, and print Markdown tables.

    Args:
        agents: Agents that learn return distributions.
        seeds: Runs of each agent. The tables give means over them.
        steps: Steps of training. By default the preset's.
        level: The worst share of returns that VaR and CVaR describe.
        figures: A folder for a picture of each agent's first seed.
    """
    model = bridge_fleet().model
    optimum = exact.evaluate(model, exact.optimal_rule(model)).value
    budget = {"steps": steps} if steps else {}
    for agent in agents:
        tables, shares = [], []
        for seed in range(seeds):
            # Only undiscounted returns take few enough values to be listed exactly.
            run = bowstring.train(agent, "BridgeFleet-v0", seed=seed, gamma=1.0, **budget)
            risks = asset_risks(run.policy, model, gamma=1.0)
            tables.append(risk_table(risks, level))
            shares.append(exact.evaluate(model, rule_of(run.policy, model)).value / optimum)
            if figures and seed == 0:
                figures.mkdir(parents=True, exist_ok=True)
                with figure_style():
                    asset_risk_figure(risks, level).savefig(figures / f"risk-{agent}.png")
        print(f"\n{agent}, {run.steps:,} steps, worst {level:.0%}")
        print(f"Share of the optimum, by seed: {', '.join(f'{share:.2%}' for share in shares)}\n")
        print_errors(pd.concat(tables))


def print_errors(table: pd.DataFrame) -> None:
    columns = {
        f"{kind}_{name}": f"{title}, {word}"
        for name, title in MEASURES.items()
        for kind, word in KINDS.items()
    }
    print(f"| Start | {' | '.join(columns.values())} |\n|---|{'--:|' * len(columns)}")
    for (group, condition), row in table.groupby(["group", "condition"], sort=False).mean().iterrows():
        cells = (format(row[name], "+.1f" if name.startswith("error") else ".1f") for name in columns)
        print(f"| {group}, {condition} | {' | '.join(cells)} |")
    errors = {title: table[f"error_{name}"].abs() for name, title in MEASURES.items()}
    sizes = (f"{title} {each.mean():.1f} (largest {each.max():.1f})" for title, each in errors.items())
    print(f"\nMean absolute error over starts and seeds: {', '.join(sizes)}")


if __name__ == "__main__":
    tyro.cli(main)
