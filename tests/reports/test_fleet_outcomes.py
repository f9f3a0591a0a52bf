import numpy as np
import pytest
from random_policies import random_policy

from bowstring.envs.bridge_fleet import bridge_fleet
from bowstring.fleet import exact
from bowstring.reports import fleet_outcomes as fleets


def policy_for(env, name, **settings):
    entities = len(env.model.size) if env.shared else None
    return random_policy(name, env.observation_space, env.action_space, entities, **settings)


def test_simulated_fleets_agree_with_the_exact_values():
    env = bridge_fleet()
    outcomes = fleets.fleet_outcomes(policy_for(env, "qr-dqn"), env)
    assert outcomes.exact["Optimal"].value == pytest.approx(6696.27, abs=0.01)
    for name, futures in outcomes.futures.items():
        truth = outcomes.exact[name]
        assert futures.returns.mean() == pytest.approx(
            truth.value, abs=4 * truth.sd / len(futures.returns) ** 0.5
        )
        assert futures.returns.std() == pytest.approx(truth.sd, rel=0.07)
        assert futures.costs.mean() == pytest.approx(truth.cost, rel=0.02)
    usual = outcomes.futures["Optimal"].usual_work
    assert (usual == outcomes.optimal_rule).mean() > 0.9
    assert (usual[usual != outcomes.optimal_rule] == fleets.NEVER_MET).all()


@pytest.mark.parametrize(("gamma", "tolerance"), [(1.0, 1e-4), (0.9, 0.2)])
def test_true_returns_are_those_of_the_policy_at_its_own_discount(gamma, tolerance):
    env = bridge_fleet(0, 1)
    policy = policy_for(env, "qr-dqn")
    risks = fleets.asset_risks(policy, env.model, gamma)
    assert [(risk.group, risk.condition) for risk in risks] == [("rural", each) for each in env.model.states]
    rule = exact.policy_rule(env.model, policy.act)
    for state, risk in enumerate(risks):
        truth = exact.evaluate(env.model._replace(discount=gamma, start=np.eye(3)[[state]]), rule)
        assert (risk.true.mean, risk.true.std) == pytest.approx((truth.value, truth.sd), abs=tolerance)
        assert risk.learned.mean == pytest.approx(
            policy.value(exact.observations(env.model)[0, 1, [state]]), abs=1e-4
        )


def test_a_policy_with_no_rule_is_asked_year_by_year():
    env = bridge_fleet(1, 2, shared=False)
    policy = policy_for(env, "dqn", frame_stack=2)
    outcomes = fleets.fleet_outcomes(policy, env)
    assert outcomes.rule is None
    assert "This policy" not in outcomes.exact
    # Most fleets start all good, and the one urban bridge's commonest work is what it gets then.
    first = env.model.observe(0, env.model.group, np.zeros(3, int)).ravel()
    assert outcomes.futures["This policy"].usual_work[0, 0, 0] == policy.act(first)[0]
