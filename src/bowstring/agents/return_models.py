"""How DQN represents a return: as a mean, on fixed atoms (C51), or by quantiles (QR-DQN and IQN)."""

from abc import abstractmethod
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from bowstring.core.agent import Metrics
from bowstring.core.block import Block
from bowstring.maths.losses import Loss, project, quantile_loss, regression_loss
from bowstring.maths.return_range import ReturnRange
from bowstring.maths.risk import ReturnDistribution

# Room beyond the returns seen so far, for a policy that is better than the one that explored.
SUPPORT_MARGIN = 0.15
GREEDY_LEVELS = 40


class Fit(NamedTuple):
    loss: Float[Array, "batch branches"]
    error: Float[Array, "batch branches"]
    """Zero for a perfect prediction; it sets priorities."""
    metrics: Metrics


class ReturnModel(eqx.Module):
    n_atoms: int = eqx.field(static=True)

    @abstractmethod
    def fit(self, outputs: Array, levels: Array, target: ReturnDistribution) -> Fit:
        """Compare the network's outputs for the actions taken with their Bellman targets."""

    def distribution(self, outputs: Float[Array, "*batch atoms"]) -> ReturnDistribution:
        return ReturnDistribution(outputs, jnp.full(outputs.shape, 1 / outputs.shape[-1]))

    def levels(self, key: PRNGKeyArray | None = None) -> Float[Array, "atoms"]:
        """The quantile levels that the outputs stand for."""
        return (jnp.arange(self.n_atoms) + 0.5) / self.n_atoms

    def noticing(self, block: Block, gamma: float) -> "ReturnModel":
        return self


class Scalar(ReturnModel):
    loss: Loss = eqx.field(static=True)

    def fit(self, outputs: Array, levels: Array, target: ReturnDistribution) -> Fit:
        error = (outputs - target.atoms)[..., 0]
        return Fit(regression_loss(error, self.loss), jnp.abs(error), {})


class Quantiles(ReturnModel):
    """With `implicit`, the network takes the levels as an input, and trains on random ones."""

    implicit: bool = eqx.field(static=True)

    def levels(self, key: PRNGKeyArray | None = None) -> Float[Array, "atoms"]:
        count = GREEDY_LEVELS if self.implicit and key is None else self.n_atoms
        # One level from each equal slice keeps them in order, and every tail represented.
        within = jax.random.uniform(key, (count,)) if self.implicit and key is not None else 0.5
        return (jnp.arange(count) + within) / count

    def fit(self, outputs: Array, levels: Array, target: ReturnDistribution) -> Fit:
        loss = quantile_loss(outputs, levels, target.atoms)
        return Fit(loss, jnp.maximum(loss, 0.0), {})


class FixedAtoms(ReturnModel):
    """Probabilities on evenly spaced returns. An end that the user leaves open follows the returns seen."""

    low: Float[Array, ""]
    high: Float[Array, ""]
    seen: ReturnRange
    open_ends: tuple[bool, bool] = eqx.field(static=True)

    @staticmethod
    def between(n_atoms: int, low: float | None, high: float | None, lanes: int) -> "FixedAtoms":
        first, last = (jnp.float32(end or 0) for end in (low, high))
        return FixedAtoms(
            n_atoms, first, last, ReturnRange.start(lanes), (low is None, high is None)
        )._widened()

    def noticing(self, block: Block, gamma: float) -> "FixedAtoms":
        if not any(self.open_ends):
            return self
        seen = self.seen.updated(block.lens.reward(block.raw), block.raw.terminated, gamma)
        wanted = eqx.tree_at(lambda model: model.seen, self, seen)._widened()
        reach = (block.leeway - 1) * (self.high - self.low)
        low, high = wanted.low.clip(self.low - reach), wanted.high.clip(max=self.high + reach)
        return FixedAtoms(self.n_atoms, low, high, seen, self.open_ends)

    def distribution(self, outputs: Array) -> ReturnDistribution:
        atoms = self.low + (self.high - self.low) * np.linspace(0, 1, self.n_atoms, dtype=np.float32)
        return ReturnDistribution(jnp.broadcast_to(atoms, outputs.shape), jax.nn.softmax(outputs))

    def fit(self, outputs: Array, levels: Array, target: ReturnDistribution) -> Fit:
        wanted = project(target.atoms, target.probabilities, self.low, self.high, self.n_atoms)
        cross_entropy = -(wanted * jax.nn.log_softmax(outputs)).sum(axis=-1)
        divergence = cross_entropy + (wanted * jnp.log(wanted + 1e-12)).sum(axis=-1)
        slack = 1e-4 * (self.high - self.low)
        outside = (target.atoms < self.low - slack) | (target.atoms > self.high + slack)
        clipped_mass = (outside * target.probabilities).sum(axis=-1).mean()
        return Fit(cross_entropy, jnp.maximum(divergence, 0.0), {"clipped_mass": clipped_mass})

    def _widened(self) -> "FixedAtoms":
        open_low, open_high = self.open_ends
        low = (
            jnp.minimum(self.seen.lowest, self.seen.lowest if open_high else self.high)
            if open_low
            else self.low
        )
        high = jnp.maximum(self.seen.highest, low) if open_high else self.high
        margin = SUPPORT_MARGIN * jnp.where(high > low, high - low, 1.0)
        return eqx.tree_at(
            lambda model: (model.low, model.high), self, (low - open_low * margin, high + open_high * margin)
        )
