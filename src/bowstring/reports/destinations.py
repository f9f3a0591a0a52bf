"""Checking the name of a file before the work of filling it."""

from pathlib import Path

from bowstring.core.errors import UsageError


def output_file(name: str | Path, suffix: str) -> Path:
    """A file of the same kind may be replaced. A slip of the hand must not replace one of another kind."""
    path = Path(name).expanduser()
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file, such as {path / f'policy{suffix}'}.")
    if path.exists() and path.suffix.lower() != suffix:
        raise UsageError(
            f"{path} exists and is not a {suffix} file, so it was left alone. Choose another name."
        )
    return path
