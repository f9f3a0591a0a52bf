"""Distributions over actions. Branches and dimensions are independent, so their terms add up."""

import math
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

# Finite, so that a forbidden action's zero probability times its logarithm is 0 and not NaN.
FORBIDDEN = -1e9
NEARLY_ONE = 1 - 1e-6
HALF_LOG_TAU = 0.5 * math.log(math.tau)


class Categorical(NamedTuple):
    logits: Float[Array, "*batch branches actions"]

    @classmethod
    def among(cls, logits: Array, allowed: Bool[Array, "*batch branches actions"]) -> Self:
        return cls(jnp.where(allowed, logits, FORBIDDEN))

    def mode(self) -> Array:
        return self.logits.argmax(axis=-1)

    def sample(self, key: PRNGKeyArray) -> Array:
        return jax.random.categorical(key, self.logits)

    def log_prob(self, action: Array) -> Float[Array, "*batch"]:
        chosen = action[..., None] == np.arange(self.logits.shape[-1])
        return jnp.where(chosen, jax.nn.log_softmax(self.logits), 0.0).sum(axis=(-2, -1))

    def entropy(self) -> Float[Array, "*batch"]:
        log_p = jax.nn.log_softmax(self.logits)
        return -(jnp.exp(log_p) * log_p).sum(axis=(-2, -1))

    def kl(self, other: Self) -> Float[Array, "*batch"]:
        log_p = jax.nn.log_softmax(self.logits)
        return (jnp.exp(log_p) * (log_p - jax.nn.log_softmax(other.logits))).sum(axis=(-2, -1))


class Gaussian(NamedTuple):
    mean: Float[Array, "*batch size"]
    log_std: Float[Array, "*batch size"]

    def mode(self) -> Array:
        return self.mean

    def sample(self, key: PRNGKeyArray) -> Array:
        return self.mean + jnp.exp(self.log_std) * jax.random.normal(key, self.mean.shape)

    def log_prob(self, action: Array) -> Float[Array, "*batch"]:
        noise = (action - self.mean) * jnp.exp(-self.log_std)
        return -(0.5 * noise**2 + self.log_std + HALF_LOG_TAU).sum(axis=-1)

    def entropy(self) -> Float[Array, "*batch"]:
        return (self.log_std + HALF_LOG_TAU + 0.5).sum(axis=-1)

    def kl(self, other: Self) -> Float[Array, "*batch"]:
        log_ratio = self.log_std - other.log_std
        shift = (self.mean - other.mean) * jnp.exp(-other.log_std)
        return (0.5 * (jnp.exp(2 * log_ratio) + shift**2 - 1) - log_ratio).sum(axis=-1)


class Squashed(NamedTuple):
    """The tanh of a Gaussian. Clipping in its place would reward a mean for running past the bound.

    Ratios and divergences of probability are those of the Gaussian, and so is the entropy that is reported.
    """

    inner: Gaussian

    def mode(self) -> Array:
        return jnp.tanh(self.inner.mean)

    def sample(self, key: PRNGKeyArray) -> Array:
        return jnp.tanh(self.inner.sample(key))

    def log_prob(self, action: Array) -> Float[Array, "*batch"]:
        sample = jnp.arctanh(action.clip(-NEARLY_ONE, NEARLY_ONE))
        return self.inner.log_prob(sample) - _log_slope(sample)

    def entropy(self) -> Float[Array, "*batch"]:
        return self.inner.entropy()

    def kl(self, other: Self) -> Float[Array, "*batch"]:
        return self.inner.kl(other.inner)

    def from_noise(self, noise: Array) -> tuple[Array, Float[Array, "*batch"]]:
        """The action that unit `noise` stands for, and its log density, both differentiable."""
        sample = self.inner.mean + jnp.exp(self.inner.log_std) * noise
        density = -(0.5 * noise**2 + self.inner.log_std + HALF_LOG_TAU).sum(axis=-1)
        return jnp.tanh(sample), density - _log_slope(sample)


def _log_slope(sample: Array) -> Float[Array, "*batch"]:
    """The logarithm of tanh's derivative, in a form that does not underflow."""
    return 2 * (math.log(2) - sample - jax.nn.softplus(-2 * sample)).sum(axis=-1)
