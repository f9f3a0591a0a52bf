"""The protocol of the part of an agent that gets evaluated, saved and exported."""

from abc import abstractmethod

import equinox as eqx
from jaxtyping import Array, Float

from bowstring.core.errors import UsageError
from bowstring.core.observations import Observation


class Policy(eqx.Module):
    """Weights, and what to do with them for a batch of normalised observations."""

    @abstractmethod
    def act(self, observation: Observation) -> Array:
        """The greedy action."""

    def value(self, observation: Observation) -> Float[Array, "batch"]:
        """The expected return, in the units of the rewards that the agent was shown."""
        raise UsageError("This agent learns no values.")

    def distribution(self, observation: Observation) -> tuple[Array, Array]:
        """The atoms and probabilities of each action's return, both `[batch, branches, actions, atoms]`."""
        raise UsageError("This agent learns no return distribution. c51, qr-dqn, iqn and rainbow do.")
