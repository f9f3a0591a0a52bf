"""`bowstring resume`."""

from collections.abc import Sequence
from typing import Any

from bowstring.api.runs import resume
from bowstring.cli.flags import named_object
from bowstring.cli.output import Result, parse
from bowstring.cli.summaries import run_result


def command(
    run: str,
    /,
    steps: float | None = None,
    episodes: float | None = None,
    env: str | None = None,
    agent: str | None = None,
    progress: bool = True,
) -> Result:
    """Carry on from a run's last checkpoint.

    Args:
        run: The run folder.
        steps: A new total of steps; a larger one trains a finished run further.
        episodes: A new total of episodes, in place of steps.
        env: The run's own environment, as module:Name-v0 or module:function.
        agent: The run's own agent, as module:name.
        progress: Show progress.
    """
    budget: dict[str, Any] = {"steps": steps, "episodes": episodes}
    own_env = named_object(env)
    return run_result(
        resume(run, **budget, env=own_env, agent=named_object(agent), progress=progress), own_env
    )


def main(arguments: Sequence[str]) -> Result:
    return parse(command, "resume", arguments)
