"""`bowstring watch`."""

from collections.abc import Sequence

from bowstring.api.watch import watch
from bowstring.cli.flags import named_object, split_flags
from bowstring.cli.output import Result, parse


def command(
    run: str | None = None,
    /,
    gif: str | None = None,
    beside_random: bool = False,
    episodes: int = 1,
    seed: int = 0,
    max_steps: int | None = None,
    fps: float | None = None,
    env: str | None = None,
    env_kwargs: tuple[str, ...] = (),
    agent: str | None = None,
) -> Result:
    """Show a policy's greedy play, in a window or as a GIF.

    Args:
        run: A run folder, or a policy file from one. Without it, a trained policy collects bananas.
        gif: A file to write, in place of the window.
        beside_random: Also show random play from the same start.
        episodes: How many episodes to play.
        seed: The episodes' seeds follow from it.
        max_steps: Where to cut an episode off. By default the time limit, or 1,000 if there is none.
        fps: Steps a second. By default the environment's own rate.
        env: Another environment, or the run's own one as module:Name-v0 or module:function.
        env_kwargs: Arguments for the environment, as name=value.
        agent: The run's own agent, as module:name.
    """
    viewing = watch(
        run,
        named_object(env),
        gif=gif,
        beside_random=beside_random,
        episodes=episodes,
        seed=seed,
        max_steps=max_steps,
        fps=fps,
        env_kwargs=split_flags(["--env-kwargs", *env_kwargs])[1]["env_kwargs"] if env_kwargs else None,
        agent=named_object(agent),
    )
    lines = [
        f"{player} policy's return: {', '.join(f'{total:,.1f}' for total in returns)}"
        for player, returns in (("Trained", viewing.returns), ("Random", viewing.random_returns))
        if returns
    ]
    return Result(viewing._asdict(), "\n".join(lines + [f"Wrote {viewing.gif}"] * bool(viewing.gif)))


def main(arguments: Sequence[str]) -> Result:
    return parse(command, "watch", arguments)
