"""Distributions over actions. Branches and dimensions are independent, so their terms add up."""

import math
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

# Finite, so that a forbidden action's zero probability times its logarithm is 0 and not NaN.
FORBIDDEN = -1e9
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

    def squashed(self, noise: Array) -> tuple[Array, Float[Array, "*batch"]]:
        """The tanh of the sample that unit `noise` stands for, and the log density of that."""
        sample = self.mean + jnp.exp(self.log_std) * noise
        log_slope = 2 * (math.log(2) - sample - jax.nn.softplus(-2 * sample))
        return jnp.tanh(sample), -(0.5 * noise**2 + self.log_std + HALF_LOG_TAU + log_slope).sum(axis=-1)
