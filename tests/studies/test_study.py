import json

import numpy as np
import pandas as pd
import pytest

from bowstring import UsageError, load_study
from bowstring.studies.folder import OUTCOME, Configuration, Manifest, Outcome, StudyFolder, write_document
from bowstring.studies.jobs import time_to_threshold


@pytest.fixture
def folder(tmp_path):
    """Ten seeds: eight finished, of which five reached the threshold, one failed and one is missing."""
    configuration = Configuration(env="lake", variant="=1+1", agent="sarsa", seeds=range(10), settings={})
    study = StudyFolder(tmp_path)
    study.extend_manifest(Manifest(configurations=[configuration]))
    for seed, score in enumerate([1, 2, 3, 4, 5, 6, 7, 100]):
        run = study.run_path(configuration, seed)
        write_document(
            run / OUTCOME, Outcome(score=score, steps_to_threshold=10 * score if seed < 5 else None)
        )
        (run / "log.csv").write_text(f"step,seconds,loss,return\n10,0.1,9,\n20,0.2,9,{score}\n")
    write_document(study.run_path(configuration, 8) / OUTCOME, Outcome(error="Diverged."))
    return tmp_path


def test_every_run_has_a_row_and_the_summary_counts_the_finished(folder):
    study = load_study(folder)
    assert study.results["status"].tolist() == ["finished"] * 8 + ["failed", "missing"]
    assert study.failures[["seed", "error"]].to_numpy().tolist() == [[8, "Diverged."]]
    (row,) = study.summary.itertuples()
    assert (row.seeds, row.failed, row.mean, row.iqm) == (8, 1, 16, 4.5)
    assert (row.reached, row.steps_to_threshold) == (5, 45)  # the three that never did count as slowest
    assert "1 of =1+1" in study.verdicts["lake"]


def test_curves_come_from_the_logs(folder):
    curves = load_study(folder).curves
    assert len(curves) == 16
    np.testing.assert_equal(
        curves[curves["seed"] == 7][["step", "return"]].to_numpy(), [[10, np.nan], [20, 100]]
    )


def test_training_a_run_further_leaves_the_studys_curve_alone(folder):
    write_document(folder / "runs/lake/=1+1/seed-7" / OUTCOME, Outcome(score=100, steps=10))
    curves = load_study(folder).curves
    assert curves[curves["seed"] == 7]["step"].tolist() == [10]


def test_a_label_is_never_written_as_a_formula(folder):
    load_study(folder).write_tables()
    assert set(pd.read_csv(folder / "results.csv")["variant"]) == {"'=1+1"}


@pytest.mark.parametrize(
    ("text", "message"), [("{", "Cannot read"), ("[]", "Cannot read"), (json.dumps({"format": 2}), "Upgrade")]
)
def test_a_damaged_or_newer_manifest_is_refused(folder, text, message):
    (folder / "study.json").write_text(text)
    with pytest.raises(UsageError, match=message):
        load_study(folder)


def test_a_few_lucky_first_episodes_do_not_reach_the_threshold():
    columns = {"step": [1, 2, 3], "seconds": [0.1, 0.2, 0.3], "episodes": [3, 20, 40], "return": [9, 4, 5]}
    log = {name: np.array(values) for name, values in columns.items()}
    assert time_to_threshold(log, 5) == (3, 0.3)
    assert time_to_threshold(log, 6) == time_to_threshold(log, None) == (None, None)
