"""A network together with the optimiser that trains it."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PyTree

Network = TypeVar("Network")
Report = TypeVar("Report")
ADAM = optax.scale_by_adam()


def clipped(gradient: PyTree, max_norm: float) -> PyTree:
    """Shorten the whole gradient to `max_norm`, keeping its direction."""
    scale = max_norm / jnp.maximum(optax.tree.norm(gradient), max_norm)
    return jax.tree.map(lambda leaf: leaf * scale, gradient)


class Learner(eqx.Module, Generic[Network]):
    network: Network
    adam: Any

    @staticmethod
    def of(network: Network) -> "Learner[Network]":
        return Learner(network, ADAM.init(network))  # type: ignore[arg-type]

    def descend(
        self,
        loss: Callable[[Network], tuple[Float[Array, ""], Report]],
        lr: Array | float,
        max_grad_norm: float | None = None,
        weight_decay: float = 0.0,
    ) -> tuple["Learner[Network]", Report]:
        """One step of AdamW. `loss` also returns whatever its caller wants to know."""
        gradient, report = jax.grad(loss, has_aux=True)(self.network)
        if max_grad_norm is not None:
            gradient = clipped(gradient, max_grad_norm)
        direction, adam = ADAM.update(gradient, self.adam)
        network = jax.tree.map(
            lambda old, step: old - lr * (step + weight_decay * old), self.network, direction
        )
        return Learner(network, adam), report


def blended(target: Network, online: Network, share: Array | float) -> Network:
    """Move `target` toward `online`; a share of 1 is an exact copy."""
    return jax.tree.map(lambda old, new: (1 - share) * old + share * new, target, online)
