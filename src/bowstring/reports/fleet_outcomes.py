"""What a policy does to a fleet whose model is known, beside the optimal rule and doing nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bowstring.envs import bridge_fleet
from bowstring.envs.maintenance import MaintenanceEnv
from bowstring.envs.maintenance_model import NOTHING, MaintenanceModel, pick
from bowstring.fleet import exact
from bowstring.maths.risk import ReturnDistribution
from bowstring.training.trained_policy import TrainedPolicy

MOST_FUTURES, FEWEST_FUTURES, ASSETS_AT_ONCE = 2000, 20, 200_000
# A network is far slower to ask than a table.
FUTURES_BY_NETWORK = 200
SIMULATED_LIVES = 100_000
NEVER_MET = -1
MEASURES = ("mean", "sd", "var", "cvar")

Planner = Callable[[int, np.ndarray], np.ndarray]
"""From the year and each `[future, asset]`'s condition to its treatment."""


class Futures(NamedTuple):
    returns: np.ndarray
    costs: np.ndarray
    usual_work: np.ndarray
    """`[year, group, state]`: the commonest treatment, or `NEVER_MET`."""


@dataclass(frozen=True)
class FleetOutcomes:
    model: MaintenanceModel
    rule: np.ndarray | None
    """The policy as a table, if it looks at one asset's present state alone."""
    optimal_rule: np.ndarray
    futures: dict[str, Futures]
    """The policy's come first."""
    exact: dict[str, exact.Evaluation]


def fleet_outcomes(policy: TrainedPolicy, env: MaintenanceEnv) -> FleetOutcomes:
    model = env.model
    rule = rule_of(policy, model) if env.shared and policy.codec.frame_stack == 1 else None
    rules = {
        "This policy": rule,
        "Optimal": exact.optimal_rule(model),
        "Do nothing": exact.do_nothing_rule(model),
    }
    most = FUTURES_BY_NETWORK if rule is None else MOST_FUTURES
    count = int(np.clip(ASSETS_AT_ONCE // len(model.size), FEWEST_FUTURES, most))
    futures = {
        name: simulate(model, _asking(policy, env) if table is None else _following(model, table), count)
        for name, table in rules.items()
    }
    values = {name: exact.evaluate(model, table) for name, table in rules.items() if table is not None}
    return FleetOutcomes(model, rule, exact.optimal_rule(model), futures, values)


def group_names(model: MaintenanceModel) -> list[str]:
    if model.weight.tolist() == [bridge_fleet.URBAN_WEIGHT, bridge_fleet.RURAL_WEIGHT]:
        return ["urban", "rural"]
    return [f"group {index}" for index in range(len(model.weight))]


def rule_of(policy: TrainedPolicy, model: MaintenanceModel) -> np.ndarray:
    mask = model.eligible if policy.codec.interface.masked else None
    return exact.policy_rule(model, lambda observation: policy.act(observation, mask))


def simulate(model: MaintenanceModel, planner: Planner, futures: int) -> Futures:
    """Every planner meets the same luck."""
    random, shape = np.random.default_rng(0), (futures, len(model.size))
    condition = pick(model.start.cumsum(-1), random.random(shape))
    returns, costs, chosen = np.zeros(futures), np.zeros(futures), np.zeros(model.eligible.shape, int)
    for year in range(model.years):
        work = planner(year, condition)
        work = np.where(model.eligible[year, model.group, condition, work], work, NOTHING)
        reached = model.advance(model.group, condition, work, random.random(shape))
        returns += (
            model.discount**year * model.reward(year, model.group, condition, work, reached) @ model.size
        )
        costs += model.cost[year, model.group, work] @ model.size
        np.add.at(chosen[year], (model.group, condition, work), 1)
        condition = reached
    return Futures(returns, costs, np.where(chosen.any(-1), chosen.argmax(-1), NEVER_MET))


def equally_likely(samples: np.ndarray) -> ReturnDistribution:
    return ReturnDistribution(np.sort(samples), np.full(len(samples), 1 / len(samples)))


def measured(returns: ReturnDistribution, level: float) -> dict[str, float]:
    values = (returns.mean, returns.std, returns.var(level), returns.cvar(level))
    return dict(zip(MEASURES, map(float, values), strict=True))


class AssetRisk(NamedTuple):
    """One asset's return from the first year: what the agent believes, and what its policy really gets."""

    group: str
    condition: str
    learned: ReturnDistribution
    true: ReturnDistribution


def is_enumerable(model: MaintenanceModel, gamma: float) -> bool:
    """Discounts and changing prices give every path its own return, and there are too many paths to list."""
    return gamma == 1 and not np.ptp(model.charge, axis=0).any()


def asset_risks(policy: TrainedPolicy, model: MaintenanceModel, gamma: float) -> list[AssetRisk]:
    """By group and starting condition. The true return is discounted as the agent's is."""
    rule, model, risks = rule_of(policy, model), model._replace(discount=gamma), []
    for group in np.unique(model.group).tolist():
        for state, condition in enumerate(model.states):
            mask = model.eligible[0, group, state] if policy.codec.interface.masked else None
            believed = policy.distribution(exact.observations(model)[0, group, [state]], mask)
            learned = ReturnDistribution(*(each[0, rule[0, group, state]] for each in believed))
            if is_enumerable(model, gamma):
                true = ReturnDistribution(*exact.return_distribution(model, rule, group, state))
            else:
                start = np.eye(len(model.states))[[state]]
                alone = model._replace(size=np.ones(1), group=np.array([group]), start=start)
                true = equally_likely(simulate(alone, _following(alone, rule), SIMULATED_LIVES).returns)
            risks.append(AssetRisk(group_names(model)[group], condition, learned, true))
    return risks


def risk_table(risks: list[AssetRisk], level: float) -> pd.DataFrame:
    """A row for each group and condition, with each measure's `learned_`, `true_` and `error_` columns."""
    rows = []
    for risk in risks:
        learned, true = measured(risk.learned, level), measured(risk.true, level)
        row: dict[str, Any] = {"group": risk.group, "condition": risk.condition}
        for name in MEASURES:
            row |= {f"learned_{name}": learned[name], f"true_{name}": true[name]}
            row[f"error_{name}"] = learned[name] - true[name]
        rows.append(row)
    return pd.DataFrame(rows)


def _following(model: MaintenanceModel, rule: np.ndarray) -> Planner:
    return lambda year, condition: rule[year, model.group, condition]


def _asking(policy: TrainedPolicy, env: MaintenanceEnv) -> Planner:
    """For a policy that sees the whole fleet at once, or earlier years too."""
    model, codec = env.model, policy.codec
    seen: list[np.ndarray] = []

    def plan(year: int, condition: np.ndarray) -> np.ndarray:
        rows = model.observe(year, np.broadcast_to(model.group, condition.shape), condition)
        newest = rows if env.shared else rows.reshape(len(rows), -1)
        seen[:] = [*seen[1:], newest] if year else [newest] * codec.frame_stack
        frames = [np.stack(seen, axis=1)]
        if codec.interface.masked:
            mask = model.eligible[year, model.group, condition]
            frames.append((mask if env.shared else mask.reshape(len(mask), -1))[:, None])
        return np.array(policy.act_on_frames(frames))

    return plan
