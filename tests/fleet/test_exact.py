import numpy as np
import pytest

from bowstring.core.errors import UsageError
from bowstring.envs.bridge_fleet import bridge_fleet
from bowstring.fleet import exact

RULES = {
    "optimal": exact.optimal_rule,
    "optimal for gamma 0.95": lambda model: exact.optimal_rule(model._replace(discount=0.95)),
    "steady": exact.best_steady_rule,
    "nothing": exact.do_nothing_rule,
    "random": exact.random_rule,
}


@pytest.mark.parametrize(
    ("rule", "hundred", "two_hundred"),
    [
        ("optimal", 6696.27, 13392.54),
        ("optimal for gamma 0.95", 6680.10, 13360.19),
        ("steady", 6626.83, 13253.66),
        ("nothing", 5481.26, 10962.52),
        ("random", -855.91, -1711.82),
    ],
)
def test_known_values(rule, hundred, two_hundred):
    small, large = bridge_fleet().model, bridge_fleet(40, 160).model
    table = RULES[rule](small)
    assert exact.evaluate(small, table).value == pytest.approx(hundred, abs=0.006)
    assert exact.evaluate(large, table).value == pytest.approx(two_hundred, abs=0.006)


@pytest.mark.parametrize(("rule", "sd"), [("optimal", 443), ("nothing", 525)])
def test_known_spreads(rule, sd):
    model = bridge_fleet().model
    assert exact.evaluate(model, RULES[rule](model)).sd == pytest.approx(sd, abs=0.5)


def test_appraisal_reads_the_policy_through_observations():
    def deck_work_on_urban_bridges_for_ten_years(rows):
        return np.where((rows[:, 3] == 1.5) & (rows[:, 4] < 0.33), 3, 0)

    found = exact.appraise(bridge_fleet(), deck_work_on_urban_bridges_for_ten_years)
    assert found["cost"] == pytest.approx(20 * 10 * 766.76)
    assert found["do_nothing"]["cost"] == 0
    assert found["share_of_optimum"] == pytest.approx(found["value"] / 6696.27, rel=1e-5)


def test_a_whole_fleet_policy_cannot_be_appraised():
    with pytest.raises(UsageError, match="exactly"):
        exact.appraise(bridge_fleet(shared=False), np.zeros_like)


def test_last_year_distribution_by_hand():
    model = bridge_fleet().model
    returns, chances = exact.return_distribution(model, exact.do_nothing_rule(model), 0, 2, year=29, first=4)
    assert returns == pytest.approx(np.array([-1.5, 3, 7.5]) - 1.00571)
    assert chances == pytest.approx([0.74, 0.20, 0.06])


def test_distribution_agrees_with_the_moments():
    model = bridge_fleet(0, 1).model._replace(start=np.array([[0.0, 1.0, 0.0]]))
    rule = exact.optimal_rule(model)
    returns, chances = exact.return_distribution(model, rule, group=1, state=1)
    value, sd, _ = exact.evaluate(model, rule)
    assert chances @ returns == pytest.approx(value)
    assert np.sqrt(chances @ (returns - value) ** 2) == pytest.approx(sd)
