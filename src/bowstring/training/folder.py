"""The run folder. The checkpoint is the record; the CSV files are written from it, for people."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bowstring.core.errors import UsageError
from bowstring.core.files import locked, replacing, writing_to
from bowstring.training.history import History, Table
from bowstring.training.spec import RunSpec
from bowstring.training.tensors import Tensors, read_tensors, write_tensors

SPEC = "run.json"
CHECKPOINT = "checkpoint.safetensors"
POLICY = "policy.safetensors"
MAX_SPEC_BYTES = 100_000_000


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self._written: dict[str, tuple[int, list[str]]] = {}

    @property
    def holds_run(self) -> bool:
        return (self.path / SPEC).is_file()

    @contextmanager
    def claimed(self, new: bool) -> Iterator[None]:
        """Hold the folder against other processes. A new run takes only an empty one."""
        if new:
            self._refuse_if_used()
        with locked(self.path):
            if new:
                self._refuse_if_used()
            yield

    def read_spec(self) -> RunSpec:
        file = self.path / SPEC
        if not self.holds_run:
            reason = f"it has no {SPEC}" if self.path.exists() else "it does not exist"
            raise UsageError(f"{self.path} is not a run: {reason}.")
        if file.stat().st_size > MAX_SPEC_BYTES:
            raise UsageError(f"{file} is over the limit of {MAX_SPEC_BYTES:,} bytes.")
        return RunSpec.parse(file.read_bytes(), file)

    def write_spec(self, spec: RunSpec) -> None:
        with writing_to(self.path), replacing(self.path / SPEC) as scratch:
            scratch.write_text(spec.to_json() + "\n", encoding="utf-8")

    def read_checkpoint(self, with_state: bool) -> Tensors | None:
        if not (self.path / CHECKPOINT).exists():
            return None
        return read_tensors(self.path / CHECKPOINT, lambda name: with_state or not name.startswith("state/"))[
            0
        ]

    def write_checkpoint(self, spec: RunSpec, tensors: Tensors, history: History) -> None:
        with writing_to(self.path):
            write_tensors(self.path / CHECKPOINT, tensors, spec.to_json())
            for name, table in history.tables.items():
                if len(table) or name != "evaluations":
                    self._write_table(name, table)

    def write_policy(self, spec: RunSpec, tensors: Tensors, step: int | None = None) -> None:
        """The final policy or, with `step`, a numbered snapshot. Either file stands on its own."""
        file = self.path / (POLICY if step is None else f"snapshots/policy-{step:010d}.safetensors")
        with writing_to(self.path):
            file.parent.mkdir(exist_ok=True)
            write_tensors(
                file, {name: tensors[name] for name in tensors if name.startswith("policy/")}, spec.to_json()
            )

    def _write_table(self, name: str, table: Table) -> None:
        """The first write replaces whatever a killed process left; later ones append."""
        file, (rows, header) = self.path / f"{name}.csv", self._written.get(name, (0, []))
        columns = table.columns(since=rows)
        if header == list(columns):
            with file.open("a", encoding="utf-8", newline="") as output:
                output.write(_csv(columns, header=False))
        else:
            with replacing(file) as scratch:
                scratch.write_text(_csv(table.columns(), header=True), encoding="utf-8", newline="")
        self._written[name] = len(table), list(columns)

    def _refuse_if_used(self) -> None:
        if self.holds_run:
            raise UsageError(
                f"{self.path} already holds a run. Carry on with: bowstring resume {self.path}\n"
                "Or choose another --out."
            )
        if self.path.exists() and not (
            self.path.is_dir() and all(each.name.startswith(".") for each in self.path.iterdir())
        ):
            raise UsageError(f"{self.path} exists and is not an empty folder. Choose another --out.")


def _csv(columns: dict[str, np.ndarray], header: bool) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if header:
        writer.writerow(columns)
    cells = ([value if value == value else "" for value in column.tolist()] for column in columns.values())
    writer.writerows(zip(*cells, strict=True))
    return text.getvalue()
