import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm

from bowstring import fleet
from bowstring.core.errors import UsageError
from bowstring.fleet import synthetic
from bowstring.fleet.inspections import read_inspections
from bowstring.fleet.options import RecordOptions
from bowstring.fleet.rates import transition_matrices


def pairs(*counted):
    rows = [row for count, *row in counted for _ in range(count)]
    return pd.DataFrame(rows, columns=["before", "after", "interval"])


def test_matrices_are_the_exponential_of_the_generator():
    generator = np.array([[-0.2, 0.2, 0], [0, -0.2, 0.2], [0, 0, 0]])
    intervals = np.array([1 / 12, 2.5, 31])
    assert transition_matrices(np.array([0.2, 0.2]), intervals) == pytest.approx(
        expm(generator * intervals[:, None, None])
    )


def test_two_states_by_hand_and_repairs_set_aside():
    fitted = fleet.fit(pairs((64, "a", "a", 2), (36, "a", "b", 2), (7, "b", "a", 2)), states=["a", "b"])
    assert fitted.annual_matrix == pytest.approx(np.array([[0.8, 0.2], [0, 1]]), abs=1e-5)
    assert list(fitted.findings["set_aside"].values()) == [7]
    assert fitted.findings["counts"] == [[64, 36], [0, 0]]
    # The binomial interval for a 36% fall in two years, as a rate.
    step = fitted.findings["rates"][0]
    assert (step["rate_low"], step["rate_high"]) == pytest.approx((0.155, 0.305), abs=0.02)


def test_intervals_in_months_and_classes_in_any_case():
    table = pairs((64, "a", "a", 24), (36, "a", "b", 24)).rename(columns={"interval": "Interval (months)"})
    fitted = fleet.fit(table.assign(kind=["Steel", "STEEL"] * 50), states="a,b", by="kind")
    assert fitted.annual_matrix[0, 0] == pytest.approx(0.8, abs=1e-5)
    assert list(fitted.model.classes) == ["Steel"]


def test_copies_of_one_bridge_do_not_narrow_the_interval():
    once = pairs((64, "a", "a", 2), (36, "a", "b", 2)).rename_axis("bridge").reset_index()
    single, fourfold = (
        fleet.fit(table, states="a,b").findings["rates"][0] for table in (once, pd.concat([once] * 4))
    )
    assert fourfold["rate_high"] == pytest.approx(single["rate_high"], rel=1e-3)


def test_thin_rows_take_the_default_and_say_so():
    fitted = fleet.fit(pairs((80, "good", "good", 1), (20, "good", "fair", 1), (2, "fair", "poor", 1)))
    assert [step["source"] for step in fitted.findings["rates"]] == ["data", "default"]
    assert fitted.annual_matrix[1, 1] == pytest.approx(1 - 1 / 40, abs=1e-5)


def test_known_rates_by_class_are_recovered_and_planned_with(tmp_path):
    years = [table for _, table in synthetic.inventories(3000, seed=3)]
    fitted = fleet.fit(years, by="material")
    for name, factor in {"steel": 1.3, "concrete": 0.85}.items():
        rates = [step["rate"] for step in fitted.findings["classes"][name]["rates"]]
        assert rates[:4] == pytest.approx(factor * synthetic.RATES[:4], rel=0.2)
    test = fitted.findings["back_test"]
    assert test["fitted_on"] + test["tested_on"] == fitted.findings["pairs"]
    assert test["predicted"][1:4] == pytest.approx(test["observed"][1:4], rel=0.05)
    assert test["brier_score"]["fitted"] < test["brier_score"]["no_change"]

    quick = {"planners": "do-nothing", "sweep": False, "simulations": 2, "years": 5}
    from_file = fleet.plan(years[-1].head(50), 0, fitted.save(tmp_path / "fit.yaml"), **quick)
    assert from_file.do_nothing_cost == pytest.approx(
        fleet.plan(years[-1].head(50), 0, fitted, **quick).do_nothing_cost
    )
    assert set(from_file.portfolio.bridges["kind"]) == {1, 2, 3}
    with pytest.raises(UsageError, match="already exists"):
        fitted.save(tmp_path / "fit.yaml")


def test_files_are_matched_by_id_and_dated_by_inspection(saved):
    header = "STRUCTURE_NUMBER_008,LOWEST_RATING,DATE_OF_INSPECT_090\n"
    files = [
        saved(header + "000A1,7,1299\nB2,6,599\n", "2000.txt"),
        saved(header + "  a1 ,6,602\nB2,6,599\n", "2003.txt"),
    ]
    found = read_inspections(files, RecordOptions(), None, ())
    assert found.pairs[["before", "after", "interval"]].to_numpy().tolist() == [[2, 3, pytest.approx(2.5)]]
    assert found.set_aside["repeats of an inspection already counted"] == 1


@pytest.mark.parametrize(
    "dates",
    [
        ("2020-01-15", "2022-07-15"),
        ("15/01/2020", "15/07/2022"),
        ("1/15/20", "7/15/22"),
        ("Jan 2020", "July 2022"),
        ("43845", "44757"),
    ],
)
def test_dates_as_people_write_them(saved, dates):
    path = saved("bridge,date,rating\nA,{},7\nA,{},6\n".format(*dates))
    assert read_inspections([path], RecordOptions(), None, ()).pairs["interval"][0] == pytest.approx(2.5)


def test_a_date_that_reads_two_ways_needs_an_option(saved):
    path = saved("bridge,date,rating\nA,01/02/2020,7\nA,01/08/2022,6\n")
    with pytest.raises(UsageError, match=r"row 2.*--date-order"):
        fleet.fit(path)
    assert fleet.fit(path, date_order="dmy").findings["interval_years"]["max"] == 2.5


def test_undated_files_need_their_years(saved):
    files = [saved("id,rating\nA,7\n", "old.csv"), saved("id,rating\nA,6\n", "new.csv")]
    with pytest.raises(UsageError, match="--file-years"):
        fleet.fit(files)
    with pytest.raises(UsageError, match="No bridge has two inspections"):
        fleet.fit(files[0], file_years=[2019])
    assert fleet.fit(files, file_years=[2019, 2023]).findings["interval_years"]["max"] == 4


def test_miyagi_as_published(public_data):
    fitted = fleet.fit(public_data / "histories/miyagi-pairs.csv", states=["I", "II", "III"])
    published = np.array([[0.9132, 0.0862, 0.0006], [0, 0.9857, 0.0143], [0, 0, 1]])
    assert fitted.annual_matrix == pytest.approx(published, abs=6e-5)


def test_alabama_repeats(public_data):
    found = fleet.fit([public_data / f"nbi/AL-sample-{year}.txt" for year in (2016, 2017)]).findings
    assert found["set_aside"]["repeats of an inspection already counted"] == 112
    assert found["pairs"] + found["set_aside"]["intervals in which the condition rose (repairs)"] == 297 - 112
