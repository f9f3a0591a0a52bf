"""The part of a run's page that is about a fleet."""

from typing import Any

from matplotlib.figure import Figure

from bowstring.envs.maintenance import MaintenanceEnv
from bowstring.reports import fleet_outcomes as fleets
from bowstring.reports.fleet_figures import fleet_figures
from bowstring.reports.wording import TextTable, number
from bowstring.training.run import Run


def fleet_section(
    run: Run, env: MaintenanceEnv, is_distributional: bool, level: float
) -> tuple[dict[str, Any], dict[str, Figure]]:
    """What the template needs, and the figures."""
    outcomes, gamma = fleets.fleet_outcomes(run.policy, env), run.spec.settings["gamma"]
    has_risks = is_distributional and outcomes.rule is not None
    risks = fleets.asset_risks(run.policy, env.model, gamma) if has_risks else []
    rows = []
    for name, futures in outcomes.futures.items():
        returns = fleets.measured(fleets.equally_likely(futures.returns), level)
        savings = fleets.measured(fleets.equally_likely(-futures.costs), level)
        costs = (0 - savings[measure] for measure in ("mean", "var", "cvar"))
        value = outcomes.exact[name].value if name in outcomes.exact else None
        rows.append([name, *map(number, (value, *returns.values(), *costs))])
    header = [
        "Rule",
        "Exact return",
        "Mean return",
        "SD",
        "VaR",
        "CVaR",
        "Mean cost",
        "Cost VaR",
        "Cost CVaR",
    ]
    own = outcomes.exact.get("This policy")
    section = {
        "assets": len(env.model.size),
        "futures": len(futures.returns),
        "has_rule": outcomes.rule is not None,
        "share_of_optimum": own.value / best
        if own and (best := outcomes.exact["Optimal"].value) > 0
        else None,
        "outcomes": TextTable(header, rows, range(1, len(header))),
        "risks": risk_text(risks, level) if risks else None,
        "is_exact": fleets.is_enumerable(env.model, gamma),
        "lives": fleets.SIMULATED_LIVES,
    }
    return section, fleet_figures(outcomes, risks, level)


def risk_text(risks: list[fleets.AssetRisk], level: float) -> TextTable:
    """One asset's learned mean, VaR and CVaR beside the true ones."""
    measures = {"mean": "mean", "var": "VaR", "cvar": "CVaR"}
    header = [title for name in measures.values() for title in (f"Learned {name}", f"True {name}", "Error")]
    rows = [
        [f"{row['group']}, {row['condition']}"]
        + [
            format(row[f"{kind}_{name}"], "+,.1f" if kind == "error" else ",.1f")
            for name in measures
            for kind in ("learned", "true", "error")
        ]
        for row in fleets.risk_table(risks, level).to_dict("records")
    ]
    return TextTable(["Start", *header], rows, range(1, len(header) + 1))
