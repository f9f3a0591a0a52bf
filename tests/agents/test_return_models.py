import numpy as np
import pytest
from probes import Lottery

import bowstring
from bowstring.api.runs import RunNote


def train(agent, env, **settings):
    settings = {"steps": 4000, "hidden": (16,), "lr": "1e-2:0", "epsilon": 1.0, "tau": 0.5, **settings}
    return bowstring.train(agent, env, buffer_size=10_000, progress=False, **settings)


@pytest.mark.parametrize("scale", [1, 1000, -0.001])
def test_the_default_support_finds_the_range_at_any_scale(scale):
    run = train("c51", Lottery([scale], ends=False), steps=8000)
    assert run.policy.value(0) == pytest.approx(100 * scale, rel=0.03)
    assert run.notes == []


@pytest.mark.parametrize("scale", [1000, 0.001])
def test_scalar_values_come_in_the_environments_units(scale):
    run = train("dqn", Lottery([scale], ends=False), gamma=0.9)
    assert run.policy.value(0) == pytest.approx(10 * scale, rel=0.02)
    with pytest.raises(bowstring.UsageError, match="c51"):
        run.policy.distribution(0)


def test_a_narrow_support_is_reported_with_its_clipped_mass():
    with pytest.warns(RunNote, match=r"too narrow: (9\d|100)% of"):
        train("c51", Lottery([1], ends=False), v_min=-10, v_max=10)


def test_quantiles_are_neither_mirrored_nor_flat():
    atoms = train("qr-dqn", Lottery([0, 10, 20, 30]), n_atoms=4).policy.distribution(0).atoms
    np.testing.assert_allclose(atoms, [[0, 10, 20, 30]] * 2, atol=0.5)


def test_quantiles_are_not_expectiles():
    returns = train("qr-dqn", Lottery([1] + [0] * 9), steps=8000).policy.distribution(0)
    np.testing.assert_allclose(returns.mean, 0.1, atol=0.02)


@pytest.mark.parametrize("agent", ["c51", "qr-dqn", "iqn"])
def test_risk_turns_down_a_better_mean(agent):
    env = Lottery([1], [10, -5])
    policy = train(agent, env, risk=0.1).policy
    returns = policy.distribution(0)
    assert policy.act(0) == 0
    np.testing.assert_allclose(returns.mean, [1, 2.5], atol=0.6)
    np.testing.assert_allclose(returns.cvar(0.1), [1, -5], atol=0.8)


def test_the_mean_takes_the_gamble():
    assert train("c51", Lottery([1], [10, -5])).policy.act(0) == 1
