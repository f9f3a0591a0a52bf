"""From an observation of any layout to a vector of features."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from bowstring.core.errors import UsageError
from bowstring.core.observations import Layout, Observation
from bowstring.networks.layers import Hidden, Precision, Style, initial_weights

EncoderFactory = Callable[[tuple[int, ...], PRNGKeyArray], Callable[[Array], Array]]

# Filters, kernel side and stride: Mnih et al. (2015) for screens, and MinAtar's for small grids.
SCREEN_LAYERS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
GRID_LAYERS = ((16, 3, 1),)
SMALLEST_SCREEN = 36


class Architecture(NamedTuple):
    hidden: tuple[int, ...]
    style: Style
    encoder: EncoderFactory | None = None


class Convolutions(eqx.Module):
    kernels: tuple[Array, ...]
    biases: tuple[Array, ...]
    strides: tuple[int, ...] = eqx.field(static=True)
    precision: Precision = eqx.field(static=True)
    width: int = eqx.field(static=True)

    def __init__(self, shape: tuple[int, int, int], precision: Precision, key: PRNGKeyArray) -> None:
        height, width, channels = shape
        layers = SCREEN_LAYERS if min(height, width) >= SMALLEST_SCREEN else GRID_LAYERS
        kernels = []
        for index, (filters, side, stride) in enumerate(layers):
            layer_key = jax.random.fold_in(key, index)
            kernels.append(initial_weights(layer_key, (side, side, channels, filters), side**2 * channels))
            height, width, channels = (height - side) // stride + 1, (width - side) // stride + 1, filters
        self.kernels = tuple(kernels)
        self.biases = tuple(jnp.zeros(filters) for filters, _, _ in layers)
        self.strides = tuple(stride for _, _, stride in layers)
        self.precision, self.width = precision, height * width * channels

    def __call__(
        self, image: Float[Array, "*batch height width channels"]
    ) -> Float[Array, "*batch features"]:
        maps = image.reshape(-1, *image.shape[-3:])
        for kernel, bias, stride in zip(self.kernels, self.biases, self.strides, strict=True):
            maps = jax.lax.conv_general_dilated(
                maps.astype(self.precision),
                kernel.astype(self.precision),
                (stride, stride),
                "VALID",
                dimension_numbers=("NHWC", "HWIO", "NHWC"),
            )
            maps = jax.nn.relu(maps + bias)
        return maps.reshape(*image.shape[:-3], self.width)


class UserNetwork(eqx.Module):
    """A user's module for one example, split so that only its weights are trained and saved."""

    weights: Any
    rest: Any = eqx.field(static=True)
    rank: int = eqx.field(static=True)
    width: int = eqx.field(static=True)

    def __init__(self, factory: EncoderFactory, shape: tuple[int, ...], key: PRNGKeyArray) -> None:
        network = factory(shape, key)
        self.weights, self.rest = eqx.partition(network, eqx.is_inexact_array)
        if any(eqx.is_array(leaf) for leaf in jax.tree.leaves(self.rest)):
            raise UsageError("An encoder's arrays must be floats. Keep whole numbers in tuples.")
        self.rank, self.width = len(shape), eqx.filter_eval_shape(network, jnp.zeros(shape)).size

    def __call__(self, inputs: Array) -> Float[Array, "*batch features"]:
        examples = inputs.reshape(-1, *inputs.shape[-self.rank :])
        outputs = jax.vmap(eqx.combine(self.weights, self.rest))(examples)
        return outputs.reshape(*inputs.shape[: -self.rank], self.width)


class Encoder(eqx.Module):
    """Convolutions on each image, beside the other features, and then the hidden layers.

    A user's encoder takes the place of the convolutions or, without images, goes before the hidden layers.
    """

    fronts: tuple[Convolutions | UserNetwork, ...]
    hidden: Hidden
    layout: Layout = eqx.field(static=True)

    def __init__(self, layout: Layout, architecture: Architecture, key: PRNGKeyArray, extra: int = 0) -> None:
        """`extra` more inputs, such as an action, join just before the hidden layers."""
        hidden, style, factory = architecture
        shapes: list[Any] = [image.shape for image in layout.images]
        hidden_key, *keys = jax.random.split(key, 2 + len(shapes))
        if factory:
            inputs = shapes or [(layout.n_features,)]
            self.fronts = tuple(
                UserNetwork(factory, shape, k) for shape, k in zip(inputs, keys, strict=False)
            )
        else:
            self.fronts = tuple(
                Convolutions(shape, style.precision, k) for shape, k in zip(shapes, keys, strict=False)
            )
        beside = layout.n_features if shapes or not factory else 0
        self.hidden = Hidden(
            sum(front.width for front in self.fronts) + beside + extra, hidden, style, hidden_key
        )
        self.layout = layout

    @property
    def width(self) -> int:
        return self.hidden.width

    def __call__(self, observation: Observation, *extra: Array) -> Float[Array, "*batch width"]:
        inputs = [*self.layout.pixels(observation), self.layout.features(observation)]
        inputs[: len(self.fronts)] = [front(each) for front, each in zip(self.fronts, inputs, strict=False)]
        return self.hidden(jnp.concatenate([*inputs, *extra], axis=-1))
