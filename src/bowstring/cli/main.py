"""The `bowstring` command: choose a subcommand, print its result, and turn errors into short messages."""

import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

from rich.console import Console

from bowstring.cli.output import HELP_FLAGS, Result
from bowstring.core.errors import BowstringError, UsageError, suggestion
from bowstring.core.imports import import_for_good

# Each is a module of this package with `main(arguments) -> Result`, imported only when it is called.
COMMANDS = {
    "train": "Train an agent on an environment",
    "resume": "Carry on with a stopped run, or train a finished one further",
    "evaluate": "Score a run's policy",
    "watch": "Show a policy in a window or a GIF",
    "report": "Write an HTML report of a run or a study",
    "export": "Write a run's policy as ONNX",
    "compare": "Run agents x settings x environments x seeds, and say which is better",
    "tune": "Search for an agent's best settings",
    "list": "List the agents and environments",
    "explain": "Describe an algorithm",
    "fleet": "Summarise a bridge inventory, fit its deterioration, or plan its work",
}


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    as_json = "--json" in words
    words = [word for word in words if word != "--json"]
    try:
        # An environment that prints must not spoil the one JSON object.
        with redirect_stdout(sys.stderr if as_json and not HELP_FLAGS & set(words) else sys.stdout):
            result = _run(words)
    except BowstringError as error:
        result = _failure(str(error), 2 if isinstance(error, UsageError) else 1)
    except KeyboardInterrupt as interrupt:
        result = _failure(str(interrupt) or "Interrupted.", 130)
    if as_json:
        print(json.dumps(_plain(result.data)))
    elif result.text:
        Console(markup=False, highlight=False, emoji=False).print(
            result.text, soft_wrap=isinstance(result.text, str)
        )
    return result.status


def _run(words: list[str]) -> Result:
    if not words or words[0] in HELP_FLAGS:
        rows = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
        footer = "Every command takes --help, and --json for one JSON object on standard output."
        return Result({"commands": COMMANDS}, f"usage: bowstring COMMAND ...\n\n{rows}\n\n{footer}")
    if words[0] == "--version":
        from importlib.metadata import version

        return Result({"version": version("bowstring")}, version("bowstring"))
    if words[0] not in COMMANDS:
        raise UsageError(
            f"There is no command '{words[0]}'.{suggestion(words[0], COMMANDS)} See bowstring --help."
        )
    return import_for_good(f"bowstring.cli.{words[0]}").main(words[1:])


def _failure(message: str, status: int) -> Result:
    print(message, file=sys.stderr)
    return Result({"error": message}, "", status)


def _plain(data: Any) -> Any:
    """Strict JSON values: arrays as lists, paths as text, and null for NaN."""
    text = json.dumps(data, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value))
    return json.loads(text, parse_constant=lambda _: None)
