"""Progress on standard error: a live bar on a terminal, and an occasional line elsewhere."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bowstring.training.session import Session

LINE_SECONDS = 10.0
PACE_STRETCHES = 20


class Pace:
    """Speed over the latest stretches, which leaves compilation out."""

    def __init__(self) -> None:
        self._marks: deque[tuple[float, int, float]] = deque(maxlen=PACE_STRETCHES)

    def describe(self, session: Session) -> str:
        self._marks.append((time.perf_counter(), session.steps, session.share_done))
        seconds, steps, share = (
            now - then for now, then in zip(self._marks[-1], self._marks[0], strict=True)
        )
        recent = session.recent_return
        text = f"step {session.steps:,}  return {'none' if recent is None else f'{recent:,.1f}'}"
        if share > 0:
            minutes, left = divmod(round(max(0, 1 - session.share_done) * seconds / share), 60)
            text += f"  {steps / seconds:,.0f} steps/s  {minutes}:{left:02} left"
        return text


@contextmanager
def showing_progress(title: str, enabled: bool, announce: bool) -> Iterator[Callable[[Session], None]]:
    """With `announce`, the first line comes at once; otherwise short runs stay silent."""
    pace = Pace()
    if not enabled:
        yield lambda session: None
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(20),
            TextColumn("{task.fields[pace]}"),
        )
        with Progress(
            *columns, console=Console(stderr=True), refresh_per_second=5, redirect_stdout=False
        ) as bar:
            task = bar.add_task(title, total=1, pace="compiling")
            yield lambda session: bar.update(task, completed=session.share_done, pace=pace.describe(session))
    else:
        due = time.perf_counter() + (0 if announce else LINE_SECONDS)

        def print_line(session: Session) -> None:
            nonlocal due
            text = pace.describe(session)
            if time.perf_counter() >= due:
                print(f"{title}  {min(session.share_done, 1):.0%}  {text}", file=sys.stderr, flush=True)
                due = time.perf_counter() + LINE_SECONDS

        yield print_line
