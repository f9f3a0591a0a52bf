"""Each rule gives JAX's own numbers, for any size of batch."""

import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest
from jax import lax

from bowstring.core.errors import UsageError
from bowstring.reports.onnx_graph import Graph
from bowstring.reports.onnx_rules import RULES

RANDOM = np.random.default_rng(0)
TABLE = RANDOM.normal(size=(5, 6, 3)).astype(np.float32)
KERNEL = RANDOM.normal(size=(3, 2, 1, 4)).astype(np.float32)


@jax.custom_vjp
def doubled(x):
    return 2 * x


doubled.defvjp(lambda x: (2 * x, None), lambda _, gradient: (2 * gradient,))


def whole(x, size):
    return (jnp.abs(x) * 100).astype(jnp.int32) % size


# Each takes a [4, 6] array and gives a list of results.
FUNCTIONS = {
    "activations": lambda x: [
        *(getattr(jax.nn, name)(x) for name in ("relu", "gelu", "elu", "selu", "softplus", "silu", "mish")),
        *(
            getattr(jax.nn, name)(x)
            for name in ("leaky_relu", "softmax", "log_softmax", "standardize", "glu")
        ),
        jax.nn.gelu(x, approximate=False),
    ],
    "arithmetic": lambda x: [
        *(f(x) for f in (jnp.sin, jnp.cos, jnp.arctan, jnp.sinh, jnp.exp2, jnp.expm1, jnp.floor, jnp.ceil)),
        *(jnp.round(3 * x), lax.round(3 * x), x**3, jnp.abs(x) ** 0.3, x % 0.7, lax.clamp(-0.5, x, 0.5)),
        *(whole(x, 7) // 2, whole(x, 7) ** 2, whole(x, 7) & 3),
    ],
    "logic": lambda x: [
        jnp.where(x > 0, x > 1, x < -1),
        (x > 0) ^ (x[0] <= 0),
        jnp.isfinite(1 / jnp.floor(x)),
        (x > 1).any(0),
        (x > -1).all(1),
        (x > 0).argmax(1),
        lax.select_n(whole(x, 3), x, -x, 2 * x),
    ],
    "shapes": lambda x: [
        *(x.T, x[::-1, 1:5:2], jnp.tile(x, (2, 1)), jnp.repeat(x, 2, 1), jnp.roll(x, 2, 1), jnp.tril(x)),
        *(jnp.stack([x, -x], 1), *jnp.unstack(x), *jnp.split(x, [1], 1), jnp.pad(x, ((1, 0), (2, 1)))),
        *(jnp.concatenate([x[:0], x]), lax.reshape(x, (24,), (1, 0))),
    ],
    "reductions": lambda x: [
        *(x.sum(), x.prod(0), x.min(1), x.var(1), x.argmin(0), x.cumsum(1), lax.cumsum(x, 0, reverse=True)),
        *(jnp.sort(x, 0), jnp.argsort(x), *lax.top_k(x, 2)),
    ],
    "products": lambda x: [
        x @ TABLE[0],
        x @ x.T,
        jnp.einsum("ab,cbd->dac", x, TABLE),
        jnp.einsum("ab,ab->b", x, x),
        jnp.dot(x.astype(jnp.bfloat16), TABLE[0].astype(jnp.bfloat16), preferred_element_type=jnp.float32),
    ],
    "indexing": lambda x: [
        x[:, np.array([5, 0, 0])],
        x[whole(x[0, 0], 4)],
        jnp.asarray(TABLE)[whole(x, 5)],
        jnp.asarray(TABLE)[whole(x, 5), :2, whole(-x, 3)],
        jnp.take_along_axis(x, whole(x[:, :2], 6), 1),
        jnp.take(x, whole(x[0], 9), 1, fill_value=7.0),
        lax.dynamic_slice(x, (whole(x[0, 0], 4), whole(x[0, 1], 6)), (2, 3)),
        lax.dynamic_slice(TABLE, (jnp.int32(9), 1, 0), (2, 2, 2)) * x[0, 0],
    ],
    "windows": lambda x: [
        lax.conv_general_dilated(
            x[None, ..., None], KERNEL, (1, 2), "SAME", None, (1, 2), ("NHWC", "HWIO", "NHWC")
        ),
        lax.conv_general_dilated_patches(x.reshape(1, 2, 3, 4), (2, 2), (1, 1), "VALID"),
        lax.reduce_window(x, -jnp.inf, lax.max, (2, 3), (2, 2), "SAME"),
        lax.reduce_window(x, 0.0, lax.add, (3, 1), (1, 1), "SAME"),
    ],
    "calls": lambda x: [
        *(doubled(x), jax.jit(jnp.tanh)(x), jax.checkpoint(jnp.sin)(x), lax.optimization_barrier(x)),
        *lax.scan(lambda total, row: (jnp.tanh(total + row), total), x[0], x),
        lax.fori_loop(0, 3, lambda step, y: y * 0.5 + step, x),
        lax.cond(x[0, 0] > 0, jnp.sin, jnp.cos, x),
        lax.cond(jnp.asarray(TABLE).sum() > 0, jnp.sin, jnp.cos, lax.stop_gradient(x)),
    ],
}


def translated(function):
    graph = Graph(RULES)
    results = graph.trace(
        jax.vmap(function), graph.input("x", jax.export.symbolic_shape("batch, 4, 6"), np.float32)
    )
    model = graph.model({f"y{index}": value for index, value in enumerate(results)})
    return onnxruntime.InferenceSession(model.SerializeToString())


@pytest.mark.parametrize("name", FUNCTIONS)
def test_onnxruntime_gives_the_numbers_that_jax_does(name):
    batch = np.random.default_rng(1).normal(size=(5, 4, 6)).astype(np.float32)
    session, expected = translated(FUNCTIONS[name]), jax.jit(jax.vmap(FUNCTIONS[name]))(batch)
    for size in (1, 5):
        for index, (ours, theirs) in enumerate(
            zip(session.run(None, {"x": batch[:size]}), expected, strict=True)
        ):
            np.testing.assert_allclose(
                ours, theirs[:size], 1e-4, 1e-5, err_msg=f"result {index}", strict=True
            )


def test_an_unknown_primitive_is_named():
    with pytest.raises(UsageError, match="'lgamma'"):
        translated(lax.lgamma)


def test_an_unknown_primitive_that_nothing_uses_does_no_harm():
    session = translated(lambda x: (lax.lgamma(x), -x)[1])
    assert (session.run(None, {"x": np.ones((1, 4, 6), np.float32)})[0] == -1).all()
