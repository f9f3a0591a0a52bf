"""The one training loop. It returns to Python several times a second, for logs, checkpoints and Ctrl-C."""

import shlex
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from bowstring.training.compiled_collector import CompiledCollector, advance_together
from bowstring.training.run import Run
from bowstring.training.session import Session

STRETCH_SECONDS = 0.2


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, once the run is saved. `run` holds what was learned so far."""

    def __init__(self, run: Run) -> None:
        advice = (
            f" Saved. Carry on with: bowstring resume {shlex.quote(str(run.folder))}" if run.folder else ""
        )
        super().__init__(f"Stopped at step {run.steps:,}.{advice}")
        self.run = run


def train_sessions(sessions: Sequence[Session], show: Callable[[Session], None]) -> list[Run]:
    """Train to the end. Several sessions must differ only in traced settings, and run as one program."""
    longest = 1
    with _deferred_interrupt() as interrupts:
        while not interrupts and (
            active := [each for each in sessions if not (each.finished or each.stopped)]
        ):
            iterations = [
                min(longest, each.iterations_to_next_event()) if each in active else 0 for each in sessions
            ]
            began = time.perf_counter()
            if len(sessions) == 1:
                traces = [sessions[0].collector.advance(iterations[0])]
            else:
                traces = advance_together(
                    [cast(CompiledCollector, each.collector) for each in sessions], iterations
                )
            pace = max(iterations) / (time.perf_counter() - began)
            # Growing by steps keeps the fast play before learning starts from setting too long a stretch.
            longest = max(1, min(4 * longest, int(STRETCH_SECONDS * pace)))
            for session, trace in zip(sessions, traces, strict=True):
                if session in active:
                    session.absorb(trace)
            show(active[0])
        runs = [session.close() for session in sessions]
    if interrupts:
        raise Interrupted(runs[0])
    return runs


@contextmanager
def _deferred_interrupt() -> Iterator[list[int]]:
    """Note a first Ctrl-C, to act on between stretches. A second one takes effect at once."""
    received: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield received
        return

    def note(number: int, frame: Any) -> None:
        received.append(number)
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, note)
    try:
        yield received
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
