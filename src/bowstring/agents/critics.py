"""What DDPG, TD3 and SAC share: an actor with bounded actions, trained through action-value critics."""

from typing import Annotated, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray
from pydantic import Field

from bowstring.agents.off_policy import OffPolicyAgent, State
from bowstring.core.actions import Controls
from bowstring.core.agent import Metrics
from bowstring.core.observations import Observation
from bowstring.core.policy import Policy
from bowstring.core.schedules import Clock, Schedule
from bowstring.core.task import Task
from bowstring.core.traced import Fraction
from bowstring.core.validation import Count
from bowstring.exploration.noise import correlated_noise
from bowstring.maths.losses import Loss, regression_loss
from bowstring.networks.heads import POLICY_GAIN, Readout
from bowstring.networks.learner import Learner, blended
from bowstring.replay.batches import Batch


class Critics(eqx.Module):
    """(Observation, action) -> value, once or twice over."""

    each: tuple[Readout, ...]

    def __call__(self, observation: Observation, action: Array) -> list[Float[Array, "batch"]]:
        return [critic(observation, action)[..., 0] for critic in self.each]

    def lowest(self, observation: Observation, action: Array) -> Float[Array, "batch"]:
        """The actor exploits whatever a critic overrates; two seldom overrate the same action."""
        values = self(observation, action)
        return jnp.minimum(*values) if len(values) > 1 else values[0]


class SquashedPolicy(Policy):
    """The actor's first outputs, through tanh, are the greedy action."""

    actor: Readout
    critics: Critics
    size: int = eqx.field(static=True)

    def act(self, observation: Observation) -> Array:
        return jnp.tanh(self.actor(observation)[..., : self.size])

    def value(self, observation: Observation) -> Float[Array, "batch"]:
        return self.critics.lowest(observation, self.act(observation))


class Networks(NamedTuple):
    actor: Learner[Readout]
    critics: Learner[Critics]
    target_critics: Critics
    target_actor: Readout | None = None
    log_temperature: Learner[Array] | None = None


class CriticAgent(OffPolicyAgent):
    lr: Schedule = Schedule(start=2e-3, end=2e-4)
    batch_size: Annotated[Count, Field(le=2**20)] = 128
    tau: Fraction = 0.01
    twin_critics: bool = True
    """Train two critics and trust the lower."""
    loss: Loss = "squared"
    """The critics' loss: squared, huber or l1."""
    noise_correlation: Count = 1
    """Steps over which exploration noise drifts to a fresh value; 1 is white Gaussian noise."""

    def objection(self, task: Task) -> str | None:
        if not isinstance(task.actions, Controls):
            return "needs Box actions"
        return None if task.actions.bounded else "needs finite bounds on every action"

    def policy(self, state: State) -> SquashedPolicy:
        networks = state.networks
        return SquashedPolicy(
            networks.actor.network, networks.critics.network, state.ring.task.actions.n_features
        )

    def follow(self, networks: Networks, share: Array | float) -> Networks:
        return networks._replace(
            target_critics=blended(networks.target_critics, networks.critics.network, share),
            target_actor=networks.target_actor
            and blended(networks.target_actor, networks.actor.network, share),
        )

    def actor_and_critics(self, task: Task, actor_outputs: int, key: PRNGKeyArray) -> Networks:
        actor_key, *critic_keys = jax.random.split(key, 2 + self.twin_critics)
        actor = Readout(task, self.architecture, actor_key, actor_outputs, POLICY_GAIN)
        critics = Critics(
            tuple(Readout(task, self.architecture, k, gain=0.1, takes_action=True) for k in critic_keys)
        )
        return Networks(Learner.of(actor), Learner.of(critics), critics)

    def noise(self, clock: Clock, shape: tuple[int, ...]) -> Array:
        return correlated_noise(clock.key, clock.step // self.n_envs, self.noise_correlation, shape)

    def unless_warming_up(self, action: Array, noise: Array, clock: Clock) -> Array:
        """Before learning starts, the noise alone acts, spread evenly between the bounds."""
        return jnp.where(clock.step < self.learning_starts, jax.lax.erf(noise / 2**0.5), action)

    def fit_critics(
        self, networks: Networks, batch: Batch, final_value: Array, clock: Clock
    ) -> tuple[Networks, Float[Array, "batch"], Metrics]:
        target = batch.target(final_value)

        def loss(critics: Critics) -> tuple[Array, tuple[Array, Array]]:
            errors = [value - target for value in critics(batch.observation, batch.action)]
            total = batch.mean(sum(regression_loss(error, self.loss) for error in errors))  # type: ignore[arg-type]
            return total, (total, jnp.abs(errors[0]))

        critics, report = self.descend(networks.critics, loss, clock)
        total, error = report
        return networks._replace(critics=critics), error, {"loss": total, "value": target.mean()}
