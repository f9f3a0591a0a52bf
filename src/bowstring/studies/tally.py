"""Progress through many runs on standard error: a live bar on a terminal, and else an occasional line."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from bowstring.studies.folder import Outcome
from bowstring.training.progress import LINE_SECONDS


class Tally:
    def __init__(self, unit: str, done: int, total: int, enabled: bool) -> None:
        self.unit, self.done, self.total = unit, done, total
        self._console = Console(
            stderr=True, force_jupyter=False, markup=False, highlight=False, emoji=False, quiet=not enabled
        )
        self.bar = Progress(
            TextColumn(unit),
            BarColumn(30),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=self._console,
            refresh_per_second=2,
            redirect_stdout=False,
            disable=not (enabled and sys.stderr.isatty()),
        )
        self._task = self.bar.add_task(unit, completed=done, total=total)
        self._line_due = 0.0
        self._errors: set[str] = set()

    def count(self, title: str, outcome: Outcome) -> None:
        """A user's own exception comes with its traceback, the first time."""
        self.done += 1
        if outcome.error:
            is_new = outcome.error not in self._errors
            self.note(f"{title} failed: {(is_new and outcome.traceback) or outcome.error}".rstrip())
            self._errors.add(outcome.error)
        self.show()

    def show(self) -> None:
        self.bar.update(self._task, completed=self.done)
        if self.bar.disable and time.perf_counter() >= self._line_due:
            self.note(str(self))
            self._line_due = time.perf_counter() + LINE_SECONDS

    def note(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def __str__(self) -> str:
        return f"{self.done:,} of {self.total:,} {self.unit} done"


@contextmanager
def tallying(unit: str, done: int, total: int, enabled: bool, is_kept: bool) -> Iterator[Tally]:
    """Also turns Ctrl-C into advice on how to carry on."""
    tally = Tally(unit, done, total, enabled and done < total)
    try:
        with tally.bar:
            tally.show()
            yield tally
    except KeyboardInterrupt:
        advice = "Run the same command again to carry on." if is_kept else "Set out to keep them next time."
        raise KeyboardInterrupt(f"Stopped with {tally}. {advice}") from None
