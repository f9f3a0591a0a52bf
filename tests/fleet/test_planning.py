import numpy as np
import pandas as pd
import pytest

from bowstring import fleet
from bowstring.core.errors import UsageError
from bowstring.fleet import synthetic
from bowstring.fleet.options import PlanOptions
from bowstring.reports.plan_text import findings

QUICK = {"planners": "optimised", "sweep": False, "simulations": 20}


def poor_bridges(*sizes, **columns):
    return pd.DataFrame({"id": list("ABCDEF")[: len(sizes)], "condition": "poor", "size": sizes, **columns})


def listed(plan):
    return plan.programme[["bridge", "year", "cost"]].to_numpy().tolist()


@pytest.fixture(scope="module")
def county():
    return next(synthetic.inventories(120))[1]


def test_a_plan_by_hand(simple_model):
    """One bridge a year fits. The second waits a year, and the third is dearer than the budget."""
    plan = fleet.plan(poor_bridges(10, 10, 20), 1500, simple_model, years=4, **QUICK)
    assert listed(plan) == [["A", 0, 1500], ["B", 1, 1500]]
    assert plan.do_nothing_cost == pytest.approx(40 * 100 * 4)
    assert plan.bound == pytest.approx(2 * 1500 + 10 * 100 + 20 * 100 * 4)
    assert plan.planners["optimised"]["expected_cost"] == pytest.approx(plan.bound)
    assert plan.unfunded[["bridge", "cost"]].to_numpy().tolist() == [["C", 3000]]
    assert "Dearer" in plan.unfunded["reason"][0]


def test_a_list_of_budgets_with_inflation_and_discounting(simple_model):
    model = {**simple_model, "cost_inflation": 0.1, "discount_rate": 0.05}
    plan = fleet.plan(poor_bridges(10), [0, 1600, 1900, 0], model, years=6, **QUICK)
    assert listed(plan) == [["A", 2, 1815]]
    assert plan.planners["optimised"]["expected_cost"] == pytest.approx(1000 + 1000 / 1.05 + 1815 / 1.05**2)


def test_a_dear_bridge_is_paid_for_in_instalments_worth_its_cost(simple_model):
    model = {**simple_model, "staged_funding": True, "discount_rate": 0.1}
    plan = fleet.plan(poor_bridges(20), 1500, model, years=20, **QUICK)
    payments = plan.programme["cost"]
    assert plan.programme["instalment"].tolist() == [1, 2, 3, 4, 5]
    assert payments.max() <= 750
    assert payments @ 1.1 ** -np.arange(5) == pytest.approx(3000, abs=0.05)
    assert "will take $2.88k from the budgets of the next 4 years" in " ".join(findings(plan))
    assert plan.outlooks["optimised"]["spent"][:6].tolist() == pytest.approx([*payments, 0])


@pytest.mark.parametrize(("weight", "first"), [("traffic", "B"), ("detour", "C"), ("nhs", "D")])
def test_weights_put_a_bridge_first(simple_model, weight, first):
    table = poor_bridges(10, 10, 10, 10, traffic=[5, 900, 5, None], detour=[1, 1, 40, 1], nhs=[0, 0, 0, 1])
    plan = fleet.plan(table, 1500, {**simple_model, "weights": {weight: 0.5}}, years=9, **QUICK)
    assert listed(plan)[0][0] == first


def test_committed_and_excluded_projects(simple_model, saved):
    commit = saved("Bridge;Year;Work;Cost\nc;2027;Replace;$900\nD;2027;replace;600\n", "commit.csv")
    table = poor_bridges(10, 10, 10, 10)
    table.loc[3, "condition"] = "fair"
    extra = {"commit": commit, "exclude": saved("bridge\nA\n"), "start_year": 2026}
    plan = fleet.plan(table, 1500, simple_model, years=4, **extra, **QUICK)
    assert listed(plan) == [["B", 0, 1500], ["C", 1, 900], ["D", 1, 600]]
    assert plan.unfunded[["bridge", "reason"]].to_numpy().tolist() == [["A", "Excluded."]]
    assert plan.planners["optimised"]["expected_cost"] == pytest.approx(4000 + 1500 + 1000 + 1500)
    assert plan.do_nothing_cost == pytest.approx(2 * 4000 + 1000 + 1500)


@pytest.mark.parametrize(
    "text",
    [
        "Bridge ID,Fiscal Year,Work type,Estimated cost\nA,2,replace,1200\nTotal,,,1200\n",
        "bridge,FY,treatment,Cost ($M)\nA,2,replace,0.0012\n",
        "bridge,year,treatment,cost in thousands\nA,2,replace,1.2\n",
        "bridge,year,treatment,cost,funding source\nA,2,replace,$1.2k,bond\n",
    ],
)
def test_commitments_as_agencies_list_them(simple_model, saved, text):
    assert listed(fleet.plan(poor_bridges(10), 1500, simple_model, commit=saved(text), **QUICK)) == [
        ["A", 2, 1200]
    ]


def test_a_unit_cost_is_not_taken_for_a_projects_cost(simple_model, saved):
    commit = saved("bridge,treatment,Cost per m2\nA,replace,120\n")
    with pytest.raises(UsageError, match="'120' is a rate"):
        fleet.plan(poor_bridges(10), 1500, simple_model, commit=commit, **QUICK)


def test_a_committed_project_can_be_staged_beside_a_small_one(simple_model):
    commit = pd.DataFrame({"bridge": ["A", "B"], "treatment": "replace", "cost": [3000, 100]})
    plan = fleet.plan(
        poor_bridges(10, 10), 1500, {**simple_model, "staged_funding": True}, commit=commit, **QUICK
    )
    assert plan.programme.groupby("year")["cost"].sum().tolist() == [700, 600, 600, 600, 600]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Z,0,replace", "row 2: bridge 'Z' is not among"),
        ("A,0,paint", "row 2: treatment 'paint' is not one of replace"),
        ("A,2027,replace", "--start-year"),
        ("A,27,replace", "year '27' may be a calendar year"),
        ("A,40,replace", "not among the 30 years"),
        ("A,1,replace\nB,1,replace", r"need \$3,000 in year 1"),
    ],
)
def test_commitments_that_cannot_be_met(simple_model, saved, rows, message):
    with pytest.raises(UsageError, match=message):
        fleet.plan(
            poor_bridges(10, 10),
            1500,
            simple_model,
            commit=saved(f"bridge,year,treatment\n{rows}\n"),
            **QUICK,
        )


def test_the_horizon_does_not_sway_the_first_year(county):
    def first_year(years, **model):
        programme = fleet.plan(county, 1.5e6, model, years=years, **QUICK).programme
        return set(programme["bridge"][programme["year"] == 0])

    assert first_year(2) == first_year(30) == first_year(70)
    assert first_year(2, terminal_value="none") != first_year(30, terminal_value="none")


def test_planners_are_compared_and_the_same_inputs_give_the_same_plan(county):
    options = {"planners": ["optimized", "worst_first", "do-nothing"], "sweep": False, "simulations": 60}
    plan, shuffled = (
        fleet.plan(table, "1.5M", **options) for table in (county, county.sample(frac=1, random_state=1))
    )
    shares = {name: each["share_of_saving"] for name, each in plan.planners.items()}
    assert (
        pytest.approx(shares["do-nothing"]) == 0
        and 0.3 < shares["worst-first"] < 0.9 < shares["optimised"] < 1
    )
    assert plan.recommended == "optimised"
    assert plan.planners == shuffled.planners
    pd.testing.assert_frame_equal(plan.programme, shuffled.programme)
    by_year = plan.programme.groupby("year")
    assert by_year["cost"].sum().between(1e6, 1.5e6).tolist() == [True] * 5
    assert (by_year["likelihood"].min() == 1).tolist() == [True, False, False, False, False]
    assert not set(plan.unfunded["bridge"]) & set(plan.programme["bridge"])


def test_ratings_banded_in_the_users_own_way_are_planned_whole():
    table = pd.DataFrame({"id": ["A", "B"], "condition": [3, 1], "size": 10})
    plan = fleet.plan(table, 1e5, states=range(8, 0, -1), fair_from=5, poor_from=2, **QUICK)
    assert plan.inventory.summary()["count"] == {"good": 0, "fair": 1, "poor": 1}


def test_the_chance_of_breaking_the_nhs_limit_by_hand(simple_model):
    table = pd.DataFrame({"id": ["A", "B"], "condition": ["fair", "good"], "size": [11, 89], "nhs": "yes"})
    options = {**QUICK, "simulations": 4000, "years": 4}
    figures = fleet.plan(table, 0, {**simple_model, "stay": [1, 0.8, 1]}, **options).planners["optimised"]
    assert figures["nhs_breach_chance"] == pytest.approx(1 - 0.8**4, abs=0.025)
    assert figures["nhs_penalty_chance"] == pytest.approx(1 - 0.8**2, abs=0.025)
    assert figures["var_95"] == figures["cvar_95"] == pytest.approx(4 * 1100)


def test_the_sweep_finds_the_budget_that_keeps_the_limit(simple_model):
    """Two of three poor bridges must go at once, at $1,500 each. Nothing wears, so holding on is free."""
    table = poor_bridges(10, 10, 10, 80, nhs="yes")
    table.loc[3, "condition"] = "good"
    sweep = fleet.plan(table, 100, simple_model, **{**QUICK, "sweep": True, "years": 5}).sweep
    assert sweep.holds_condition == 0
    assert 3000 <= sweep.keeps_nhs_limit <= 3300


def test_the_sweep_says_when_no_budget_is_enough(simple_model):
    table = pd.DataFrame({"id": ["A"], "condition": "fair", "size": 10})
    model = {**simple_model, "stay": [1, 0.5, 1], "loss_per_m2": [0, 0, 1]}
    assert fleet.plan(table, 100, model, **{**QUICK, "sweep": True, "years": 5}).sweep.holds_condition is None


def test_three_states_take_a_three_state_model():
    assert fleet.plan(poor_bridges(10), 1e6, **QUICK).programme["treatment"][0] == "replace"
    with pytest.raises(UsageError, match="gives conditions as good, fair, poor"):
        fleet.plan(poor_bridges(10), 1e6, {"states": [9, 8, 7, 6, 5, 4, 3]}, **QUICK)


@pytest.mark.parametrize(
    ("typed", "dollars"),
    [
        ("30e6", [3e7]),
        ("$30,000,000", [3e7]),
        ("1.5 million", [1.5e6]),
        ("10M,20m", [1e7, 2e7]),
        (["5k", 7], [5e3, 7]),
    ],
)
def test_budgets_as_people_type_them(typed, dollars):
    assert list(PlanOptions(budget=typed).budget) == dollars


@pytest.mark.parametrize(
    "wrong",
    [
        {"budget": -1},
        {"budget": "lots"},
        {"budget": "1,5M"},
        {"budget": float("nan")},
        {"years": 0},
        {"planners": "best"},
        {"risk": 0.1},
    ],
)
def test_impossible_options_are_refused(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        fleet.plan(poor_bridges(10), **{"budget": 1, **QUICK, **wrong})


@pytest.mark.parametrize(
    ("budget", "bound"), [(10e6, 2_064_747_229), (30e6, 1_095_984_026), (150e6, 734_891_401)]
)
def test_delaware_known_answers(public_data, budget, bound):
    model = public_data / "reference-model.yaml"
    plan = fleet.plan(public_data / "nbi/DE25.txt", budget, model, **{**QUICK, "simulations": 100})
    figures = plan.planners["optimised"]
    assert (plan.do_nothing_cost, plan.bound) == pytest.approx((3_008_907_878, bound), rel=1e-6)
    assert figures["share_of_saving"] >= 0.98
    assert figures["standard_error"] < 0.005 * (plan.do_nothing_cost - bound)
    assert figures["most_spent_in_a_year"] <= budget


def test_delawares_largest_bridges_are_not_starved_by_small_ones(public_data):
    """Repairing one takes 70% of the budget. With no head start for them the share is about 0.95."""
    plan = fleet.plan(public_data / "nbi/DE25.txt", 30e6, **{**QUICK, "simulations": 500})
    assert plan.planners["optimised"]["share_of_saving"] > 0.967
