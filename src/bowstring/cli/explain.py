"""`bowstring explain`."""

from collections.abc import Sequence

from bowstring.agents.catalogue import AGENTS, agent_name
from bowstring.agents.guide import facts, page
from bowstring.cli.output import HELP_FLAGS, Result
from bowstring.core.errors import UsageError


def main(arguments: Sequence[str]) -> Result:
    if len(arguments) > 1:
        raise UsageError("explain takes one agent, as in: bowstring explain rainbow")
    if arguments and arguments[0] not in HELP_FLAGS:
        name = agent_name(arguments[0])
        return Result(facts(name), page(name).rstrip())
    advice = {name: facts(name)["choose"] for name in AGENTS}
    rows = "\n".join(f"  {name:<14}{text}" for name, text in advice.items())
    return Result({"agents": advice}, f"usage: bowstring explain AGENT\n\nWhen to choose which:\n{rows}")
