import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from bowstring.maths.distributions import Categorical, Gaussian, Squashed
from bowstring.maths.losses import clipped_surrogate, project, quantile_loss, regression_loss
from bowstring.maths.return_range import ReturnRange
from bowstring.maths.risk import ReturnDistribution
from bowstring.maths.trust_region import trust_region_step


def floats(shape, low, high):
    return arrays(np.float32, shape, elements=st.floats(low, high, width=32, allow_subnormal=False))


def test_projection_keeps_mass_on_exact_atoms_and_at_the_ends():
    projected = project(jnp.array([[2.0], [9.0], [1.25], [4.0], [-3.0]]), jnp.ones((5, 1)), 0.0, 4.0, 5)
    expected = [[0, 0, 1, 0, 0], [0, 0, 0, 0, 1], [0, 0.75, 0.25, 0, 0], [0, 0, 0, 0, 1], [1, 0, 0, 0, 0]]
    np.testing.assert_allclose(projected, expected)


@given(floats((3, 2, 6), -20, 20), floats((3, 2, 6), 0.125, 1))
def test_projection_keeps_the_mass_and_the_clipped_mean(atoms, weights):
    probabilities = weights / weights.sum(-1, keepdims=True)
    projected = np.asarray(jax.jit(project, static_argnums=4)(atoms, probabilities, -10.0, 10.0, 11))
    assert (projected >= -1e-7).all()
    np.testing.assert_allclose(projected.sum(-1), 1, atol=1e-5)
    mean = (atoms.clip(-10, 10) * probabilities).sum(-1)
    np.testing.assert_allclose(projected @ np.linspace(-10, 10, 11), mean, atol=1e-4)


@given(floats(4, -9, 9), floats(5, -9, 9))
def test_quantile_loss_is_the_pinball_loss(quantiles, samples):
    levels = np.float32([0.125, 0.375, 0.625, 0.875])
    error = samples[:, None] - quantiles
    expected = (error * (levels - (error < 0))).mean()
    assert jax.jit(quantile_loss)(quantiles, levels, samples) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("kind", "expected"), [("squared", [0.125, 4.5]), ("huber", [0.125, 2.5]), ("l1", [0.5, 3])]
)
def test_regression_losses(kind, expected):
    np.testing.assert_allclose(regression_loss(jnp.array([0.5, -3]), kind), expected)


def test_the_surrogate_is_clipped_only_where_that_lowers_it():
    loss = clipped_surrogate(jnp.array([2, 2, 0.5, 0.5]), jnp.array([1, -1, 1, -1.0]), 0.2)
    np.testing.assert_allclose(loss, [-1.2, 2, -0.5, 0.8])


def test_risk_measures():
    returns = ReturnDistribution(np.array([-10.0, 0, 10]), np.array([0.05, 0.15, 0.8]))
    assert (returns.mean, returns.cvar(0.1), returns.cvar(1)) == pytest.approx((7.5, -5, 7.5))
    assert [returns.var(level) for level in (0.01, 0.05, 0.1, 0.2, 0.21, 1)] == [-10, -10, 0, 0, 10, 10]


@pytest.mark.parametrize(
    "rewards", [[100] + [1] * 299, [1] * 299 + [100], [1] * 200 + [-100] + [0] * 99, [1e-3] * 200 + [1] * 100]
)
def test_the_return_range_covers_every_return(rewards):
    rewards = np.float32(rewards)
    returns = [rewards[start:] @ 0.99 ** np.arange(300 - start) for start in range(300)]
    seen = jax.jit(ReturnRange.updated)(
        ReturnRange.start(1), rewards[:, None], np.zeros((300, 1), bool), 0.99
    )
    assert seen.lowest <= min(returns) + 1e-2
    assert max(returns) - 1e-2 <= seen.highest <= 2 * max(returns)


def test_categorical_ignores_forbidden_actions():
    distribution = Categorical.among(jnp.array([[0.0, 50, 0]]), jnp.array([[True, False, True]]))
    assert distribution.entropy() == pytest.approx(np.log(2))
    assert distribution.log_prob(jnp.array([2])) == pytest.approx(-np.log(2))
    assert distribution.kl(distribution) == 0
    assert set(np.unique(jax.vmap(distribution.sample)(jax.random.split(jax.random.key(0), 99)))) == {0, 2}


def test_gaussian_against_scipy():
    mine, other = Gaussian(jnp.array([1.0]), jnp.log(jnp.array([2.0]))), Gaussian(jnp.zeros(1), jnp.zeros(1))
    assert mine.log_prob(jnp.array([0.3])) == pytest.approx(stats.norm(1, 2).logpdf(0.3))
    assert mine.entropy() == pytest.approx(stats.norm(1, 2).entropy())
    assert mine.kl(other) == pytest.approx(2 - np.log(2))
    action, log_prob = Squashed(mine).from_noise(jnp.array([0.1]))
    assert Squashed(mine).log_prob(action) == pytest.approx(float(log_prob), rel=1e-5)
    assert action == pytest.approx(np.tanh(1.2))
    assert log_prob == pytest.approx(stats.norm(1, 2).logpdf(1.2) - np.log(1 - np.tanh(1.2) ** 2), rel=1e-5)


def test_an_accepted_step_stays_within_the_divergence_limit():
    def divergence(weights):
        return weights @ weights + 100 * (weights**4).sum()

    weights, accepted = trust_region_step(jnp.zeros(2), jnp.sum, divergence, 0.1, 0.0, 5)
    assert accepted
    assert 0.03 < divergence(weights) <= 0.1


def test_a_failed_line_search_leaves_the_weights():
    def gain(weights):
        return weights.sum() - 1e6 * weights @ weights

    weights, accepted = trust_region_step(jnp.zeros(2), gain, lambda weights: weights @ weights, 0.1, 0.0, 5)
    assert not accepted
    np.testing.assert_array_equal(weights, 0)
