"""Exact values of a policy, in the environments whose model is known."""

import math
from typing import Any

from bowstring.core.task import Codec
from bowstring.envs import tables
from bowstring.envs.maintenance import MaintenanceEnv
from bowstring.fleet.exact import appraise
from bowstring.training.evaluation import DEFAULT_MAX_STEPS
from bowstring.training.sources import Source
from bowstring.training.trained_policy import TrainedPolicy


def has_exact_value(codec: Codec, source: Source) -> bool:
    env = source.compiled
    if codec.frame_stack > 1:
        return False
    if isinstance(env, MaintenanceEnv):
        return env.shared
    return isinstance(env, tables.TableEnv) and not codec.interface.masked


def exact_value(policy: TrainedPolicy, source: Source) -> dict[str, Any] | None:
    """The policy's expected return beside the optimum's, for a fleet or a transition table; else None.

    A table with no time limit has the cap that `evaluate` has. `capped` says whether the value depends on it.
    """
    env = source.compiled
    if env is None or not has_exact_value(policy.codec, source):
        return None
    if isinstance(env, MaintenanceEnv):
        return appraise(env, policy.act)
    limit = env.time_limit or DEFAULT_MAX_STEPS
    with source.opened() as (original,):
        value = tables.exact_return(original, policy.act, limit)
        sooner = value if env.time_limit else tables.exact_return(original, policy.act, limit // 2)
        return {
            "value": value,
            "capped": not math.isclose(value, sooner, rel_tol=1e-6),
            "optimum": {"value": tables.optimal_return(original, limit)},
        }
