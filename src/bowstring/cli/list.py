"""`bowstring list`."""

from collections.abc import Sequence

from bowstring.agents.catalogue import AGENTS
from bowstring.cli.output import HELP_FLAGS, Result
from bowstring.core.errors import UsageError
from bowstring.envs.registry import COMPILED_IDS


def main(arguments: Sequence[str]) -> Result:
    if set(arguments) - HELP_FLAGS:
        raise UsageError("list takes no arguments.")
    agents = {name: entry.summary for name, entry in AGENTS.items()}
    lines = [
        "Agents (bowstring explain AGENT says more)",
        *(f"  {name:<26}{summary}" for name, summary in agents.items()),
        "",
        "Compiled environments (any other Gymnasium id works too)",
        *(f"  {name:<26}{summary}" for name, summary in COMPILED_IDS.items()),
    ]
    return Result({"agents": agents, "environments": dict(COMPILED_IDS)}, "\n".join(lines))
