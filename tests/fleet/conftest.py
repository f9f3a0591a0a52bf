import os
from pathlib import Path

import pandas as pd
import pytest

from bowstring.fleet.inventory import read_inventory
from bowstring.fleet.model_file import complete_model
from bowstring.fleet.options import RecordOptions
from bowstring.fleet.portfolio import make_portfolio
from bowstring.fleet.problem import make_problem


@pytest.fixture(scope="session")
def public_data():
    if not os.environ.get("BOWSTRING_TEST_DATA"):
        pytest.skip("BOWSTRING_TEST_DATA names no folder of public files")
    return Path(os.environ["BOWSTRING_TEST_DATA"])


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


@pytest.fixture(scope="session")
def simple_model():
    """Small enough to work by hand: nothing wears, poor costs 100 a year, and replacing costs 150."""
    return {
        "states": ["good", "fair", "poor"],
        "stay": [1, 1, 1],
        "loss_per_m2": [0, 0, 100],
        "treatments": {"replace": {"cost_per_m2": 150, "result": {"poor": "good"}}},
        "discount_rate": 0,
        "staged_funding": False,
        "terminal_value": "none",
    }


@pytest.fixture(scope="session")
def problem_for():
    def make(conditions, sizes, budgets, years=30, **model):
        table = pd.DataFrame({"id": range(len(sizes)), "condition": conditions, "size": sizes})
        inventory = read_inventory(table, RecordOptions(states=model.get("states", "nbi")))
        assumptions = complete_model(model, inventory.scale, "test")
        return make_problem(make_portfolio(inventory, assumptions, years), budgets)

    return make
