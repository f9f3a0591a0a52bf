"""Writing the report of a run or a study."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from bowstring.core.errors import UsageError
from bowstring.core.files import writing_to
from bowstring.core.validation import Settings, validated
from bowstring.studies.folder import study_in
from bowstring.studies.study import Study

if TYPE_CHECKING:
    from bowstring.api.runs import OwnAgent
    from bowstring.training.run import Run
    from bowstring.training.sources import EnvLike

PAGE, FIGURES = "report.html", "figures"
PageWriter = Callable[[Path, Path], tuple[list[str], list[str]]]


@dataclass(frozen=True)
class Report:
    """It can stand wherever the page's path can."""

    path: Path
    figures: list[Path]
    """Each figure as PNG and as PDF."""
    left_out: list[str]
    """What the page could not show, and why."""

    def __fspath__(self) -> str:
        return str(self.path)


class _Request(Settings):
    level: Annotated[float, Field(gt=0, lt=1)]


def report(
    subject: "Run | Study | str | Path",
    out: str | Path | None = None,
    *,
    level: float = 0.1,
    env: "EnvLike | None" = None,
    agent: "OwnAgent" = None,
) -> Report:
    """Write `report.html`, and each of its figures as PNG and PDF under `figures/`.

    Args:
        subject: A run, a study, or the folder of either. A search's folder stands for the test of its winner.
        out: The folder to write in. By default the subject's own.
        level: The worst share of outcomes that VaR and CVaR describe.
        env: The run's own environment, if it has one. Without it, sections that play the policy are left out.
        agent: The run's own agent, likewise.
    """
    level = validated(_Request, {"level": level}, "report").level
    if isinstance(subject, str | Path) and (found := study_in(subject)):
        out = out or subject
        subject = Study(found)
    # Each kind imports its own page, so that a study's report does not wait for JAX.
    write: PageWriter
    if isinstance(subject, Study):
        from bowstring.reports.study_page import write_study_page

        write = partial(write_study_page, subject)
    else:
        from bowstring.api.runs import load
        from bowstring.reports.run_page import write_run_page
        from bowstring.training.run import Run

        subject = load(subject, agent=agent) if isinstance(subject, str | Path) else subject
        if not isinstance(subject, Run):
            raise UsageError(f"report takes a run, a study or a folder, and not a {type(subject).__name__}.")
        write = partial(write_run_page, subject, level=level, env=env)
    if (folder := out or subject.folder) is None:
        raise UsageError("This was never saved, so say where its report should go: report(..., out=FOLDER).")
    folder = Path(folder).expanduser()
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        names, left_out = write(folder / PAGE, folder / FIGURES)
    figures = [folder / FIGURES / f"{name}.{kind}" for name in names for kind in ("png", "pdf")]
    return Report(folder / PAGE, figures, left_out)
