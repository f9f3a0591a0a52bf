"""`bowstring report`."""

from collections.abc import Sequence

from bowstring.api.reports import FIGURES, report
from bowstring.cli.flags import named_object
from bowstring.cli.output import Result, parse


def command(
    folder: str,
    /,
    out: str | None = None,
    level: float = 0.1,
    env: str | None = None,
    agent: str | None = None,
) -> Result:
    """Write one HTML page about a run or a study, and each of its figures as PNG and PDF.

    Args:
        folder: The folder of a run, a study or a search.
        out: The folder to write in. By default that same one.
        level: The worst share of outcomes that VaR and CVaR describe.
        env: The run's own environment, as module:Name-v0 or module:function.
        agent: The run's own agent, as module:name.
    """
    result = report(folder, out, level=level, env=named_object(env), agent=named_object(agent))
    figures = f", with its figures also in {result.path.parent / FIGURES}" if result.figures else ""
    return Result(
        {"report": result.path, "figures": result.figures, "left_out": result.left_out},
        "\n".join([*result.left_out, f"Wrote {result.path}{figures}"]),
    )


def main(arguments: Sequence[str]) -> Result:
    return parse(command, "report", arguments)
