import subprocess
import sys

import numpy as np
import pytest

import bowstring
from bowstring.reports.study_figures import study_figures
from bowstring.studies.folder import OUTCOME, Configuration, Manifest, Outcome, StudyFolder, write_document
from bowstring.studies.study import load_study

HOSTILE = "_<i>$\\oops{$"
SCORES = {"steady": [10, 11, 12, 13, 14], HOSTILE: [0, 1, 2, 3, 4, "failed", "missing"], "broken": ["failed"]}


@pytest.fixture
def folder(tmp_path):
    """Each run's return climbs from 0 to its score."""
    study = StudyFolder(tmp_path)
    configurations = [
        Configuration(env="../<Lake>", variant=name, agent="dqn", seeds=list(range(len(scores))), settings={})
        for name, scores in SCORES.items()
    ]
    study.extend_manifest(Manifest(configurations=configurations))
    for configuration in configurations:
        for seed, score in enumerate(SCORES[configuration.variant]):
            run = study.run_path(configuration, seed)
            if score == "failed":
                write_document(run / OUTCOME, Outcome(error="<u>It diverged"))
            elif score != "missing":
                write_document(run / OUTCOME, Outcome(score=score, steps=300, seconds=1))
                (run / "log.csv").write_text(f"step,seconds,return\n100,0,\n200,0,0\n300,1,{score}\n")
    return tmp_path


def test_the_page_gives_the_verdict_and_hides_nothing(folder):
    result = bowstring.report(folder)
    page = result.path.read_text()
    assert "steady is better" in page
    assert "10.04 to 13.96" in page  # 12 ± 2.776 * sqrt(2.5 / 5)
    assert page.count("&lt;u&gt;It diverged") == 2
    assert "Runs still to do: 1" in page
    assert not any(tag in page for tag in ("<i>", "<u>", "<Lake>"))
    assert len(result.figures) == 4
    assert all(path.is_file() and path.parent == folder / "figures" for path in result.figures)


def test_every_seed_is_drawn(folder):
    curves, scores = study_figures(load_study(folder)).values()
    assert [line.get_ydata()[-1] for line in curves.axes[0].lines] == [12, 2]
    assert [text.get_text() for text in curves.legends[0].texts] == ["steady", HOSTILE]
    dots = np.concatenate([each.get_offsets()[:, 0].compressed() for each in scores.axes[0].collections[:2]])
    assert sorted(dots) == [0, 1, 2, 3, 4, 10, 11, 12, 13, 14]


def test_a_study_with_no_finished_run_needs_no_jax(folder):
    for outcome in folder.rglob(OUTCOME):
        outcome.unlink()
    script = "import sys, bowstring; bowstring.report(sys.argv[1]); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, folder], check=True)
    assert "No verdict" in (folder / "report.html").read_text()
