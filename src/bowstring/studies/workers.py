"""Workers on this machine. This module does not import JAX, so that they are pinned before JAX starts."""

import os
import random
import signal
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack, closing, contextmanager
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, Protocol

import loky
import psutil
from loky.backend.reduction import dumps

from bowstring.core.errors import TrainingError, UsageError
from bowstring.core.imports import import_for_good
from bowstring.core.processes import exit_with_parent
from bowstring.studies.execution import Execution
from bowstring.studies.folder import Outcome

if TYPE_CHECKING:
    from bowstring.studies.jobs import Job

GROWTH_BYTES = 1_500_000_000
# How many start before it is known that there is work for them. Each takes some hundred megabytes.
EARLY_WORKERS = 8


class WorkerLost(TrainingError):
    """A worker ended in the middle of a job. It is ready for another."""


class Worker(Protocol):
    """Does one job at a time."""

    def start(self, job: "Job") -> Future: ...

    def collect(self, job: "Job", done: Future) -> list[Outcome]:
        """The outcomes, with the run folders in place. May raise `WorkerLost`."""

    def close(self) -> None: ...


class ThisProcess:
    def start(self, job: "Job") -> Future:
        done: Future = Future()
        done.set_result(_run(job))
        return done

    def collect(self, job: "Job", done: Future) -> list[Outcome]:
        return done.result()

    def close(self) -> None:
        pass


class SpawnedProcess:
    """It keeps what it has compiled until it is closed."""

    def __init__(self, core: int | None) -> None:
        self.core = core
        self._executor: loky.ProcessPoolExecutor | None = None

    def spawn(self) -> loky.ProcessPoolExecutor:
        if self._executor is None:
            self._executor = loky.ProcessPoolExecutor(
                1, initializer=_settle, initargs=(os.getpid(), self.core), env={"JAX_PLATFORMS": "cpu"}
            )
            with _holding_interrupts():
                self._executor.submit(_import_jobs)
        return self._executor

    def start(self, job: "Job") -> Future:
        try:
            return self.spawn().submit(_run, job)
        except BrokenExecutor:  # it died while idle
            self.close()
            return self.start(job)

    def collect(self, job: "Job", done: Future) -> list[Outcome]:
        try:
            return done.result()
        except BrokenExecutor as error:
            self.close()
            raise WorkerLost(
                last_line(error.__cause__ or "It crashed, was killed or ran out of memory.")
            ) from error

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
        self._executor = None


@contextmanager
def local_workers(execution: Execution) -> Iterator[list[Worker]]:
    """By default one for each core. Leaving stops them, whatever they are doing.

    The first few start at once, so that they import JAX while the caller does.
    """
    if execution.cluster or execution.processes == 0:
        yield [ThisProcess()]
        return
    cores = psutil.Process().cpu_affinity() if hasattr(psutil.Process, "cpu_affinity") else [None]
    # Studies that each take a part of the machine should not all take the same part.
    cores = random.SystemRandom().sample(cores, len(cores))
    with ExitStack() as stack:
        workers = [
            stack.enter_context(closing(SpawnedProcess(cores[index % len(cores)])))
            for index in range(execution.processes or loky.cpu_count())
        ]
        for worker in workers[:EARLY_WORKERS]:
            worker.spawn()
        yield [*workers]


def refuse_unsendable(job: "Job") -> None:
    try:
        dumps(job)
    except Exception as error:
        raise UsageError(
            f"{job.title} cannot be sent to a worker: {error}. Pass a function that makes the environment "
            "from scratch, or run it all in this process with processes=0."
        ) from error


def last_line(error: object) -> str:
    return str(error).strip('"\n ').splitlines()[-1]


@contextmanager
def _holding_interrupts() -> Iterator[None]:
    """A process that starts in here does not hear Ctrl-C before it has learned to ignore it."""
    with ExitStack() as stack:
        if hasattr(signal, "pthread_sigmask"):
            resource_tracker.ensure_running()  # starting it would lift the block
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def _settle(parent: int, core: int | None) -> None:
    exit_with_parent(parent)
    # loky takes growth for a leak and starts afresh, which would throw compiled programs away too soon.
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = GROWTH_BYTES
    if core is not None:
        psutil.Process().cpu_affinity([core])
    os.dup2(2, 1)  # what an environment prints must not mix with the command's result


def _import_jobs() -> None:
    import_for_good("bowstring.studies.jobs")


def _run(job: "Job") -> list[Outcome]:
    from bowstring.studies.jobs import run_job

    return run_job(job)
