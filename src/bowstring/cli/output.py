"""What a command hands back, and the one way that commands read their arguments."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from rich.console import RenderableType

from bowstring.core.errors import UsageError

Parsed = TypeVar("Parsed")
HELP_FLAGS = {"-h", "--help"}


class Result(NamedTuple):
    """`data` is printed with --json, and `text` without. Strings are never read as markup."""

    data: dict[str, Any]
    text: RenderableType
    status: int = 0


def parse(command: Callable[..., Parsed], name: str, arguments: Sequence[str]) -> Parsed:
    """Call `command` with `arguments`. Its signature and docstring are the command's help."""
    import tyro

    try:
        return tyro.cli(command, prog=f"bowstring {name}", args=arguments)
    except SystemExit as stop:
        if stop.code != 2:
            raise
        # tyro has already said which argument is wrong.
        raise UsageError(f"The arguments are not right; see bowstring {name} --help.") from None
