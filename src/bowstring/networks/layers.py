"""Dense and noisy layers, and the perceptron made of them. All take any leading batch axes."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from bowstring.networks.products import product

Activation = Literal["relu", "tanh", "silu"]
Precision = Literal["float32", "bfloat16"]
Network = TypeVar("Network")


class Style(NamedTuple):
    """What the layers of one network have in common."""

    activation: Activation = "relu"
    layer_norm: bool = False
    precision: Precision = "float32"
    noise: float = 0.0
    """The starting size of the learned weight noise, or 0 for plain layers."""

    def activate(self, inputs: Array) -> Array:
        if self.layer_norm:
            centred = inputs - _row_mean(inputs)
            inputs = centred * jax.lax.rsqrt(_row_mean(jnp.square(centred)) + 1e-5)
        return getattr(jax.nn, self.activation)(inputs)


def _row_mean(rows: Array) -> Array:
    """As a product, which XLA vectorises on a CPU; a reduction along the last axis it does not."""
    width = rows.shape[-1]
    return jnp.dot(rows, np.full(width, 1 / width, np.float32), precision="highest")[..., None]


def initial_weights(key: PRNGKeyArray, shape: Sequence[int], fan_in: int, gain: float = 1.0) -> Array:
    limit = gain * math.sqrt(3 / max(fan_in, 1))
    return jax.random.uniform(key, shape, minval=-limit, maxval=limit)


class Dense(eqx.Module):
    """An affine map. A noisy one acts on its mean weights until `with_noise` draws others."""

    weight: Float[Array, "inputs outputs"]
    bias: Float[Array, "outputs"]
    weight_noise: Float[Array, "inputs outputs"] | None
    bias_noise: Float[Array, "outputs"] | None
    precision: Precision = eqx.field(static=True)

    def __init__(self, inputs: int, outputs: int, style: Style, key: PRNGKeyArray, gain: float = 1.0) -> None:
        drawn = initial_weights(key, (inputs + 1, outputs), inputs, gain)
        # Under layer normalisation, a layer without a bias could not tell an input from its double.
        self.weight, self.bias = drawn[1:], drawn[0] if style.layer_norm else jnp.zeros(outputs)
        spread = style.noise / math.sqrt(inputs)
        self.weight_noise = jnp.full((inputs, outputs), spread, jnp.float32) if style.noise else None
        self.bias_noise = jnp.full(outputs, spread, jnp.float32) if style.noise else None
        self.precision = style.precision

    def __call__(self, inputs: Array) -> Array:
        rows = inputs.reshape(-1, len(self.weight)).astype(jnp.float32)
        return (product(rows, self.weight, self.precision) + self.bias).reshape(*inputs.shape[:-1], -1)

    def perturbed(self, key: PRNGKeyArray) -> "Dense":
        """Factorised Gaussian noise (Fortunato et al., 2018)."""
        assert self.weight_noise is not None and self.bias_noise is not None
        normal = jax.random.normal(key, (sum(self.weight.shape),))
        # Without the barrier, XLA would redraw the noise for every weight.
        noise = jax.lax.optimization_barrier(jnp.sign(normal) * jnp.sqrt(jnp.abs(normal)))
        noise_in, noise_out = jnp.split(noise, [len(self.weight)])
        weight = self.weight + self.weight_noise * noise_in[:, None] * noise_out
        bias = self.bias + self.bias_noise * noise_out
        return eqx.tree_at(lambda layer: (layer.weight, layer.bias), self, (weight, bias))


def with_noise(network: Network, key: PRNGKeyArray) -> Network:
    """`network` with fresh noise in each of its noisy layers."""
    nodes, structure = jax.tree.flatten(network, is_leaf=lambda node: isinstance(node, Dense))
    for index, node in enumerate(nodes):
        if isinstance(node, Dense) and node.weight_noise is not None:
            nodes[index] = node.perturbed(jax.random.fold_in(key, index))
    return jax.tree.unflatten(structure, nodes)


class Hidden(eqx.Module):
    """Dense layers, each with its activation."""

    layers: tuple[Dense, ...]
    style: Style = eqx.field(static=True)
    width: int = eqx.field(static=True)

    def __init__(self, inputs: int, widths: Sequence[int], style: Style, key: PRNGKeyArray) -> None:
        self.layers = tuple(
            Dense(*sizes, style, jax.random.fold_in(key, index))
            for index, sizes in enumerate(pairwise([inputs, *widths]))
        )
        self.style, self.width = style, [inputs, *widths][-1]

    def __call__(self, inputs: Array) -> Array:
        for layer in self.layers:
            inputs = self.style.activate(layer(inputs))
        return inputs


class MLP(eqx.Module):
    hidden: Hidden
    output: Dense

    def __init__(self, sizes: Sequence[int], style: Style, key: PRNGKeyArray, gain: float = 1.0) -> None:
        """`sizes` runs from the inputs to the outputs; `gain` scales the first outputs."""
        hidden_key, output_key = jax.random.split(key)
        self.hidden = Hidden(sizes[0], sizes[1:-1], style, hidden_key)
        self.output = Dense(self.hidden.width, sizes[-1], style, output_key, gain)

    def __call__(self, inputs: Array) -> Array:
        return self.output(self.hidden(inputs))
