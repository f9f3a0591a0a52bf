"""Comparing agents, and tuning one.

Whatever needs JAX is imported only once the workers have been started, so that their imports overlap.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bowstring.core.errors import UsageError
from bowstring.core.files import read_yaml
from bowstring.core.validation import validated
from bowstring.studies.execution import Execution
from bowstring.studies.workers import local_workers

if TYPE_CHECKING:
    from bowstring.studies.study import Study
    from bowstring.studies.tuning import Tuning
    from bowstring.training.recipe import AgentLike
    from bowstring.training.sources import EnvLike

    Agents = AgentLike | Sequence[AgentLike] | Mapping[str, AgentLike | Mapping[str, Any]]
    Envs = EnvLike | Sequence[EnvLike] | Mapping[str, EnvLike | Mapping[str, Any]]

STUDY_SUFFIXES = (".yaml", ".yml")


def compare(
    agents: Agents | Path | None = None,
    envs: Envs | None = None,
    *,
    config: str | Path | None = None,
    seeds: int | Iterable[int] | None = None,
    variants: Mapping[str, Mapping[str, Any]] | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    out: str | Path | None = None,
    cluster: str | None = None,
    processes: int | None = None,
    vectorize: bool | None = None,
    progress: bool = True,
    **settings: Any,
) -> Study:
    """Train agents x variants x grid x environments x seeds on all cores, and say which is better.

    Args:
        agents: Names or agent objects, or a mapping from labels to those or to settings with an `agent`.
            A study file can be given here too.
        envs: Ids, functions or environments, or a mapping from labels to those or to their own settings.
        config: A study file. The other arguments override it.
        seeds: How many, 5 by default, or which.
        variants: Named groups of settings, each tried with every agent.
        grid: Values for some settings, tried in every combination.
        out: The study's folder. Called again, it runs only what is missing. Without it nothing is kept.
        cluster: The address of a Ray cluster to run on.
        processes: How many runs go at once; by default one for each core. 0 runs them in this process.
        vectorize: Train a configuration's seeds as one program. By default only on a GPU.
        progress: Show progress on standard error.
        settings: `steps`, `score_episodes`, and any setting of `train`, for all runs.
    """
    if config is None and isinstance(agents, str | Path) and str(agents).lower().endswith(STUDY_SUFFIXES):
        agents, config = None, agents
    structure = {"agents": agents, "envs": envs, "seeds": seeds, "variants": variants, "grid": grid}
    arguments = settings | {name: part for name, part in structure.items() if part is not None}
    where = {
        "out": out,
        "cluster": cluster,
        "processes": processes,
        "vectorize": vectorize,
        "progress": progress,
    }
    execution = validated(Execution, where, "compare")
    with local_workers(execution) as workers:
        from bowstring.studies.comparison import run_study
        from bowstring.studies.design import read_design

        study = run_study(read_design(config, arguments), execution, workers)
    _warn_about(study)
    return study


def tune(
    agent: AgentLike | None = None,
    env: EnvLike | None = None,
    *,
    trials: int = 30,
    finalists: int = 3,
    seeds: int = 5,
    space: Mapping[str, Any] | str | Path | None = None,
    prune: bool = True,
    seed: int = 0,
    score_episodes: int = 100,
    config: str | Path | None = None,
    out: str | Path | None = None,
    cluster: str | None = None,
    processes: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> Tuning:
    """Search for the best settings of `agent` on `env`, and test the winner against the defaults.

    Args:
        agent: A name or an agent object.
        env: A Gymnasium id, an environment, a function that makes one, or a compiled `Env`.
        trials: How many settings to try in all. A larger number carries a search in `out` further.
        finalists: How many of the best trials are run on three more seeds, which decide the winner.
        seeds: How many fresh seeds the winner and the defaults are then trained on.
        space: What to search in place of the agent's own space, or a YAML file of it. Each setting has a list
            of choices or a range such as `{"low": 1e-4, "high": 1e-2, "log": True}`.
        prune: Stop trials that fall behind.
        seed: The search's own seed.
        score_episodes: Episodes that score each run, where its exact score is not known.
        config: A YAML file of settings, as `train` takes.
        out: The search's folder, which gets `best.yaml`. Without it nothing is kept.
        cluster: The address of a Ray cluster to run on.
        processes: How many trials go at once; by default one for each core. 0 runs them in this process.
        progress: Show progress on standard error.
        settings: `steps` for each trial, and any setting of `train` that is to stay fixed.
    """
    if config is None and (agent is None or env is None):
        raise UsageError("Name an agent and an environment, as in: bowstring tune dqn CartPole-v1")
    effort = {
        "trials": trials,
        "finalists": finalists,
        "seeds": seeds,
        "seed": seed,
        "score_episodes": score_episodes,
        "prune": prune,
    }
    where = {"out": out, "cluster": cluster, "processes": processes, "progress": progress}
    if not isinstance(space, Mapping | str | Path | None):
        raise UsageError("space takes a YAML file, or a mapping from settings to choices or ranges.")
    execution = validated(Execution, where, "tune")
    with local_workers(execution) as workers:
        from bowstring.api.runs import with_config
        from bowstring.studies.design import Cell
        from bowstring.studies.labels import label_of
        from bowstring.studies.trials import Effort
        from bowstring.studies.tuning import run_tuning

        agent, env, settings = with_config(agent, env, config, settings)
        cell = Cell(label_of(env), label_of(agent), agent, env, settings)
        space = read_yaml(space) if isinstance(space, str | Path) else space
        tuning = run_tuning(cell, space, validated(Effort, effort, "tune"), execution, workers)
    _warn_about(tuning.rescored)
    return tuning


def _warn_about(study: Study) -> None:
    from bowstring.api.runs import RunNote

    failed, runs = study.failures["error"].tolist(), len(study.results)
    notes = [f"{len(failed):,} of {runs:,} runs failed. The first: {failed[0]}"] if failed else []
    for note in notes + study.notes:
        warnings.warn(note, RunNote, stacklevel=3)
