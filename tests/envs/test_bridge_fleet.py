import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bowstring.core.errors import UsageError
from bowstring.envs.bridge_fleet import STATE_COLOURS, bridge_fleet, render
from bowstring.envs.maintenance import FleetState, MaintenanceEnv
from bowstring.fleet import exact

KEY = jax.random.key(0)


def test_simulated_years_match_the_exact_value_and_cost():
    env = bridge_fleet(4000, 16000)
    rule = exact.optimal_rule(env.model)

    def year(state, key):
        state, outcome = env.step(state, jnp.asarray(rule)[state.year, env.model.group, state.condition], key)
        return state, (outcome.reward.sum(), outcome.cost, outcome.terminated)

    _, (rewards, costs, ended) = jax.lax.scan(year, env.reset(KEY)[0], jax.random.split(KEY, 30))
    value, sd, cost = exact.evaluate(env.model, rule)
    assert rewards.sum() == pytest.approx(value, abs=4 * sd)
    assert costs.sum() == pytest.approx(cost, rel=0.04)
    assert ended.tolist() == [False] * 29 + [True]


def test_the_flat_layout_is_the_same_task():
    shared, flat = bridge_fleet(2, 3), bridge_fleet(2, 3, shared=False)
    rows, whole = (env.step(env.reset(KEY)[0], jnp.arange(5), KEY)[1] for env in (shared, flat))
    assert shared.observation_space.contains(np.asarray(rows.observation))
    assert flat.observation_space.contains(np.asarray(whole.observation))
    assert np.array_equal(rows.observation.ravel(), whole.observation)
    assert rows.observation[:, 3:] == pytest.approx(np.c_[[1.5, 1.5, 1, 1, 1], np.full(5, 1 / 30)])
    assert whole.reward == pytest.approx(rows.reward.sum())
    assert rows.cost == pytest.approx(2279.69 + 1018.62 + 766.76 + 1005.71)


def test_ineligible_work_is_masked_and_not_paid_for():
    model = bridge_fleet(1, 1).model
    eligible = model.eligible.copy()
    eligible[:, 0, :, 5] = False
    env = MaintenanceEnv(model._replace(eligible=eligible))
    state, _ = env.reset(KEY)
    assert env.action_mask(state)[:, 5].tolist() == [False, True]
    assert env.step(state, jnp.array([5, 5]), KEY)[1].cost == pytest.approx(3126.26)


@pytest.mark.parametrize("sizes", [(-1, 5), (0, 0), (1.5, 2), ("many", 2), (10**9, 0)])
def test_impossible_fleets_are_refused(sizes):
    with pytest.raises(UsageError, match="BridgeFleet-v0"):
        bridge_fleet(*sizes)


def test_the_picture_shows_each_condition():
    picture = render(bridge_fleet(1, 2), FleetState(np.array([2, 0, 1]), np.array(15)))
    assert picture.dtype == np.uint8
    seen = [tuple(picture[row, column]) for row, column in [(100, 100), (100, 300), (300, 100)]]
    assert seen == [STATE_COLOURS[state] for state in (2, 0, 1)]
