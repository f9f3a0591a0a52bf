"""Keeping workers busy with jobs, wherever they are."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from typing import Generic, TypeVar

from bowstring.studies.cluster import cluster_workers
from bowstring.studies.execution import Execution
from bowstring.studies.folder import Outcome
from bowstring.studies.jobs import Job
from bowstring.studies.workers import ThisProcess, Worker, WorkerLost, refuse_unsendable
from bowstring.training.runtime import find_device

Item = TypeVar("Item")


class ProgramQueue(Generic[Item]):
    """Hands out work so that few workers trace each program, which takes each of them seconds.

    A worker keeps to its program, then takes one that nobody has begun, and last helps with the longest.
    """

    def __init__(self, items: Iterable[tuple[str, Item]]) -> None:
        self._waiting: dict[str, deque[Item]] = {}
        for program, item in items:
            self._waiting.setdefault(program, deque()).append(item)
        self._untouched = deque(self._waiting.values())
        self._current: dict[object, deque[Item]] = {}

    def take(self, worker: object) -> Item | None:
        if not self._current.get(worker):
            longest = max(self._waiting.values(), key=len, default=deque())
            self._current[worker] = self._untouched.popleft() if self._untouched else longest
        return self._current[worker].popleft() if self._current[worker] else None


@contextmanager
def suitable_workers(
    execution: Execution, local: Sequence[Worker], samples: Sequence[Job]
) -> Iterator[Sequence[Worker]]:
    """Workers that can do jobs like `samples`: the `local` ones, a cluster's or, for a GPU, this process."""
    on_gpu = any(job.agent.device == "cuda" for job in samples)
    if execution.cluster or not (on_gpu or execution.processes == 0):
        for job in samples:
            refuse_unsendable(job)
    if execution.cluster:
        with cluster_workers(execution.cluster, execution.processes, on_gpu) as workers:
            yield workers
    elif on_gpu:  # one process holds a GPU's memory, and this one has touched it already
        find_device("cuda")
        for worker in local:
            worker.close()
        yield [ThisProcess()]
    else:
        yield local


def completed(
    workers: Sequence[Worker], next_job: Callable[[Worker], Job | None], note: Callable[[str], None]
) -> Iterator[tuple[Job, list[Outcome]]]:
    """Jobs as they end. A worker asks for its next one only after its last has been dealt with.

    A job whose worker dies gets one more try, since the cause may lie outside it.
    """
    running: dict[Future, tuple[Worker, Job, bool]] = {}

    def occupy(worker: Worker, job: Job | None, is_retry: bool = False) -> None:
        if job is not None:
            running[worker.start(job)] = worker, job, is_retry

    for worker in workers:
        occupy(worker, next_job(worker))
    while running:
        for done in wait(running, return_when=FIRST_COMPLETED).done:
            worker, job, is_retry = running.pop(done)
            try:
                outcomes = worker.collect(job, done)
            except WorkerLost as loss:
                if not is_retry:
                    note(f"A worker died during {job.title}. {loss} Trying once more.")
                    occupy(worker, job, is_retry=True)
                    continue
                outcomes = [Outcome(error=f"Its worker died twice. {loss}")] * len(job.folders)
            yield job, outcomes
            occupy(worker, next_job(worker))
