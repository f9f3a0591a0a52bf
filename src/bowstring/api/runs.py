"""Training, resuming, loading and evaluating one run."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bowstring.core.agent import Agent
from bowstring.core.errors import UsageError
from bowstring.core.validation import Count, Settings, overlaid, validated
from bowstring.training import evaluation
from bowstring.training.evaluation import Evaluation
from bowstring.training.folder import CHECKPOINT, POLICY
from bowstring.training.launch import launch, load_run, resume_run
from bowstring.training.options import RunOptions, Seed
from bowstring.training.recipe import AgentLike, new_recipe, read_settings, source_of
from bowstring.training.run import Run
from bowstring.training.session import Callback
from bowstring.training.sources import EnvLike, Source
from bowstring.training.spec import RunSpec
from bowstring.training.tensors import read_tensors
from bowstring.training.trained_policy import TrainedPolicy

Callbacks = Callback | Sequence[Callback] | None
OwnAgent = Agent | type[Agent] | None


class RunNote(UserWarning):
    """Something about a finished run that its numbers alone would not show."""


class _Request(Settings):
    """What `train` itself reads, from its arguments or a settings file."""

    out: Path | None = None
    preset: bool = True
    watch_every: Count | None = None


class _Scoring(Settings):
    episodes: Count
    seed: Seed
    max_steps: Count | None


def train(
    agent: AgentLike | None = None,
    env: EnvLike | None = None,
    *,
    config: str | Path | None = None,
    callback: Callbacks = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Train `agent` on `env`.

    Args:
        agent: A name such as "rainbow", or an agent object.
        env: A Gymnasium id, an environment, a function that makes one, or a compiled `Env`.
        config: A YAML file of settings. It may also name the agent and the environment.
        callback: Called with the run in progress at each row of the log. Returning False stops the run.
        progress: Show progress on standard error.
        settings: `steps`, `seed`, `out` (a folder; without it nothing is written), `preset` (False skips the
            tuned settings for this environment), `watch_every` (steps between episodes that are shown), and
            any other setting of the run or the agent.
    """
    agent, env, settings = with_config(agent, env, config, settings)
    request = validated(
        _Request, {name: settings.pop(name) for name in _Request.model_fields if name in settings}, "train"
    )
    recipe = new_recipe(agent, env, settings, request.preset)
    callbacks = _listed(callback)
    if request.watch_every:
        from bowstring.reports.watcher import Watcher

        callbacks.append(Watcher(recipe.source, request.watch_every, has_folder=request.out is not None))
    return _with_notes(launch([recipe], [request.out], callbacks, progress)[0])


def with_config(
    agent: AgentLike | None, env: EnvLike | None, config: str | Path | None, settings: Mapping[str, Any]
) -> tuple[AgentLike, EnvLike, dict[str, Any]]:
    """The arguments of `train`, with a settings file filling in what they leave open."""
    filed = read_settings(config) if config else {}
    filed_agent, filed_env = filed.pop("agent", None), filed.pop("env", None)
    if env is None and ":" in str(filed_env):
        raise UsageError(
            f"{config} names '{filed_env}', which would import a module. To allow that, name it yourself."
        )
    agent, env = filed_agent if agent is None else agent, filed_env if env is None else env
    if agent is None or env is None:
        raise UsageError("Name an agent and an environment, as in: bowstring train rainbow CartPole-v1")
    for budget, other in (("steps", "episodes"), ("episodes", "steps")):
        if settings.get(budget) is not None:
            filed.pop(other, None)
    return agent, env, overlaid(filed, settings)


def resume(
    run: Run | str | Path,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    env: EnvLike | None = None,
    agent: OwnAgent = None,
    callback: Callbacks = None,
    progress: bool = True,
) -> Run:
    """Carry on from a run's last checkpoint. A larger total of `steps` or `episodes` trains it further.

    A run with the user's own environment or agent needs it again, as `env` or `agent`.
    """
    budget = {name: total for name, total in (("steps", steps), ("episodes", episodes)) if total is not None}
    folder = run.folder if isinstance(run, Run) else run
    if folder is None:
        raise UsageError("This run was not saved, so it cannot go on. Train with out=... to allow that.")
    return _with_notes(resume_run(folder, budget, env, agent, _listed(callback), progress))


def load(run: str | Path, *, agent: OwnAgent = None) -> Run:
    """Open a run folder. This imports nothing and runs none of its contents."""
    return load_run(run, agent)


def load_policy(path: str | Path, *, agent: OwnAgent = None) -> TrainedPolicy:
    """The policy in a run folder, or in one of its policy files."""
    return open_policy(path, agent)[0]


def open_policy(path: str | Path, agent: OwnAgent = None) -> tuple[TrainedPolicy, RunSpec]:
    if (Path(path) / POLICY).exists() and not (Path(path) / CHECKPOINT).exists():
        path = Path(path) / POLICY
    if not Path(path).is_file():
        run = load_run(path, agent)
        return run.policy, run.spec
    tensors, description = read_tensors(Path(path), lambda name: name.startswith("policy/"))
    spec = RunSpec.parse(description, Path(path))
    return TrainedPolicy.from_tensors(spec.codec(), spec.build_agent(agent, to_learn=False), tensors), spec


def policy_and_source(
    policy: TrainedPolicy | Run | str | Path,
    env: EnvLike | None,
    agent: OwnAgent = None,
    env_kwargs: Mapping[str, Any] | None = None,
) -> tuple[TrainedPolicy, Source]:
    """A policy, however it is given, and `env` or else the environment that it was trained on."""
    env_kwargs = validated(RunOptions, {"env_kwargs": env_kwargs or {}}, "environment").env_kwargs
    if isinstance(policy, TrainedPolicy):
        if env is None:
            raise UsageError(
                "A policy does not know its environment. Pass env, or the run in place of its policy."
            )
        return policy, Source(env, env_kwargs)
    trained, spec = (policy.policy, policy.spec) if isinstance(policy, Run) else open_policy(policy, agent)
    source = source_of(spec, env)
    return trained, Source(source.given, source.kwargs | env_kwargs)


def evaluate(
    policy: TrainedPolicy | Run | str | Path,
    env: EnvLike | None = None,
    episodes: int = 100,
    *,
    seed: int = 0,
    max_steps: int | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    agent: OwnAgent = None,
) -> Evaluation:
    """Score a policy's greedy actions on the real Gymnasium environment.

    `policy` may also be a run, a run folder or a policy file, and then `env` defaults to the run's own.
    Episodes are cut off at `max_steps`: by default the environment's time limit, or 10,000 if it has none.
    """
    scoring = validated(_Scoring, {"episodes": episodes, "seed": seed, "max_steps": max_steps}, "evaluate")
    return evaluation.evaluate(*policy_and_source(policy, env, agent, env_kwargs), **scoring.model_dump())


def _listed(callback: Callbacks) -> list[Callback]:
    return [callback] if callable(callback) else list(callback or ())


def _with_notes(run: Run) -> Run:
    for note in run.notes:
        warnings.warn(note, RunNote, stacklevel=3)
    return run
