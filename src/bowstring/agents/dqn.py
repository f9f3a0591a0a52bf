"""Deep Q-learning. Each part of Rainbow is a switch, and `rainbow` is this agent with all of them on."""

from typing import Annotated, Literal, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray
from pydantic import Field, model_validator

from bowstring.agents.off_policy import OffPolicyAgent, State
from bowstring.agents.return_models import FixedAtoms, Quantiles, ReturnModel, Scalar
from bowstring.core.actions import Choices
from bowstring.core.agent import Metrics
from bowstring.core.block import Block
from bowstring.core.observations import Observation
from bowstring.core.policy import Policy
from bowstring.core.schedules import Clock, Schedule, constant
from bowstring.core.task import Task
from bowstring.core.traced import NonNegative
from bowstring.core.validation import Count, Whole
from bowstring.exploration.noise import epsilon_greedy
from bowstring.maths.losses import Loss
from bowstring.maths.risk import ReturnDistribution
from bowstring.networks.layers import with_noise
from bowstring.networks.learner import Learner, blended
from bowstring.networks.q_network import Head, QNetwork
from bowstring.replay.batches import Batch

DEFAULT_ATOMS = {"scalar": 1, "categorical": 51, "quantile": 30, "implicit": 8}
DISTRIBUTION_ALIASES = {"c51": "categorical", "qr": "quantile", "iqn": "implicit", "none": "scalar"}
FEW_ACTIONS = 6
DEFAULT_EPSILON = Schedule(start=1.0, end=0.05, over=0.1)


def for_action(outputs: Float[Array, "batch branches actions atoms"], action: Array) -> Array:
    if outputs.shape[-2] <= FEW_ACTIONS:  # selecting fuses with its neighbours, and gathering does not
        return jax.lax.select_n(
            jnp.broadcast_to(action[..., None], outputs[..., 0, :].shape), *jnp.unstack(outputs, axis=-2)
        )
    return jnp.take_along_axis(outputs, action[..., None, None], -2, mode="promise_in_bounds")[..., 0, :]


class QPolicy(Policy):
    network: QNetwork
    returns: ReturnModel
    risk: float | None = eqx.field(static=True)

    def predict(self, observation: Observation, levels: Array | None = None) -> ReturnDistribution:
        return self.returns.distribution(
            self.network(observation, self.returns.levels() if levels is None else levels)
        )

    def score(self, returns: ReturnDistribution) -> Float[Array, "batch branches actions"]:
        return returns.mean if self.risk is None else returns.cvar(self.risk)

    def act(self, observation: Observation) -> Array:
        return self.network.actions.best(self.score(self.predict(observation)), observation.mask)

    def value(self, observation: Observation) -> Float[Array, "batch"]:
        # Every branch estimates the whole return.
        return for_action(self.predict(observation).mean[..., None], self.act(observation)).mean(
            axis=(-2, -1)
        )

    def distribution(self, observation: Observation) -> tuple[Array, Array]:
        if isinstance(self.returns, Scalar):
            return super().distribution(observation)
        atoms, probabilities = self.predict(observation)
        return jnp.sort(atoms), probabilities  # learned quantiles, all equally likely, can cross


class Networks(NamedTuple):
    online: Learner[QNetwork]
    target: QNetwork
    returns: ReturnModel


class DQN(OffPolicyAgent):
    lr: Schedule = Schedule(start=1e-3, end=0.0)
    layer_norm: bool = True
    epsilon: Schedule | None = None
    """The chance of a random action. By default 1:0.05:0.1, or 0 with noisy layers."""
    double: bool = False
    """Choose the next action with the online network, and value it with the target network."""
    dueling: bool = False
    """Learn a state's value and its actions' advantages apart."""
    stream_width: Annotated[Whole, Field(le=65_536)] = 0
    """The width of a hidden layer in each of the head's streams, or 0 for none."""
    noisy: bool = False
    """Explore through learned noise on the head's weights."""
    noise_scale: Annotated[float, Field(gt=0)] = 0.5
    """The starting size of that noise."""
    distribution: Literal["scalar", "categorical", "quantile", "implicit"] = "scalar"
    """The return model: scalar, categorical (C51), quantile (QR-DQN) or implicit (IQN)."""
    n_atoms: Annotated[Count, Field(le=1024)] | None = None
    """Atoms or quantiles. By default 51 categorical, 30 quantile or 8 implicit."""
    v_min: float | None = None
    """The lowest categorical atom. By default it follows the returns seen."""
    v_max: float | None = None
    """The highest categorical atom. By default it follows the returns seen."""
    risk: Annotated[float, Field(gt=0, le=1)] | None = None
    """Act on the mean of this worst share of returns (CVaR), not of them all."""
    loss: Loss = "squared"
    """The scalar model's loss: squared, huber or l1."""
    predict_next: bool = False
    """Also train the network to predict the next observation."""
    prediction_weight: NonNegative = 1.0
    """The weight of that prediction's loss."""

    @model_validator(mode="before")
    @classmethod
    def _known_by_other_names(cls, values: dict) -> dict:
        name = str(values.get("distribution", "")).lower()
        return {**values, "distribution": DISTRIBUTION_ALIASES.get(name, name)} if name else values

    @model_validator(mode="after")
    def _switches_agree(self) -> Self:
        if self.risk is not None and self.distribution == "scalar":
            raise ValueError("risk needs a return distribution: use c51, qr-dqn, iqn or rainbow")
        if self.distribution == "categorical" and self.n_atoms == 1:
            raise ValueError("a categorical distribution needs n_atoms of at least 2")
        if self.v_min is not None and self.v_max is not None and self.v_min >= self.v_max:
            raise ValueError("v_min must be below v_max")
        return self

    def objection(self, task: Task) -> str | None:
        return None if isinstance(task.actions, Choices) else "needs discrete actions"

    def fitted(self, task: Task) -> Self:
        filled = {
            "epsilon": self.epsilon or (constant(0.0) if self.noisy else DEFAULT_EPSILON),
            # Atoms carry the scale themselves, and a user gives their ends in the environment's units.
            "return_scale": None if self.distribution == "categorical" else self.return_scale,
        }
        return super().fitted(task).model_copy(update=filled)

    def init_networks(self, task: Task, key: PRNGKeyArray) -> Networks:
        returns = self._return_model(task)
        atoms = None if self.distribution == "implicit" else returns.n_atoms
        head = Head(atoms, self.dueling, self.noisy * self.noise_scale, self.stream_width, self.predict_next)
        network = QNetwork(task, self.architecture, head, key)
        return Networks(Learner.of(network), network, returns)

    def policy(self, state: State) -> QPolicy:
        return QPolicy(state.networks.online.network, state.networks.returns, self.risk)

    def explore(self, policy: QPolicy, observation: Observation, key: PRNGKeyArray, clock: Clock) -> Array:
        noise_key, choice_key = jax.random.split(key)
        scores = policy.score(with_noise(policy, noise_key).predict(observation))
        epsilon = jnp.where(clock.step < self.learning_starts, 1.0, (self.epsilon or DEFAULT_EPSILON)(clock))
        return epsilon_greedy(scores, policy.network.actions.allowed(observation.mask), epsilon, choice_key)

    def notice(self, networks: Networks, block: Block) -> Networks:
        return networks._replace(returns=networks.returns.noticing(block, self.gamma))

    def update(
        self, networks: Networks, batch: Batch, key: PRNGKeyArray, clock: Clock
    ) -> tuple[Networks, Array, Metrics]:
        noise_key, level_key, target_key = jax.random.split(key, 3)
        returns, levels = networks.returns, networks.returns.levels(level_key)
        target = self._bellman_target(networks, batch, returns.levels(target_key))

        def loss(network: QNetwork) -> tuple[Array, tuple[Array, Metrics]]:
            features = network.encoder(batch.observation)
            outputs = with_noise(network, noise_key).head(features, levels)
            fit = returns.fit(for_action(outputs, batch.action), levels, target)
            total = batch.mean(fit.loss.mean(axis=-1))
            metrics = {"loss": total, "value": target.mean.mean(), **fit.metrics}
            if network.forward_model:
                error = network.forward_model.error(
                    features, batch.observation, batch.action, batch.next_observation
                )
                metrics["prediction_loss"] = batch.mean(error)
                total += self.prediction_weight * metrics["prediction_loss"]
            return total, (fit.error.mean(axis=-1), metrics)

        online, report = self.descend(networks.online, loss, clock)
        return networks._replace(online=online), *report

    def follow(self, networks: Networks, share: Array | float) -> Networks:
        return networks._replace(target=blended(networks.target, networks.online.network, share))

    def _bellman_target(self, networks: Networks, batch: Batch, levels: Array) -> ReturnDistribution:
        final, returns = batch.final_observation, networks.returns
        online = QPolicy(networks.online.network, returns, self.risk)
        outputs = networks.target(final, levels)
        opinion = online.predict(final, levels) if self.double else returns.distribution(outputs)
        best = networks.target.actions.best(online.score(opinion), final.mask)
        atoms, probabilities = returns.distribution(for_action(outputs, best))
        return ReturnDistribution(
            batch.reward[:, None, None] + batch.discount[:, None, None] * atoms, probabilities
        )

    def _return_model(self, task: Task) -> ReturnModel:
        n_atoms = self.n_atoms or DEFAULT_ATOMS[self.distribution]
        if self.distribution == "scalar":
            return Scalar(1, self.loss)
        if self.distribution == "categorical":
            return FixedAtoms.between(n_atoms, self.v_min, self.v_max, task.lanes)
        return Quantiles(n_atoms, implicit=self.distribution == "implicit")
