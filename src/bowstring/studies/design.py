"""From a study file and arguments to the list of what is to be compared."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from bowstring.agents.catalogue import AGENTS
from bowstring.core.agent import Agent
from bowstring.core.errors import UsageError, suggestion
from bowstring.core.validation import Count, Settings, overlaid, validated
from bowstring.studies.folder import MAX_RUNS, refuse_too_many
from bowstring.studies.labels import as_typed, checked_label, label_of
from bowstring.training.options import Seed
from bowstring.training.recipe import AgentLike, normalised, read_settings
from bowstring.training.sources import EnvLike

MAX_CONFIGURATIONS = 1_000
STRUCTURE = ("agents", "envs", "variants", "grid", "seeds", "score_episodes")
ALIASES = {"agent": "agents", "env": "envs", "environment": "envs", "environments": "envs"}
# Where a study writes and what it connects to are never a file's to decide.
ARGUMENTS_ONLY = ("out", "cluster", "processes", "vectorize")

Layer = dict[str, Any]
"""Settings by name."""
Entries = dict[str, tuple[Any, Layer]]
"""By label, an agent or an environment and the settings that go with it."""


class Cell(NamedTuple):
    """One variant on one environment, not yet checked."""

    env_label: str
    variant: str
    agent: AgentLike
    env: EnvLike
    settings: Layer


class Design(NamedTuple):
    cells: list[Cell]
    seeds: list[int]
    score_episodes: int


class _Sampling(Settings):
    seeds: Annotated[Count, Field(le=MAX_RUNS)] = 5
    seed_list: Annotated[list[Seed], Field(min_length=1)] | None = None
    score_episodes: Count = 100


def read_design(file: str | Path | None, arguments: Mapping[str, Any]) -> Design:
    """Arguments override the file. A variant's own settings override both, so that its label stays true."""
    source = str(file or "compare")
    filed, given = _canonical(read_settings(file) if file else {}), _canonical(arguments)
    for name in filed:
        if name in ARGUMENTS_ONLY:
            raise UsageError(f"{file} cannot set {name}. Give it as --{name}.")
    filed_parts, given_parts = (
        {name: value for name in STRUCTURE if (value := each.pop(name, None)) is not None}
        for each in (filed, given)
    )
    parts = filed_parts | given_parts
    grid = _axes(filed_parts.get("grid")) | _axes(given_parts.get("grid"))
    seeds, score_episodes = _sampling(parts, source)
    variations = _variations(parts.get("variants"), grid)
    cells = []
    for env_label, env, local, agents in _pairings(filed_parts, given_parts):
        # What a call says of one environment is more particular than what it says of all.
        is_given = bool(_entries(given_parts.get("envs"), "env").get(env_label, (None, {}))[1])
        shared = merged(filed, given, local) if is_given else merged(filed, local, given)
        for (label, (agent, own)), (words, varied) in itertools.product(agents.items(), variations):
            fixed = own_settings(agent)
            settings = merged({name: shared[name] for name in shared if name not in fixed}, own, varied)
            cells.append(Cell(env_label, " ".join([label, *words]), agent, env, settings))
            _refuse_too_wide(len(cells))
    if not cells:
        raise UsageError(
            "Name agents and environments, as in: bowstring compare --agents dqn ppo --envs CartPole-v1"
        )
    refuse_too_many(len(cells) * len(seeds))
    _refuse_overridden(given, cells)
    return Design(cells, seeds, score_episodes)


def merged(*layers: Layer) -> Layer:
    """Later layers win, entry by entry in nested settings, which can also be named as in `bonus.beta`.

    A budget in steps displaces one in episodes, and the other way round.
    """
    settings: Layer = {}
    for layer in layers:
        if layer.get("steps") is not None or layer.get("episodes") is not None:
            settings = {name: value for name, value in settings.items() if name not in ("steps", "episodes")}
        for name in sorted(layer, key=lambda name: "." in name):
            outer, _, inner = name.partition(".")
            settings = overlaid(settings, {outer: {inner: layer[name]} if inner else layer[name]})
    return settings


def own_settings(agent: AgentLike) -> set[str]:
    """The names of the settings that an agent object was given."""
    return agent.model_fields_set if isinstance(agent, Agent) else set()


def _pairings(filed: Layer, given: Layer) -> Iterator[tuple[str, EnvLike, Layer, Entries]]:
    """Each environment with its label, its own settings and the agents that go with it."""
    filed_agents, given_agents = (
        _entries(filed.get("agents"), "agent"),
        _entries(given.get("agents"), "agent"),
    )
    given_envs = _entries(given.get("envs"), "env")
    agents, unused = _chosen(given_agents, filed_agents), set(given_agents)
    for label, (env, layer) in _chosen(given_envs, _entries(filed.get("envs"), "env")).items():
        if isinstance(env, str) and ":" in env and env not in [each for each, _ in given_envs.values()]:
            raise UsageError(
                f"The study file names '{env}', which would import a module. To allow that, put it in --envs."
            )
        local, here = dict(layer), agents
        if own := _entries(local.pop("agents", None), "agent"):
            here = _chosen(own, filed_agents | agents)
            here = {name: here[name] for name in here if name in given_agents or not given_agents}
        elif not here:
            raise UsageError(f"No agent goes with {label}. Name some under agents, or with --agents.")
        unused -= here.keys()
        yield label, env, local, here
    if unused and (given_envs or filed.get("envs")):
        raise UsageError(f"No environment of this study lists {', '.join(sorted(unused))} among its agents.")


def _chosen(wanted: Entries, defined: Entries) -> Entries:
    """The `wanted` entries if there are any, with what `defined` says of those that it also has."""
    chosen = {}
    for label, (subject, layer) in (wanted or defined).items():
        known, known_layer = defined.get(label, (subject, {}))
        chosen[label] = (
            known if isinstance(subject, str) and subject == label else subject,
            merged(known_layer, layer),
        )
    return chosen


def _entries(value: Any, kind: str) -> Entries:
    """Read one, a list, or a mapping from labels. `kind` is the key that names the subject among settings."""
    entries: Entries = {}
    for label, subject in _labelled(value, kind):
        layer = normalised(subject) if isinstance(subject, Mapping) else {}
        subject = layer.pop(kind, None) if isinstance(subject, Mapping) else subject
        if label is None:
            label = label_of(subject)
            if label in entries and not isinstance(subject, str):
                label = f"{label}-{len(entries) + 1}"
        if subject is None and kind == "agent" and label.lower() in AGENTS:
            label = label.lower()
        if label in entries:
            raise UsageError(f"The {kind} '{label}' is listed twice. Give each its own label.")
        entries[label] = label if subject is None else subject, layer
    return entries


def _labelled(value: Any, kind: str) -> Iterator[tuple[str | None, Any]]:
    if isinstance(value, Mapping):
        yield from ((checked_label(label), subject) for label, subject in value.items())
    elif isinstance(value, list | tuple):
        for item in value:
            is_spelled_out = isinstance(item, Mapping) and item.get(kind) is not None
            yield from [(label_of(item[kind]), item)] if is_spelled_out else _labelled(item, kind)
    elif isinstance(value, str):
        yield from ((checked_label(name), None) for name in value.split(",") if name.strip())
    elif isinstance(value, int | float):
        raise UsageError(f"{kind}s takes names, and {value} is not one.")
    elif value is not None:
        yield None, value


def _axes(grid: Any) -> dict[str, list[Any]]:
    axes = normalised(_mapping(grid, "grid", "lr: [1e-3, 3e-4]"))
    for name, values in axes.items():
        is_several = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
        axes[name] = _first(values, MAX_CONFIGURATIONS + 1) if is_several else []
        if not axes[name]:
            raise UsageError(f"The grid needs a list for {name}: `{name}: [A, B]`, or --grid.{name} A B.")
    return axes


def _variations(variants: Any, grid: dict[str, list[Any]]) -> list[tuple[list[str], Layer]]:
    """Every variant at every point of the grid: the words that it adds to a label, and its settings."""
    named = [
        ([checked_label(label)], normalised(_mapping(layer, f"The variant '{label}'", "bonus: count")))
        for label, layer in _mapping(variants, "variants", "counts: {bonus: count}").items()
    ]
    axes = [named or [([], {})]]
    for name, values in grid.items():
        for words, layer in named:
            if name in layer:
                raise UsageError(f"{name} is set both by the grid and by the variant '{words[0]}'.")
        axes.append([([checked_label(f"{name}={as_typed(value)}")], {name: value}) for value in values])
    _refuse_too_wide(math.prod(map(len, axes)))
    return [
        ([word for words, _ in point for word in words], merged(*(layer for _, layer in point)))
        for point in itertools.product(*axes)
    ]


def _sampling(parts: Layer, source: str) -> tuple[list[int], int]:
    asked: Layer = {name: parts[name] for name in ("seeds", "score_episodes") if name in parts}
    if isinstance(asked.get("seeds"), Iterable) and not isinstance(asked["seeds"], str):
        asked["seed_list"] = _first(asked.pop("seeds"), MAX_RUNS + 1)
    sampling = validated(_Sampling, asked, source)
    return sorted(set(sampling.seed_list or range(sampling.seeds))), sampling.score_episodes


def _canonical(settings: Mapping[str, Any]) -> Layer:
    canonical = {ALIASES.get(name, name): value for name, value in normalised(settings).items()}
    if len(canonical) < len(settings):
        raise UsageError(f"Two of these names mean the same: {', '.join(map(str, settings))}.")
    for name in canonical.keys() - {*STRUCTURE}:
        if name.removeprefix("n_").removeprefix("num_") in ("seeds", "variant", "grids", "agents"):
            raise UsageError(f"A study has no '{name}'.{suggestion(name, STRUCTURE)}")
    return canonical


def _first(values: Iterable[Any], most: int) -> list[Any]:
    """As Python's own numbers, even from a NumPy array."""
    return [each.item() if isinstance(each, np.generic) else each for each in itertools.islice(values, most)]


def _mapping(value: Any, name: str, example: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping | None):
        raise UsageError(f"{name} should hold lines such as `{example}`.")
    return value or {}


def _refuse_overridden(given: Layer, cells: list[Cell]) -> None:
    for name, value in given.items():
        if value is not None and all(merged(cell.settings, {name: value}) != cell.settings for cell in cells):
            raise UsageError(
                f"Setting {name} for all runs would change none, as each has its own from its agent, its "
                "variant or the grid. Change it there."
            )


def _refuse_too_wide(configurations: int) -> None:
    if configurations > MAX_CONFIGURATIONS:
        raise UsageError(
            f"Agents x variants x grid x environments come to over {MAX_CONFIGURATIONS:,}, which is the "
            "limit. Split the study, or search with bowstring tune."
        )
