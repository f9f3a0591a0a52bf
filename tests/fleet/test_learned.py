import numpy as np
import pytest

from bowstring.fleet import learned, planners
from bowstring.fleet.prices import do_nothing_cost, solve_prices
from bowstring.fleet.simulation import simulate

STATES = ["good", "fair", "poor"]


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr(learned, "ROUNDS", 10)
    monkeypatch.setattr(learned, "SETTLING_ROUNDS", 6)
    monkeypatch.setattr(learned, "UPDATES_A_ROUND", 60)
    monkeypatch.setattr(learned, "ASSETS_A_ROUND", 6000)


def test_it_learns_that_a_tight_budget_goes_further_on_fair_bridges(problem_for):
    treatments = {
        "repair": {"cost_per_m2": 100, "result": {"fair": "good"}},
        "replace": {"cost_per_m2": 500, "result": {"poor": "good"}},
    }
    model = {"states": STATES, "stay": [0.95, 0.7, 1], "loss_per_m2": [0, 10, 150], "treatments": treatments}
    problem = problem_for(STATES * 40, [1] * 120, [1000], 10, **model, terminal_value="none")
    prices = solve_prices(problem)
    idle = do_nothing_cost(problem, prices)

    def share(worth):
        return (idle - simulate(problem, prices, worth, 100, 0).cost_without_luck.mean()) / (
            idle - prices.bound
        )

    assert share(planners.worst_first(problem)) < 0.7
    assert share(learned.learned(problem, None, seed=0)) > 0.95


def test_aversion_to_risk_insures_a_lone_bridge_but_not_many_whose_luck_cancels(problem_for):
    """A fifth of fair bridges fall and lose 1,000: 200 on average, against 400 for the repair."""
    treatments = {"repair": {"cost_per_m2": 400, "result": {"fair": "good"}}}
    model = {"states": STATES, "stay": [1, 0.8, 1], "loss_per_m2": [0, 0, 1000], "treatments": treatments}

    def gain_from_repair(bridges, risk):
        problem = problem_for(["fair"] * bridges, [1] * bridges, [1e6], 1, **model, terminal_value="none")
        return np.diff(learned.learned(problem, risk, seed=0)[0, 0, 1])[0]

    assert gain_from_repair(1, None) == pytest.approx(200 - 400, abs=50)
    assert gain_from_repair(1, 0.1) > 0
    assert gain_from_repair(400, 0.1) < 0  # even the worst tenth of futures costs only about 235 a bridge
