"""Exact answers for a fleet with no budget, where each asset is its own small decision process.

A rule is a table `[year, group, state]` of treatments, or `[year, group, state, treatment]` of their chances.
"""

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bowstring.core.errors import UsageError
from bowstring.envs.maintenance_model import NOTHING, MaintenanceModel

if TYPE_CHECKING:
    from bowstring.envs.maintenance import MaintenanceEnv


class Evaluation(NamedTuple):
    """The whole fleet's return under a rule, and its expected spending (undiscounted)."""

    value: float
    sd: float
    cost: float


def rewards(model: MaintenanceModel) -> np.ndarray:
    """`[year, group, state, treatment, next state]`, per unit of size."""
    return model.reward(*np.indices((model.years, *model.transition.shape), sparse=True))


def action_values(model: MaintenanceModel) -> np.ndarray:
    """Optimal values `[year, group, state, treatment]` by backward induction; -inf where not eligible."""
    values = np.where(model.eligible, (model.transition * rewards(model)).sum(-1), -np.inf)
    for year in reversed(range(model.years - 1)):
        values[year] += model.discount * expected(model, values[year + 1].max(-1))
    return values


def expected(model: MaintenanceModel, later: np.ndarray) -> np.ndarray:
    """The mean of next year's `[group, state]` table after each `[group, state, treatment]`."""
    return np.einsum("gsan,gn->gsa", model.transition, later)


def optimal_rule(model: MaintenanceModel) -> np.ndarray:
    return action_values(model).argmax(-1)


def do_nothing_rule(model: MaintenanceModel) -> np.ndarray:
    return np.full(model.eligible.shape[:-1], NOTHING)


def random_rule(model: MaintenanceModel) -> np.ndarray:
    return model.eligible / model.eligible.sum(-1, keepdims=True)


def best_steady_rule(model: MaintenanceModel) -> np.ndarray:
    """The best rule that ignores the year, by trying them all. Only for models as small as the benchmark."""
    choices = np.array(list(itertools.product(range(len(model.treatments)), repeat=len(model.states))))
    shape, area = model.eligible.shape[:-1], starting_size(model)
    scores = [(area * _moments(model, np.broadcast_to(choice, shape))[0]).sum(-1) for choice in choices]
    return np.broadcast_to(choices[np.argmax(scores, axis=0)], shape)


def observations(model: MaintenanceModel) -> np.ndarray:
    """Everything that an agent can see of one asset: `[year, group, state, features]`."""
    return model.observe(*np.indices(model.eligible.shape[:-1]))


def policy_rule(model: MaintenanceModel, act: Callable[[np.ndarray], Any]) -> np.ndarray:
    """The rule that a policy follows. `act` takes `[assets, features]` and gives each asset's treatment."""
    seen = observations(model)
    rule = np.asarray(act(seen.reshape(-1, seen.shape[-1]))).reshape(seen.shape[:-1])
    allowed = np.take_along_axis(model.eligible, rule[..., None], -1)[..., 0]
    return np.where(allowed, rule, NOTHING)


def starting_size(model: MaintenanceModel) -> np.ndarray:
    """The expected total size that starts in each `[group, state]`."""
    by_state = [np.bincount(model.group, model.size * chance, len(model.weight)) for chance in model.start.T]
    return np.stack(by_state, axis=-1)


def evaluate(model: MaintenanceModel, rule: np.ndarray) -> Evaluation:
    mean, square, cost = (
        np.einsum("as,as->a", model.start, table[model.group]) for table in _moments(model, rule)
    )
    variance = model.size**2 @ (square - mean**2)  # assets are independent, so variances add
    return Evaluation(float(model.size @ mean), float(np.sqrt(max(variance, 0))), float(model.size @ cost))


def _moments(model: MaintenanceModel, rule: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean return, the mean squared return and the mean cost from each first `[group, state]`."""
    chances = rule if rule.ndim == 4 else np.eye(len(model.treatments))[rule]
    reward = rewards(model)
    mean = square = cost = np.zeros(model.final_value.shape)
    for year in reversed(range(model.years)):
        path = chances[year][..., None] * model.transition
        now, later = reward[year], model.discount * mean[:, None, None]
        square = (path * (now**2 + 2 * now * later + model.discount**2 * square[:, None, None])).sum((2, 3))
        mean = (path * (now + later)).sum((2, 3))
        cost = (path * (model.cost[year][:, None, :, None] + cost[:, None, None])).sum((2, 3))
    return mean, square, cost


def return_distribution(
    model: MaintenanceModel, rule: np.ndarray, group: int, state: int, year: int = 0, first: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Every return that one unit-sized asset can get from `year` on, in rising order, and its chance.

    `rule` is a table of treatments; `first` overrides it for the first year, as an action value does.
    """
    reward = rewards(model)[:, group]
    states, returns, chances = np.array([state]), np.array([0.0]), np.array([1.0])
    for now in range(year, model.years):
        work = first if now == year and first is not None else rule[now, group, states]
        chances = chances[:, None] * model.transition[group, states, work]
        returns = returns[:, None] + model.discount ** (now - year) * reward[now, states, work]
        path, states = np.nonzero(chances)
        # Paths that meet in the same state with the same return are one path from here on.
        met, merged = np.unique(states + 1j * returns[path, states].round(8), return_inverse=True)
        chances = np.bincount(merged, chances[path, states])
        states, returns = met.real.astype(int), met.imag
    distinct, merged = np.unique(returns, return_inverse=True)
    return distinct, np.bincount(merged, chances)


def appraise(env: "MaintenanceEnv", act: Callable[[np.ndarray], Any]) -> dict[str, Any]:
    """A policy's exact value and spending, beside those of the optimum and of doing nothing."""
    if not env.shared:
        raise UsageError(
            "Only a policy that treats each bridge by itself can be valued exactly; evaluate it."
        )
    model = env.model
    policy, optimum, nothing = (
        evaluate(model, rule)
        for rule in (policy_rule(model, act), optimal_rule(model), do_nothing_rule(model))
    )
    return {
        **policy._asdict(),
        "optimum": optimum._asdict(),
        "do_nothing": nothing._asdict(),
        "share_of_optimum": policy.value / optimum.value,
    }
