"""A layer's matrix product and its gradients, each in the form that XLA runs fastest on a CPU."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

# So few terms or columns are quicker written out, when they join their neighbours' kernel, than in a library.
FEW = 4
# The library fills its vector registers along the columns of the result, and needs this many.
NARROW = 16


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def product(
    rows: Float[Array, "batch inputs"], weight: Float[Array, "inputs outputs"], precision: str
) -> Float[Array, "batch outputs"]:
    """`rows @ weight`, multiplied in `precision` and summed in float32."""
    return _multiply(rows, weight, precision)


def _multiply(left: Array, right: Array, precision: str) -> Array:
    if 0 < len(right) <= FEW:
        return sum(left[:, term, None] * right[term] for term in range(len(right)))  # type: ignore[return-value]
    if 0 < right.shape[1] <= FEW:
        return jnp.stack([left @ column for column in right.T], axis=1)
    return jnp.dot(left.astype(precision), right.astype(precision), preferred_element_type=jnp.float32)


def _forward(rows: Array, weight: Array, precision: str) -> tuple[Array, tuple[Array, Array]]:
    return _multiply(rows, weight, precision), (rows, weight)


def _backward(precision: str, inputs: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    """The fast library takes no transposed left side, so one side is transposed in memory first."""
    rows, weight = inputs
    in_memory = jax.lax.optimization_barrier
    if slope.shape[1] < min(NARROW, rows.shape[1]):
        weight_slope = in_memory(_multiply(in_memory(slope.T), rows, precision)).T
    else:
        weight_slope = _multiply(in_memory(rows.T), slope, precision)
    return _multiply(slope, weight.T, precision), weight_slope


product.defvjp(_forward, _backward)
