"""Assets that wear out and the work that restores them, as data: bridges, pavements or pipes.

Nothing here imports JAX. The methods that take conditions work on NumPy and JAX arrays alike, so the compiled
environment, the exact solvers and the budget simulator share one definition of a year.
"""

from typing import Any, NamedTuple

import numpy as np

NOTHING = 0
"""The first treatment of every model is to do nothing."""


class MaintenanceModel(NamedTuple):
    """Assets in one group differ only in size. Costs and rewards are per unit of size."""

    states: tuple[str, ...]
    """Best first."""
    treatments: tuple[str, ...]
    transition: np.ndarray
    """`[group, state, treatment, next state]`: the work and then a year's wear."""
    eligible: np.ndarray
    """`[year, group, state, treatment]`."""
    cost: np.ndarray
    """`[year, group, treatment]`, in money."""
    charge: np.ndarray
    """`[year, group, treatment]`: what the work takes off the reward."""
    benefit: np.ndarray
    """`[state, next state]`: the reward for a year, before the group's weight."""
    weight: np.ndarray
    """`[group]`."""
    final_value: np.ndarray
    """`[group, state]`: the worth of what is left after the last year."""
    discount: float
    traits: np.ndarray
    """`[group, trait]`: what an agent sees of a group."""
    size: np.ndarray
    """`[asset]`."""
    group: np.ndarray
    """`[asset]`."""
    start: np.ndarray
    """`[asset, state]`: the chance of starting in each state."""

    @property
    def years(self) -> int:
        return len(self.cost)

    def advance(self, group: Any, condition: Any, treatment: Any, draw: Any) -> Any:
        """The conditions a year on, given a uniform draw for each asset."""
        return pick(self.transition.cumsum(-1)[group, condition, treatment], draw)

    def reward(self, year: Any, group: Any, condition: Any, treatment: Any, reached: Any) -> Any:
        """One year's reward per unit of size. The last year's includes the worth of what is left."""
        left = (year == self.years - 1) * self.discount * self.final_value[group, reached]
        return (
            self.weight[group] * self.benefit[condition, reached] - self.charge[year, group, treatment] + left
        )

    def observe(self, year: Any, group: Any, condition: Any) -> Any:
        """`[..., features]`: the condition one-hot, the group's traits, and the share of the horizon gone."""
        xp = condition.__array_namespace__()
        one_hot = condition[..., None] == xp.arange(len(self.states))
        gone = xp.broadcast_to(year / self.years, condition.shape)[..., None]
        return xp.concatenate([one_hot, self.traits[group], gone], axis=-1).astype("float32")


def pick(cumulative: Any, draw: Any) -> Any:
    """The index on which a uniform draw falls in each row of cumulative chances."""
    return (cumulative[..., :-1] <= draw[..., None]).sum(-1)
