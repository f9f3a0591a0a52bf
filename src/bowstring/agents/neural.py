"""What all agents with networks share."""

from collections.abc import Callable
from typing import Annotated, Any

import equinox as eqx
from jaxtyping import Array
from pydantic import BeforeValidator, Field, PlainSerializer

from bowstring.core.agent import Agent
from bowstring.core.schedules import Clock, Schedule, constant
from bowstring.core.traced import NonNegative, OptionalPositive
from bowstring.core.validation import CUSTOM, Count
from bowstring.networks.encoders import Architecture
from bowstring.networks.layers import Activation, Precision, Style
from bowstring.networks.learner import Learner, Network, Report


def _widths(value: Any) -> Any:
    """Take `64` and `"64,64"` as well as a list."""
    if isinstance(value, str):
        return value.strip("[]()").replace(",", " ").split()
    return [value] if isinstance(value, int) else value


def _factory(value: Any) -> Any:
    """A ready module stands for a factory that always gives it."""
    return (lambda shape, key: value) if isinstance(value, eqx.Module) else value


Widths = Annotated[
    tuple[Annotated[Count, Field(le=65_536)], ...], Field(max_length=64), BeforeValidator(_widths)
]
EncoderSetting = Annotated[
    Callable[..., Any] | None,
    BeforeValidator(_factory),
    PlainSerializer(lambda _: CUSTOM, when_used="unless-none"),
]


class NeuralAgent(Agent):
    lr: Schedule = constant(1e-3)
    """Adam's learning rate: a number, or a schedule such as 1e-3:0."""
    hidden: Widths = (64, 64)
    """The widths of the hidden layers."""
    activation: Activation = "relu"
    """relu, tanh or silu."""
    layer_norm: bool = False
    """Standardise each hidden layer before its activation."""
    encoder: EncoderSetting = None
    """Your own network: an Equinox module for one example, or a function (shape, key) that makes one."""
    max_grad_norm: OptionalPositive = None
    """A gradient longer than this is shortened to it."""
    weight_decay: NonNegative = 0.0
    """Each update shrinks the weights by this times lr. It curbs overfitting to few samples."""
    precision: Precision = "float32"
    """bfloat16 multiplies matrices in half precision; weights and losses stay float32."""

    @property
    def architecture(self) -> Architecture:
        return Architecture(
            self.hidden, Style(self.activation, self.layer_norm, self.precision), self.encoder
        )

    def descend(
        self, learner: Learner[Network], loss: Callable[[Network], tuple[Array, Report]], clock: Clock
    ) -> tuple[Learner[Network], Report]:
        """One step down `loss`, which also returns whatever its caller wants to know."""
        return learner.descend(loss, self.lr(clock), self.max_grad_norm, self.weight_decay)
