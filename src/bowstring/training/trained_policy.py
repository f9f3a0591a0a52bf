"""A policy as users hold it: it takes and gives members of the environment's own spaces."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Float

from bowstring.core.agent import Agent
from bowstring.core.errors import UsageError
from bowstring.core.moments import Normaliser
from bowstring.core.policy import Policy
from bowstring.core.task import Codec
from bowstring.core.transition import take
from bowstring.maths.risk import ReturnDistribution
from bowstring.training.packing import Packing
from bowstring.training.runtime import running_on, tuned_jit
from bowstring.training.tensors import Tensors, from_tensors


class Weights(NamedTuple):
    """All that is saved of a policy. Its methods take the arrays of `Frames`."""

    policy: Policy
    normaliser: Normaliser
    reward_unit: Float[Array, ""]

    def act(self, codec: Codec, frames: list[Array]) -> Array:
        return self.policy.act(self.normaliser(codec.observation.join(frames)))

    def value(self, codec: Codec, frames: list[Array]) -> Array:
        return self.reward_unit * self.policy.value(self.normaliser(codec.observation.join(frames)))

    def distribution(self, codec: Codec, frames: list[Array]) -> tuple[Array, Array]:
        atoms, probabilities = self.policy.distribution(self.normaliser(codec.observation.join(frames)))
        return self.reward_unit * atoms, probabilities


class TrainedPolicy:
    """Acts greedily, without its environment. A policy over entities takes any number of them.

    With `frame_stack`, `act` remembers the observations that it is given: call `reset` between episodes.
    """

    def __init__(self, codec: Codec, weights: Weights) -> None:
        self.codec, self.weights = codec, weights
        self._earlier: list[np.ndarray] | None = None
        self._programs: dict[Any, Callable[..., Any]] = {}

    @classmethod
    def from_tensors(cls, codec: Codec, agent: Agent, tensors: Tensors) -> Self:
        def blank() -> Weights:
            task = codec.task(agent.n_envs)
            normaliser = Normaliser.start(
                task.observations, take(task.observations.blank(), None), agent.normalize
            )
            return Weights(agent.policy(agent.init(task, jax.random.key(0))), normaliser, jnp.ones(()))

        with running_on("cpu"):
            return cls(codec, from_tensors("policy", jax.eval_shape(blank), tensors))

    @property
    def observation_space(self) -> spaces.Space:
        return self.codec.observation_space

    @property
    def action_space(self) -> spaces.Space:
        return self.codec.action.space

    def reset(self) -> None:
        """Forget earlier frames."""
        self._earlier = None

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The best action. `mask` is 1 for each allowed action, laid out as in training."""
        frames = self._frames(observation, mask, is_new=True)
        action = self.act_on_frames(frames)[0]
        self._earlier = frames
        return action

    def act_on_frames(self, frames: list[np.ndarray]) -> list[Any]:
        """The best action for each environment of a batch."""
        return self.codec.action.members(np.asarray(self._run(Weights.act, frames)), len(frames[0]))

    def value(self, observation: Any, mask: Any = None) -> float:
        """The expected discounted return in the environment's units. It includes an exploration bonus."""
        return float(np.asarray(self._run(Weights.value, self._frames(observation, mask))).sum())

    def distribution(self, observation: Any, mask: Any = None) -> ReturnDistribution:
        """Each action's return: `[actions, atoms]` for Discrete, else `[branches, actions, atoms]`."""
        arrays = (
            np.asarray(each, float)
            for each in self._run(Weights.distribution, self._frames(observation, mask))
        )
        branches = () if isinstance(self.action_space, spaces.Discrete) else (-1,)
        return ReturnDistribution(*(each.reshape(*branches, *each.shape[-2:]) for each in arrays))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.codec, self.weights)

    def _frames(self, observation: Any, mask: Any, is_new: bool = False) -> list[np.ndarray]:
        if mask is not None and not self.codec.observation.mask_size:
            raise UsageError("This policy was trained without masks. Train with action_mask=True.")
        newest = [array[None, None] for array in self.codec.checked(observation, mask)]
        if self.codec.frame_stack == 1:
            return newest
        if self._earlier is None:
            return [array.repeat(self.codec.frame_stack, axis=1) for array in newest]
        if not is_new and all(
            (old[:, -1:] == new).all() for old, new in zip(self._earlier, newest, strict=True)
        ):
            return self._earlier  # a question about the observation that was just acted on
        return [
            np.concatenate([old[:, 1:], new], axis=1) for old, new in zip(self._earlier, newest, strict=True)
        ]

    @cached_property
    def _packed(self) -> tuple[Packing, tuple[Array, ...]]:
        packing = Packing(self.weights)
        return packing, jax.device_put(packing.pack(self.weights, np), jax.devices("cpu")[0])

    def _run(self, method: Callable[..., Any], frames: list[np.ndarray]) -> Any:
        packing, packed = self._packed
        signature = (method, frames[0].shape)
        if signature not in self._programs:
            with running_on("cpu"):
                self._programs[signature] = (
                    tuned_jit(_apply, static_argnums=(0, 1, 2))
                    .lower(method, self.codec, packing, packed, frames)
                    .compile()
                )
        return self._programs[signature](packed, frames)


def _apply(
    method: Callable[..., Any], codec: Codec, packing: Packing, packed: Any, frames: list[Array]
) -> Any:
    return method(packing.unpack(packed), codec, frames)
