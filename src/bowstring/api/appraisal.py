"""Exact values of a policy, in the environments whose model is known."""

from typing import Any

from bowstring.envs import tables
from bowstring.envs.maintenance import MaintenanceEnv
from bowstring.fleet.exact import appraise
from bowstring.training.sources import Source
from bowstring.training.trained_policy import TrainedPolicy


def exact_value(policy: TrainedPolicy, source: Source) -> dict[str, Any] | None:
    """The policy's expected return beside the optimum's, for a fleet or a transition table; else None."""
    env = source.compiled
    if policy.codec.frame_stack > 1:
        return None
    if isinstance(env, MaintenanceEnv) and env.shared:
        return appraise(env, policy.act)
    if not isinstance(env, tables.TableEnv) or policy.codec.interface.masked:
        return None
    with source.opened() as (original,):
        return {
            "value": tables.exact_return(original, policy.act, env.time_limit),
            "optimum": {"value": tables.optimal_return(original, env.time_limit)},
        }
