import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from probes import plain_task

from bowstring.core.observations import Observation
from bowstring.networks.encoders import Architecture, Convolutions, Encoder
from bowstring.networks.layers import Dense, Style
from bowstring.networks.learner import clipped
from bowstring.networks.products import product
from bowstring.networks.q_network import dueling

KEY = jax.random.key(0)


@settings(max_examples=12)
@given(*[st.sampled_from([1, 3, 5, 20])] * 3)
def test_a_product_and_its_gradients_are_the_usual_ones(batch, inputs, outputs):
    draw = np.random.default_rng(0).standard_normal
    rows, weight, slope = (
        np.float32(draw(shape)) for shape in ((batch, inputs), (inputs, outputs), (batch, outputs))
    )
    result, backward = jax.vjp(lambda rows, weight: product(rows, weight, "float32"), rows, weight)
    for found, right in zip(
        (result, *backward(slope)), (rows @ weight, slope @ weight.T, rows.T @ slope), strict=True
    ):
        np.testing.assert_allclose(found, right, atol=1e-5)


def test_dueling_centres_each_state_by_itself():
    value, advantage = jnp.ones((2, 1, 1, 1)), jnp.array([[1.0, 3], [50, 900]]).reshape(2, 1, 2, 1)
    np.testing.assert_allclose(dueling(value, advantage, np.ones((1, 2), bool))[0].ravel(), [0, 2])


def test_dueling_leaves_out_the_padding_of_a_short_branch():
    advantage = jnp.array([1.0, 3, 1000]).reshape(1, 3, 1)
    np.testing.assert_allclose(dueling(1.0, advantage, np.array([[True, True, False]])).ravel()[:2], [0, 2])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_clipping_is_by_the_whole_norm(dtype):
    gradient = [jnp.array(3, dtype), jnp.array(4, dtype)]
    np.testing.assert_allclose(np.float32(clipped(gradient, 1.0)), [0.6, 0.8], rtol=0.01)
    np.testing.assert_allclose(np.float32(clipped(gradient, 10.0)), [3, 4])


def test_half_precision_rounds_products_but_not_weights_or_gradients():
    inputs = jax.random.normal(KEY, (4, 32))
    full, half = (Dense(32, 8, Style(precision=precision), KEY) for precision in ("float32", "bfloat16"))
    assert 0 < np.abs(full(inputs) - half(inputs)).max() < 0.05
    gradient = jax.grad(lambda layer: layer(inputs).sum())(half)
    assert half(inputs).dtype == half.weight.dtype == gradient.weight.dtype == np.float32


@pytest.mark.parametrize("shape", [(10, 12, 3), (40, 45, 2)])
def test_convolutions_match_the_library(shape):
    network, image = Convolutions(shape, "float32", KEY), jax.random.uniform(KEY, (2, *shape))
    expected = image
    for kernel, stride in zip(network.kernels, network.strides, strict=True):
        layouts = ("NHWC", "HWIO", "NHWC")
        expected = jax.lax.conv_general_dilated(
            expected, kernel, (stride,) * 2, "VALID", dimension_numbers=layouts
        )
        expected = jax.nn.relu(expected)
    np.testing.assert_allclose(jax.jit(lambda: network(image))(), expected.reshape(2, -1), atol=1e-5)


def test_a_users_encoder_sees_one_example_at_a_time():
    own = eqx.nn.MLP(3, 5, 4, 1, key=KEY)
    encoder = Encoder(
        plain_task(columns=3).observations, Architecture((), Style(), lambda shape, key: own), KEY
    )
    values = jnp.arange(6.0).reshape(2, 3)
    np.testing.assert_allclose(encoder(Observation(values))[1], own(values[1]), rtol=1e-5)
    assert all(eqx.is_array(leaf) for leaf in jax.tree.leaves(encoder))
