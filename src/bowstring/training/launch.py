"""Starting, resuming and loading runs: the steps around the loop."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from bowstring.core.agent import Agent
from bowstring.core.errors import UsageError, import_extra
from bowstring.training.folder import POLICY, RunFolder
from bowstring.training.loop import train_sessions
from bowstring.training.progress import showing_progress
from bowstring.training.recipe import Recipe, saved_recipe
from bowstring.training.run import Run
from bowstring.training.runtime import running_on
from bowstring.training.session import Callback, Session
from bowstring.training.sources import EnvLike
from bowstring.training.tensorboard import tensorboard_callback


def launch(
    recipes: Sequence[Recipe],
    folders: Sequence[str | Path | None],
    callbacks: Sequence[Callback] = (),
    progress: bool = False,
    resume: bool = False,
) -> list[Run]:
    """Train each recipe in its folder; with `resume`, from the checkpoint there if it has one.

    Several recipes must be compiled and differ only in seed. They run as one vectorised program.
    """
    spec, agent, _ = recipes[0]
    with running_on(agent.device), ExitStack() as resources:
        title = f"{spec.agent} on {spec.env}"
        show = resources.enter_context(showing_progress(title, progress, announce=folders[0] is not None))
        pairs = zip(recipes, folders, strict=True)
        return train_sessions(
            [_open(recipe, path, callbacks, resume, resources) for recipe, path in pairs], show
        )


def resume_run(
    path: str | Path,
    budget: dict[str, Any],
    env: EnvLike | None = None,
    agent: Agent | type[Agent] | None = None,
    callbacks: Sequence[Callback] = (),
    progress: bool = False,
) -> Run:
    """`budget` may hold new totals for `steps` or `episodes`."""
    folder = RunFolder(path)
    spec, saved = folder.read_spec(), folder.read_checkpoint(with_state=False)
    if saved is None and (folder.path / POLICY).exists():
        raise UsageError(
            f"{path} has lost its checkpoint, so it cannot go on. Its {POLICY} can still be used."
        )
    if budget:
        spec = spec.update(**{"steps": None, "episodes": None, "until_solved": False, **budget})
    if saved:
        run = Run(spec, saved, folder.path, agent, int(saved["steps"]))
        spent = {"steps": run.steps, "episodes": len(run.history.episodes)}
        for name in budget:
            if not run.finished and getattr(spec.options, name) < spent[name]:
                raise UsageError(f"{name} is the run's new total, and it is already at {spent[name]:,}.")
        is_spent = (
            run.steps >= spec.options.step_budget or len(run.history.episodes) >= spec.options.episode_budget
        )
        if run.finished and (is_spent or spec.options.until_solved):
            return run
    return launch([saved_recipe(spec, env, agent)], [path], callbacks, progress, resume=True)[0]


def load_run(path: str | Path, agent: Agent | type[Agent] | None = None) -> Run:
    folder = RunFolder(path)
    spec, saved = folder.read_spec(), folder.read_checkpoint(with_state=False)
    if saved is None:
        has_policy = (folder.path / POLICY).exists()
        advice = (
            f"Its {POLICY} can still be used" if has_policy else f"Start it with: bowstring resume {path}"
        )
        raise UsageError(f"{path} has no checkpoint. {advice}.")
    return Run(spec, saved, folder.path, agent)


def _open(
    recipe: Recipe, path: str | Path | None, callbacks: Sequence[Callback], resume: bool, resources: ExitStack
) -> Session:
    options = recipe.spec.options
    if path is None:
        if options.tensorboard or options.snapshot_every:
            raise UsageError("tensorboard and snapshot_every write files, so they need a folder: set out.")
        return Session(recipe, resources, callbacks=callbacks)
    if options.tensorboard:
        import_extra("tensorboardX", "tensorboard")
    folder = RunFolder(path)
    resources.enter_context(folder.claimed(new=not (resume and folder.holds_run)))
    # Nothing is written until the run is known to start, so a refusal leaves the folder free for another try.
    session = Session(recipe, resources, folder, folder.read_checkpoint(with_state=True), callbacks)
    folder.write_spec(recipe.spec)
    session.save()
    if options.tensorboard:
        session.callbacks = [
            *callbacks,
            resources.enter_context(tensorboard_callback(folder.path, session.steps)),
        ]
    return session
