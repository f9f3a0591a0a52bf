"""Count-based exploration (Tang et al., 2017): the bonus is beta / sqrt(visits to the state reached)."""

import math
from typing import Annotated, Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray
from pydantic import Field

from bowstring.core.bonus import Bonus
from bowstring.core.moments import Moments
from bowstring.core.observations import Layout, Observation
from bowstring.core.spaces import is_bounded
from bowstring.core.task import Task
from bowstring.core.traced import NonNegative, Positive
from bowstring.core.transition import Transition
from bowstring.core.validation import Count
from bowstring.exploration.model_fitting import Fitting
from bowstring.networks.layers import MLP, Style

# Early play sees a small part of the state space, so the cells reach this many of its deviations out.
REACH = 4.0
MAX_EXACT_STATES = 2**24


class Counting(Bonus):
    """What both hashes share: a table of fixed size."""

    beta: NonNegative = 0.1
    """The bonus for a first visit, in the environment's reward units."""
    k: Annotated[Count, Field(le=1024)] = 32
    """Bits in the hash. More bits make finer cells."""
    table_size: Count = 2**17
    """Slots in the table. Cells that share a slot share a count."""

    def update(self, state: Any, transitions: Transition, key: PRNGKeyArray) -> Any:
        hashing = state.hashing.updated(transitions, key)
        return Counts(hashing, state.table.at[hashing.slot(transitions.next_observation)].add(1))

    def reward(self, state: Any, transitions: Transition) -> Float[Array, "batch"]:
        visits = state.table[state.hashing.slot(transitions.next_observation)]
        return self.beta * jax.lax.rsqrt(jnp.maximum(visits, 1).astype(jnp.float32))

    def visit_counts(self, state: Any) -> Array:
        return state.table


class Counts(NamedTuple):
    hashing: "ExactIndex | StateHash | LearnedHash"
    table: Int[Array, "slots"]


class CountBonus(Counting):
    """Exact counts for discrete observations, and SimHash for all others."""

    def init(self, task: Task, key: PRNGKeyArray) -> Counts:
        layout = task.observations
        if not layout.images and 0 < (states := math.prod(layout.categories)) <= MAX_EXACT_STATES:
            return Counts(ExactIndex(layout.categories), jnp.zeros(states, jnp.int32))
        planes = SimHash(layout.n_flat, self.k, self.table_size, key)
        hashing = StateHash(planes, Moments.around(jnp.zeros(layout.n_flat)), layout)
        return Counts(hashing, jnp.zeros(self.table_size, jnp.int32))


class LearnedCountBonus(Counting):
    """SimHash of the binary code that an autoencoder learns for each state."""

    code_size: Annotated[Count, Field(le=4096)] = 32
    """Bits in the autoencoder's code."""
    lr: Positive = 3e-4
    """The autoencoder's learning rate."""

    def init(self, task: Task, key: PRNGKeyArray) -> Counts:
        encoder_key, decoder_key, planes_key = jax.random.split(key, 3)
        sizes = [task.observations.n_flat, 64, self.code_size]
        model = Autoencoder(
            MLP(sizes, Style(layer_norm=True), encoder_key),
            MLP(sizes[::-1], Style(), decoder_key),
            task.observations,
        )
        planes = SimHash(self.code_size, self.k, self.table_size, planes_key)
        return Counts(
            LearnedHash(planes, Fitting.start(model, task, self.lr)), jnp.zeros(self.table_size, jnp.int32)
        )


class ExactIndex(eqx.Module):
    sizes: tuple[int, ...] = eqx.field(static=True)

    def updated(self, transitions: Transition, key: PRNGKeyArray) -> "ExactIndex":
        return self

    def slot(self, observation: Observation) -> Int[Array, "batch"]:
        return jnp.ravel_multi_index(tuple(observation.values.astype(jnp.int32).T), self.sizes, mode="clip")


class SimHash(eqx.Module):
    """Which side of `k` random planes a point lies on. Offsets keep the planes from meeting in one point."""

    normals: Float[Array, "size k"]
    offsets: Float[Array, "k"]
    addends: Int[Array, "k"]
    slots: int = eqx.field(static=True)

    def __init__(self, size: int, k: int, slots: int, key: PRNGKeyArray) -> None:
        plane_key, addend_key = jax.random.split(key)
        drawn = jax.random.normal(plane_key, (size + 1, k))
        self.normals, self.offsets = drawn[1:], drawn[0]
        self.addends, self.slots = jax.random.bits(addend_key, (k,)), slots

    def __call__(self, points: Float[Array, "batch size"]) -> Int[Array, "batch"]:
        bits: Bool[Array, "batch k"] = points @ self.normals > self.offsets
        return (jnp.where(bits, self.addends, 0).sum(axis=-1) % self.slots).astype(jnp.int32)


class StateHash(eqx.Module):
    """SimHash of the standardised state. The scale is frozen early, so that the cells stay where they are."""

    planes: SimHash
    moments: Moments
    layout: Layout = eqx.field(static=True)

    def updated(self, transitions: Transition, key: PRNGKeyArray) -> "StateHash":
        moments = self.moments.calibrated(self.layout.flat(transitions.observation))
        return StateHash(self.planes, moments, self.layout)

    def slot(self, observation: Observation) -> Int[Array, "batch"]:
        declared = self._declared_spread()
        seen = REACH * jnp.sqrt(self.moments.variance)
        spread = jnp.where(seen > 0, jnp.minimum(seen, declared), np.minimum(declared, 1))
        return self.planes((self.layout.flat(observation) - self.moments.mean) / spread)

    def _declared_spread(self) -> np.ndarray:
        """The deviation of a uniform draw between the bounds. One-hot features and pixels span 0 to 1."""
        low, high, sizes = (
            np.array(each) for each in (self.layout.low, self.layout.high, self.layout.categories)
        )
        span = np.where(sizes > 0, 1, np.where(is_bounded(low, high) & (high > low), high - low, np.inf))
        span = np.repeat(span, np.maximum(sizes, 1).astype(int))
        return np.pad(span, (0, self.layout.n_flat - len(span)), constant_values=1) / math.sqrt(12)


class Autoencoder(eqx.Module):
    encoder: MLP
    decoder: MLP
    layout: Layout = eqx.field(static=True)

    def code(self, observation: Observation) -> Float[Array, "batch bits"]:
        return jax.nn.sigmoid(self.encoder(self.layout.flat(observation)))

    def error(self, transitions: Transition, key: PRNGKeyArray) -> Float[Array, "batch"]:
        """Noise on the code, and a pull toward 0 or 1, make it survive rounding."""
        code = self.code(transitions.next_observation)
        decoded = self.decoder(code + jax.random.uniform(key, code.shape, minval=-0.3, maxval=0.3))
        mismatch = jnp.square(decoded - self.layout.flat(transitions.next_observation)).mean(axis=-1)
        return mismatch + 0.1 * jnp.square(jnp.minimum(code, 1 - code)).mean(axis=-1)


class LearnedHash(eqx.Module):
    planes: SimHash
    fitting: Fitting

    def updated(self, transitions: Transition, key: PRNGKeyArray) -> "LearnedHash":
        return LearnedHash(self.planes, self.fitting.updated(transitions, key))

    def slot(self, observation: Observation) -> Int[Array, "batch"]:
        code = self.fitting.learner.network.code(self.fitting.normaliser(observation))
        return self.planes(jnp.where(code > 0.5, 1.0, -1.0))
