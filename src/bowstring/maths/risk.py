"""Return distributions and their risk measures, for NumPy and JAX arrays alike."""

from typing import Any, NamedTuple


class ReturnDistribution(NamedTuple):
    """Atoms in rising order along the last axis, and their probabilities. Low returns are the bad tail."""

    atoms: Any
    probabilities: Any

    @property
    def mean(self) -> Any:
        return (self.atoms * self.probabilities).sum(axis=-1)

    @property
    def std(self) -> Any:
        return ((self.atoms - self.mean[..., None]) ** 2 * self.probabilities).sum(axis=-1) ** 0.5

    def var(self, level: float = 0.1) -> Any:
        """Value at risk: the quantile at `level`, the best of the worst `level` share of returns."""
        # The allowance keeps a level that falls exactly on a step from rounding past it.
        reached = self.probabilities.cumsum(axis=-1) >= level * self.probabilities.sum(-1)[..., None] - 1e-6
        return (self.atoms * (reached & (reached.cumsum(axis=-1) == 1))).sum(axis=-1)

    def cvar(self, level: float = 0.1) -> Any:
        """Conditional value at risk: the mean of the worst `level` share of returns."""
        through = self.probabilities.cumsum(axis=-1)
        in_tail = through.clip(max=level) - (through - self.probabilities).clip(max=level)
        return (self.atoms * in_tail).sum(axis=-1) / level
