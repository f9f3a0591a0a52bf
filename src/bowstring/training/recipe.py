"""From what a user asked for to a run that is ready to start: settings merged, checked and filled in."""

import inspect
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from bowstring.agents.catalogue import AGENTS, agent_name, name_of
from bowstring.core.agent import Agent
from bowstring.core.errors import UsageError, suggestion
from bowstring.core.files import read_yaml
from bowstring.core.memory import gigabytes, memory_allowance
from bowstring.core.task import Codec, Interface, Task
from bowstring.core.validation import CUSTOM, validated
from bowstring.envs.registry import COMPILED_IDS
from bowstring.training.interfaces import compiled_interface, gymnasium_interface
from bowstring.training.options import DEFAULT_STEPS, RunOptions
from bowstring.training.presets import preset_for
from bowstring.training.sources import EnvLike, Source
from bowstring.training.spec import RunSpec, library_versions

AgentLike = str | Agent | type[Agent]
MAX_BLOCK_STEPS = 2**24


class Recipe(NamedTuple):
    spec: RunSpec
    agent: Agent
    source: Source


def read_settings(path: str | Path) -> dict[str, Any]:
    return normalised(read_yaml(path))


def normalised(settings: Mapping[Any, Any]) -> dict[str, Any]:
    """Names as Python spells them, however they were typed, and the word "none" as None."""
    return {
        str(name).strip().lower().replace("-", "_"): None if str(value).lower() == "none" else value
        for name, value in settings.items()
    }


def new_recipe(agent: AgentLike, env: EnvLike, settings: Mapping[str, Any], preset: bool = True) -> Recipe:
    """In rising order: defaults, the preset, what an agent object was given, and `settings`."""
    kind, name, switches, given = _identify(agent)
    chosen = given | dict(settings)
    tuned = preset_for(name, env if isinstance(env, str) else None) if preset and name else {}
    if chosen.get("episodes") is not None:
        tuned.pop("steps", None)
    merged = switches | tuned | chosen
    label = name or kind.__name__
    _refuse_unknown(merged, kind, label)
    options = validated(
        RunOptions, {key: merged.pop(key) for key in RunOptions.model_fields if key in merged}, label
    )
    source = Source(env, options.env_kwargs)
    built = validated(kind, merged, label)
    if source.is_instance and "n_envs" not in chosen:
        built = _on_one_environment(built, chosen)

    backend, interface, threshold = _inspect(source, options)
    task = Codec(interface, built.frame_stack).task(built.n_envs)
    _refuse_unsuitable(built, label, task, source.name)
    built = built.fitted(task)
    spec = RunSpec(
        agent=label,
        env=source.name,
        custom_agent=name is None,
        custom_env=source.id is None,
        settings=_plain_settings(built),
        options=_completed(options, backend, threshold),
        interface=interface,
        versions=library_versions(),
    )
    return Recipe(spec, built, source)


def saved_recipe(spec: RunSpec, env: EnvLike | None, agent: Agent | type[Agent] | None) -> Recipe:
    if isinstance(env, str) and not spec.custom_env and _bare(env) != _bare(spec.env):
        raise UsageError(f"This run trains on {spec.env}, so it cannot go on with {env}.")
    source = source_of(spec, env)
    _, interface, _ = _inspect(source, spec.options)
    if interface != spec.interface:
        raise UsageError(
            f"{source.name} has other spaces or limits than the {spec.env} that this run trained on."
        )
    return Recipe(spec, spec.build_agent(agent), source)


def source_of(spec: RunSpec, env: EnvLike | None = None) -> Source:
    """The run's environment. Nothing is imported unless the user names it, in `env`."""
    kwargs = spec.options.env_kwargs
    is_own_id = isinstance(env, str) and _bare(env) == _bare(spec.env)
    if CUSTOM in kwargs.values():
        if env is None or is_own_id:
            raise UsageError(
                f"Some of this run's env_kwargs could not be saved. Pass a function that makes {spec.env} "
                "with them: env=... in Python, or --env module:function."
            )
        return Source(env)
    if env is not None:
        return Source(env, kwargs if is_own_id or (spec.custom_env and _takes(env, kwargs)) else {})
    if spec.custom_env or ":" in spec.env:
        raise UsageError(
            f"This run has its own environment, {spec.env}, and loading imports nothing. "
            "Pass it: env=... in Python, or --env module:Name-v0."
        )
    return Source(spec.env, kwargs)


def _bare(env_id: str) -> str:
    return env_id.rpartition(":")[2]


def _takes(env: EnvLike, kwargs: Mapping[str, Any]) -> bool:
    """A function of no arguments, or an instance, has its arguments already."""
    return bool(kwargs) and (
        isinstance(env, str) or (callable(env) and bool(inspect.signature(env).parameters))
    )


def _identify(agent: AgentLike) -> tuple[type[Agent], str | None, dict[str, Any], dict[str, Any]]:
    """The class, its name in the catalogue if it has one, that name's switches, and an object's settings."""
    if isinstance(agent, str):
        name = agent_name(agent)
        return AGENTS[name].load(), name, dict(AGENTS[name].switches), {}
    if isinstance(agent, type) and issubclass(agent, Agent):
        agent = agent()
    if not isinstance(agent, Agent):
        raise UsageError(
            f"{agent!r:.60} is not an agent. Give a bowstring.Agent or one of: {', '.join(AGENTS)}."
        )
    return type(agent), name_of(agent), {}, {field: getattr(agent, field) for field in agent.model_fields_set}


def _refuse_unknown(settings: Mapping[str, Any], kind: type[Agent], label: str) -> None:
    known = [*kind.model_fields, *RunOptions.model_fields]
    for setting in (each for each in settings if each not in known):
        takers = [name for name, entry in AGENTS.items() if setting in entry.load().model_fields]
        hint = f" It applies to {', '.join(takers)}." if takers else suggestion(setting, known)
        raise UsageError(f"{label} has no setting '{setting}'.{hint}")


def _on_one_environment(agent: Agent, chosen: Mapping[str, Any]) -> Agent:
    """An instance is not copied unasked. Longer rollouts keep each update as large as it would have been."""
    changes = {"n_envs": 1}
    if hasattr(agent, "rollout_steps") and "rollout_steps" not in chosen:
        changes["rollout_steps"] = agent.rollout_steps * agent.n_envs
    return agent.model_copy(update=changes)


def _inspect(source: Source, options: RunOptions) -> tuple[str, Interface, float | None]:
    """The backend to use, the environment's interface, and its reward threshold."""
    if options.backend != "gymnasium" and source.compiled is not None:
        registered = gym.registry.get(source.id or "")
        interface = compiled_interface(source.compiled, options.action_mask)
        return "compiled", interface, registered.reward_threshold if registered else None
    with source.opened() as (env,):
        if options.backend == "compiled":
            raise UsageError(
                f"{source.name}{' with these arguments' if source.kwargs else ''} has no compiled form. "
                f"Leave backend on auto, or take one of: {', '.join(COMPILED_IDS)}."
            )
        return (
            "gymnasium",
            gymnasium_interface(env, options.action_mask),
            env.spec.reward_threshold if env.spec else None,
        )


def _refuse_unsuitable(agent: Agent, label: str, task: Task, env_name: str) -> None:
    if objection := agent.objection(task):
        able = [name for name, entry in AGENTS.items() if not entry.load()(**entry.switches).objection(task)]
        raise UsageError(f"{label} cannot train on {env_name}: it {objection}. These can: {', '.join(able)}.")
    steps = agent.block_length * task.lanes
    size = 4 * steps * task.observations.bytes
    if steps > MAX_BLOCK_STEPS or size > memory_allowance():
        raise UsageError(
            f"{steps:,} steps between updates would need {gigabytes(size)}. The limits are "
            f"{MAX_BLOCK_STEPS:,} steps and {gigabytes(memory_allowance())}. "
            "Lower n_envs, rollout_steps or train_every."
        )


def _completed(options: RunOptions, backend: str, threshold: float | None) -> RunOptions:
    steps = options.steps or (None if options.episodes else DEFAULT_STEPS)
    threshold = threshold if options.threshold is None else options.threshold
    if options.until_solved and threshold is None:
        raise UsageError("until_solved needs a threshold, and this environment has none. Set threshold.")
    env_kwargs = {name: _storable(value) for name, value in options.env_kwargs.items()}
    return options.model_copy(
        update={"steps": steps, "threshold": threshold, "backend": backend, "env_kwargs": env_kwargs}
    )


def _storable(value: Any) -> Any:
    """The value as JSON will give it back, or a placeholder if that would not be the same."""
    if isinstance(value, list | tuple):
        items = [_storable(item) for item in value]
        return CUSTOM if CUSTOM in items else items
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        entries = {key: _storable(item) for key, item in value.items()}
        return CUSTOM if CUSTOM in entries.values() else entries
    value = value.item() if isinstance(value, np.generic) else value
    return value if type(value) in (str, int, float, bool, type(None)) else CUSTOM


def _plain_settings(agent: Agent) -> dict[str, Any]:
    return json.loads(json.dumps(agent.model_dump(), default=lambda _: CUSTOM))
