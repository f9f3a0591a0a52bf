"""The errors that Bowstring raises on purpose. The command prints them without a traceback."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class BowstringError(Exception):
    """A failure whose message names the cause and the way out."""


class UsageError(BowstringError, ValueError):
    """A mistake in a name, a setting or a file."""


class TrainingError(BowstringError, RuntimeError):
    """A run that cannot go on, such as one that diverged or lost a worker."""


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the known names nearest to `name`, or nothing if none is near."""
    by_lower_case = {each.lower(): each for each in known}
    close = difflib.get_close_matches(str(name).lower(), by_lower_case, n=3)
    return f" Did you mean {' or '.join(by_lower_case[each] for each in close)}?" if close else ""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(
            f'This needs {module}. Install it from the Bowstring folder with: pip install ".[{extra}]"'
        ) from error
