"""Watching a policy play."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from bowstring.api.runs import OwnAgent, policy_and_source
from bowstring.core.validation import Count, Settings, validated
from bowstring.reports.destinations import output_file
from bowstring.reports.film import GIF_PANEL, WINDOW_PANEL, Film, cameras, write_gif
from bowstring.reports.window import Window
from bowstring.training.options import Seed
from bowstring.training.run import Run
from bowstring.training.sources import EnvLike
from bowstring.training.trained_policy import TrainedPolicy

SHIPPED_POLICY = Path(str(files("bowstring.reports") / "banana.safetensors"))


class Viewing(NamedTuple):
    returns: list[float]
    """Of each episode that was played to its end."""
    random_returns: list[float] | None
    gif: Path | None


class _Request(Settings):
    episodes: Count
    seed: Seed
    max_steps: Count | None
    fps: Annotated[float, Field(gt=0)] | None


def watch(
    policy: TrainedPolicy | Run | str | Path | None = None,
    env: EnvLike | None = None,
    *,
    gif: str | Path | None = None,
    beside_random: bool = False,
    episodes: int = 1,
    seed: int = 0,
    max_steps: int | None = None,
    fps: float | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    agent: OwnAgent = None,
) -> Viewing:
    """Show a policy's greedy play, in a window or as a GIF. The episodes are those that `evaluate` plays.

    Args:
        policy: A policy, a run, a run folder or a policy file. By default one that collects bananas.
        env: The environment. By default the run's own.
        gif: A file to write, in place of the window.
        beside_random: Also show random play from the same start.
        max_steps: Where to cut an episode off. By default the time limit, or 1,000 if there is none.
        fps: Steps a second. By default the environment's own rate.
    """
    given = {"episodes": episodes, "seed": seed, "max_steps": max_steps, "fps": fps}
    request = validated(_Request, given, "watch")
    trained, source = policy_and_source(policy or SHIPPED_POLICY, env, agent, env_kwargs)
    screen = Window() if gif is None else output_file(gif, ".gif")
    labels = ["Trained policy", "Random policy"] if beside_random else ["Trained policy"]
    with cameras(source, len(labels)) as envs:
        players = dict(zip(labels, envs, strict=True))
        side = WINDOW_PANEL if gif is None else GIF_PANEL
        film = Film(trained, players, request.episodes, request.seed, request.max_steps, side)
        if isinstance(screen, Window):
            screen.show(film, request.fps or film.fps)
        else:
            write_gif(film, request.fps or film.fps, screen)
    random_returns = film.returns[1] if beside_random else None
    return Viewing(film.returns[0], random_returns, screen if isinstance(screen, Path) else None)
