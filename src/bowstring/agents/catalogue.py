"""The agents by name. Importing this does not import JAX."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from bowstring.core.errors import UsageError, suggestion

if TYPE_CHECKING:
    from bowstring.core.agent import Agent


class Entry(NamedTuple):
    path: str
    summary: str
    switches: Mapping[str, Any] = {}
    """The settings that make the class this algorithm."""

    def load(self) -> "type[Agent]":
        return resolve_name(f"bowstring.agents.{self.path}")


_RAINBOW = {"double": True, "dueling": True, "noisy": True, "prioritized": True, "n_step": 3}
_DDPG = {"twin_critics": False, "policy_delay": 1, "target_noise": 0.0}

AGENTS = {
    "q-learning": Entry("tabular:QLearning", "A table of the values of acting greedily"),
    "sarsa": Entry("tabular:SARSA", "A table of the values of acting as it does"),
    "dqn": Entry("dqn:DQN", "Q-learning with a network and replay"),
    "double-dqn": Entry("dqn:DQN", "DQN without the upward bias of its maximum", {"double": True}),
    "dueling-dqn": Entry(
        "dqn:DQN", "Double DQN that learns value and advantage apart", {"double": True, "dueling": True}
    ),
    "c51": Entry("dqn:DQN", "DQN that learns returns as a histogram", {"distribution": "categorical"}),
    "qr-dqn": Entry("dqn:DQN", "DQN that learns fixed quantiles of returns", {"distribution": "quantile"}),
    "iqn": Entry("dqn:DQN", "DQN that learns the whole quantile function", {"distribution": "implicit"}),
    "rainbow": Entry(
        "dqn:DQN", "DQN with six improvements at once", {"distribution": "categorical", **_RAINBOW}
    ),
    "reinforce": Entry("policy_gradient:REINFORCE", "The policy gradient from whole episodes"),
    "actor-critic": Entry(
        "policy_gradient:A2C",
        "The policy gradient from one-step errors",
        {"gae_lambda": 0.0, "rollout_steps": 1, "n_envs": 16},
    ),
    "a2c": Entry("policy_gradient:A2C", "The policy gradient from short rollouts"),
    "ppo": Entry("ppo:PPO", "The policy gradient with clipped, repeated updates"),
    "trpo": Entry("trpo:TRPO", "The natural policy gradient within a trust region"),
    "ddpg": Entry("td3:TD3", "A deterministic actor that climbs its critic", _DDPG),
    "td3": Entry("td3:TD3", "DDPG steadied by twin critics and delays"),
    "sac": Entry("sac:SAC", "An actor that seeks return and entropy"),
}


def agent_name(typed: str) -> str:
    """The catalogue's spelling of a name."""
    name = typed.strip().lower().replace("_", "-")
    if name not in AGENTS:
        raise UsageError(
            f"There is no agent '{typed}'.{suggestion(name, AGENTS)}\nAgents: {', '.join(AGENTS)}."
        )
    return name


def name_of(agent: "Agent") -> str | None:
    """The name whose switches the object's match most fully, or None for a class of the user's own."""
    fitting = [
        name
        for name, entry in AGENTS.items()
        if f"bowstring.agents.{entry.path}" == f"{type(agent).__module__}:{type(agent).__name__}"
        and all(getattr(agent, switch) == value for switch, value in entry.switches.items())
    ]
    return max(fitting, key=lambda name: len(AGENTS[name].switches), default=None)
