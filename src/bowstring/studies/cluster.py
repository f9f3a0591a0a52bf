"""Jobs on a Ray cluster. Run folders travel as bytes both ways, so no disk is shared."""

import logging
import re
import socket
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from bowstring.core.errors import UsageError, import_extra
from bowstring.core.files import replacing, writing_to
from bowstring.studies.folder import Outcome
from bowstring.studies.jobs import Job, run_job
from bowstring.studies.workers import Worker, WorkerLost, last_line
from bowstring.training.folder import SPEC

CONNECT_SECONDS = 10

Files = dict[str, bytes]
"""A folder's contents by relative path."""


class RayTasks:
    """Keeps one task in flight. Ray chooses the node, and reuses its worker processes."""

    def __init__(self, ray: ModuleType, on_gpu: bool) -> None:
        # The study does its own retrying, so that it can say when a worker was lost.
        self._function = ray.remote(num_cpus=1, num_gpus=int(on_gpu), max_retries=0)(_run_elsewhere)
        self._ray, self._task = ray, None

    def start(self, job: Job) -> Future:
        task: Any = self._function.remote(job, [packed(folder) for folder in job.folders.values()])
        self._task = task
        return task.future()

    def collect(self, job: Job, done: Future) -> list[Outcome]:
        self._task = None
        try:
            outcomes, contents = done.result()
        except self._ray.exceptions.RayError as error:
            raise WorkerLost(f"Ray says: {last_line(error)}") from error
        for folder, files in zip(job.folders.values(), contents, strict=True):
            unpack(files, folder)
        return outcomes

    def close(self) -> None:
        if self._task is not None:
            self._ray.cancel(self._task, force=True)


@contextmanager
def cluster_workers(address: str, tasks: int | None, on_gpu: bool) -> Iterator[list[Worker]]:
    """By default a task for each core, or GPU. A connection that is already open is used and left open."""
    ray = import_extra("ray", "ray")
    with ExitStack() as stack:
        if not ray.is_initialized():
            _connect(ray, address)
            stack.callback(ray.shutdown)
        unit = "GPU" if on_gpu else "CPU"
        tasks = tasks or int(ray.cluster_resources().get(unit, 0))
        if not tasks:
            raise UsageError(
                f"The cluster at {address} has no {unit}. If it scales on demand, set processes."
            )
        yield [stack.enter_context(closing(RayTasks(ray, on_gpu))) for _ in range(tasks)]


def packed(folder: Path) -> Files:
    """Everything but the lock and half-written files, whose names begin with a dot."""
    files = (each for each in folder.rglob("[!.]*") if each.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def unpack(files: Files, folder: Path) -> None:
    """The description comes first: with it, a folder that was cut short is still a run that can resume."""
    with writing_to(folder):
        for name in sorted(files, key=lambda name: name != SPEC):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with replacing(folder / name) as scratch:
                scratch.write_bytes(files[name])


def _connect(ray: ModuleType, address: str) -> None:
    place = re.fullmatch(r"(?:ray://)?\[?([^/]+?)\]?:(\d{1,5})", address)
    if not place and address != "auto":
        raise UsageError(f"cluster cannot be '{address}'. Give HOST:PORT, ray://HOST:PORT or auto.")
    try:
        if place:  # Ray itself would keep trying for minutes
            socket.create_connection((place[1], int(place[2])), CONNECT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR)
    except (OSError, OverflowError) as error:
        raise UsageError(
            f"No Ray cluster answers at {address}: {error}\nStart one with: ray start --head"
        ) from error
    except (RuntimeError, ray.exceptions.RayError) as error:  # such as another version of Ray or Python
        raise UsageError(f"Cannot join the Ray cluster at {address}: {error}") from error


def _run_elsewhere(job: Job, contents: list[Files]) -> tuple[list[Outcome], list[Files]]:
    with tempfile.TemporaryDirectory(prefix="bowstring-") as scratch:
        folders = {seed: Path(scratch, f"seed-{seed}") for seed in job.folders}
        for files, folder in zip(contents, folders.values(), strict=True):
            unpack(files, folder)
        return run_job(job._replace(folders=folders)), [packed(folder) for folder in folders.values()]
