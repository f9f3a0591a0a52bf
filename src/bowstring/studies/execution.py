"""Where and how runs are done, as against what they are."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from pydantic import Field

from bowstring.core.validation import Settings, Whole


class Execution(Settings):
    out: Path | None = None
    cluster: str | None = None
    processes: Annotated[Whole, Field(le=65_536)] | None = None
    vectorize: bool | None = None
    progress: bool = True

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """`out`, or else a folder that is removed afterwards."""
        if self.out:
            yield self.out.expanduser()
        else:
            with TemporaryDirectory(prefix="bowstring-") as scratch:
                yield Path(scratch)
