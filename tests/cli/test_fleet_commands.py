import json
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest

from bowstring.cli.main import main

INVENTORY = """id,name,condition,size,nhs,latitude,longitude
=1+1,"=HYPERLINK(""x"")",5,100,yes,40.1,-99.2
B,<script>$x^$\x07,4,200,yes,40.2,-99.1
C,@far,4,90000,no,,
D,unrated,,5,no,,
"""
QUICK = ["--planners", "worst-first", "optimised", "--simulations", "10", "--years", "6"]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.csv").write_text(INVENTORY)
    (tmp_path / "model.yaml").write_text(
        "terminal_value: none\nstaged_funding: false\nloss_per_m2: [0, 0, 0, 0, 400, 900, 900]\n"
    )

    def run(*words, status=0):
        assert main(["fleet", *words]) == status
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in words else printed.err if status else printed.out

    return run


def test_the_guides_steps_on_the_example(command):
    command("example")
    assert "already exists" in command("example", status=2)
    assert "600 bridges from 600 rows" in command("summary", "fleet-example/inventory-2025.txt")
    years = [f"fleet-example/inventory-{year}.txt" for year in (2021, 2023, 2025)]
    assert "Back-test" in command("fit", *years, "--out", "fitted.yaml")
    options = ["--model", "fitted.yaml", "--commit", "fleet-example/committed.csv", "--no-sweep", *QUICK]
    found = command("plan", years[-1], "--budget", "6M", "8M", *options, "--json")
    assert found["budget"] == [6e6] + [8e6] * 5
    assert found["bound"] < found["planners"]["optimised"]["expected_cost"] < found["do_nothing_cost"]
    rows = [(row["bridge"], row["year"], row["treatment"], row["cost"]) for row in found["programme"]]
    assert ("SYN0007", 0, "rehabilitate", 900_000) in rows
    assert found["files"]["report"].replace("\\", "/") == "plans/inventory-2025/report.html"


def test_what_a_plan_writes(command, tmp_path):
    plan = ["plan", "own.csv", "--budget", "1M", "--model", "model.yaml", "--out", "out", *QUICK]
    printed = command(*plan, "--start-year", "2030", "--units", "m2")
    assert "Left out 1: no condition (row 5)" in printed

    book = openpyxl.load_workbook(tmp_path / "out/plan.xlsx")
    assert {cell.data_type for sheet in book for row in sheet for cell in row} <= {"s", "n"}
    assert ("=1+1", 2030, "repair", 36_000) in [row[:4] for row in book["Programme"].values]
    assert "'=1+1" in pd.read_csv(tmp_path / "out/programme.csv")["bridge"].tolist()
    assert pd.read_csv(tmp_path / "out/unfunded.csv")["name"].tolist() == ["'@far"]

    features = json.loads((tmp_path / "out/bridges.geojson").read_text())["features"]
    layer = {
        each["properties"]["bridge"]: (each["geometry"], each["properties"]["status"]) for each in features
    }
    assert layer["B"] == ({"type": "Point", "coordinates": [-99.1, 40.2]}, "programmed")
    assert layer["C"] == (None, "unfunded")

    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert page.count("<img") == 4 and "http" not in page.replace("http-equiv", "").split("base64")[0]
    assert "--overwrite" in command(*plan, status=2)


def test_square_feet(command):
    assert "90,300 ft²" in command("summary", "own.csv", "--units", "ft2")
    assert command("summary", "own.csv", "--units", "ft2", "--json")["deck_area_m2"] == pytest.approx(
        8389.14, abs=0.01
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sumary"], "Did you mean summary"),
        (["summary", "absent.csv"], "Cannot read absent.csv"),
        (["summary", "own.csv", "--columns", "Asset"], "FIELD=NAME"),
        (["plan", "own.csv", "--budget", "1M", "--out", "own.csv"], "Cannot write"),
    ],
)
def test_mistakes(command, words, message):
    assert message in command(*words, status=2)


def test_summary_and_fit_do_not_load_jax():
    script = "import sys, bowstring.cli.fleet, bowstring.fleet.deterioration; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
