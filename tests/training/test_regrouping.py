"""Regrouping must change no result, whatever a user's environment or agent computes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bowstring.core.keys import Purpose, key_for, key_table
from bowstring.training.runtime import running_on, tuned_jit

SIDE = 6


def whole(x):
    return (3 * x).astype(jnp.int32)


def key(x):
    return key_for(key_table(0), Purpose.ACT, jnp.abs(whole(x)[0, 0]))


# Each takes two square arrays within [-1, 1]. XLA can simplify an operand out of those in the first group.
OPERATIONS = [
    lambda x, y: x + whole(y) * 0,
    lambda x, y: x + (whole(y) - whole(y)),
    lambda x, y: jnp.where(True, x, y),
    lambda x, y: jnp.where(y > 0, x, x),
    lambda x, y: jnp.where((y > 0) & False, y, x),
    lambda x, y: x + y * jnp.zeros((), bool),
    lambda x, y: x + y * (whole(x) < whole(x)),
    lambda x, y: jnp.concatenate([y, x])[SIDE:],
    lambda x, y: x + y[:0].sum(),
    lambda x, y: x + y**0,
    lambda x, y: jax.lax.dynamic_slice(x, whole(y)[0, :2], x.shape),
    lambda x, y: jax.lax.scan(lambda carry, row: (carry, row), y, x)[1],
    lambda x, y: jax.jit(lambda x, y: (x + 1, y + 1))(x, y)[0],
    #
    lambda x, y: x @ y,
    lambda x, y: x + x[0] @ y,
    lambda x, y: x + x @ y[0] + x[1] @ y[1],
    lambda x, y: x + (jnp.resize(x, 128) @ jnp.resize(y, (128, 128))).mean() / 10,
    lambda x, y: x.T * y[::-1],
    lambda x, y: jnp.sort(x) + jnp.cumsum(y, axis=0),
    lambda x, y: x.at[whole(y)[0]].add(1.0),
    lambda x, y: x[whole(y)[0]] + jnp.tile(y[:1], (SIDE, 1)),
    lambda x, y: x + (jnp.ones((200, 200)) * y[0, 0]).at[0, 0].set(x[0, 0]).max(),
    lambda x, y: jnp.pad(x[1:], ((1, 0), (0, 0))) + jnp.stack(jnp.unstack(y), axis=1),
    lambda x, y: jax.nn.softmax(x) + jax.nn.softplus(y) + jax.nn.sigmoid(x) + jax.nn.relu(y),
    lambda x, y: jnp.arctan2(x, y + 2) + jnp.arctanh(x / 2) + jnp.expm1(y) + jnp.abs(x + 2) ** y,
    lambda x, y: jax.lax.erf(x) + jax.lax.erf_inv(y / 2) + jnp.cos(x) + jax.lax.rsqrt(y + 2),
    lambda x, y: jnp.floor(x) + jnp.ceil(y) + jnp.round(x) + jnp.sign(y),
    lambda x, y: (whole(x) << 2 ^ whole(y) >> 1) % 5 + whole(x).argmax(0) + (y > 0).any(1) + whole(y) // 2,
    lambda x, y: (x.astype(jnp.bfloat16) + (y > 0).astype(jnp.uint8)).astype(jnp.float32),
    lambda x, y: y + jax.random.normal(key(x), x.shape) + jax.random.categorical(key(y), x),
    lambda x, y: y + jax.random.uniform(jax.random.fold_in(jax.random.key(1), whole(x)[0, 0] ** 2), x.shape),
    lambda x, y: jax.lax.cond(x[0, 0] > 0, lambda: x * y + 1, lambda: x @ y),
    lambda x, y: jax.lax.fori_loop(0, whole(x)[0, 0] + 2, lambda _, z: jnp.tanh(z @ y + x), x),
    lambda x, y: jax.lax.scan(lambda total, row: (0.5 * total + row, total), y[0], x)[1],
    lambda x, y: jax.grad(lambda z: jnp.tanh(z @ y).sum() ** 2)(x) / 10,
]
INPUTS = tuple(np.random.default_rng(0).uniform(-1, 1, (4, SIDE, SIDE)).astype(np.float32))


def assert_unchanged(recipe, is_looped=False):
    def program(*inputs):
        values = list(inputs)
        for operation, left, right in recipe:
            result = OPERATIONS[operation](values[left % len(values)], values[right % len(values)])
            values.append(jnp.sin(result))
        return tuple(values[-len(inputs) :])

    def looped(*inputs):
        return jax.lax.fori_loop(0, 2, lambda _, values: program(*values), inputs)

    function = looped if is_looped else program
    with running_on("cpu"):
        np.testing.assert_allclose(tuned_jit(function)(*INPUTS), jax.jit(function)(*INPUTS), atol=1e-3)


@pytest.mark.parametrize("first", range(0, len(OPERATIONS), 3))
def test_each_operation_gives_its_usual_result(first):
    operations = range(len(OPERATIONS))[first : first + 3]
    assert_unchanged([(operation, 0, 1 + operation % 3) for operation in operations])


@settings(max_examples=12)
@given(
    st.lists(
        st.tuples(st.sampled_from(range(len(OPERATIONS))), st.integers(0, 20), st.integers(0, 20)),
        max_size=10,
    ),
    st.booleans(),
)
def test_random_programs_give_their_usual_results(recipe, is_looped):
    assert_unchanged(recipe, is_looped)


def test_a_program_that_prints_still_does(capsys):
    def noisy(x):
        jax.debug.print("total {}", (x + 1).sum())
        return 2 * x + 1

    with running_on("cpu"):
        assert tuned_jit(noisy)(np.ones(2)).tolist() == [3, 3]
    jax.effects_barrier()
    assert capsys.readouterr().out == "total 4.0\n"


def test_plain_steps_between_products_become_one_kernel_each():
    def program(x, y):
        return jnp.tanh(x.sum(0) + x).argmax(0) * (jnp.exp(x).max(1) * x + y.min(0)) @ y - x.mean() * y.var()

    with running_on("cpu"):
        text = tuned_jit(program).lower(*INPUTS[:2]).compile().as_text()
    calls = [line for line in text.splitlines() if " call(" in line]
    assert sum('xla_cpu_small_call="true"' in line for line in calls) == 2
