import itertools

import jax
import numpy as np
import pytest

from bowstring.core.errors import UsageError
from bowstring.envs.deep_sea import deep_sea, render


def dive(sea, actions, seed=0):
    key = jax.random.key(seed)
    return jax.lax.scan(lambda cell, action: sea.step(cell, action, key), sea.reset(key)[0], actions)[1]


def test_exactly_one_way_down_finds_the_treasure():
    sea, every_way = deep_sea(size=6), np.array(list(itertools.product([0, 1], repeat=6)))
    outcomes = jax.jit(jax.vmap(dive, (None, 0)))(sea, every_way)
    returns = np.sort(np.sum(outcomes.reward, axis=1))
    # Beside the treasure: the way that never moves right, and the six that do so once.
    np.testing.assert_allclose(returns[-8:], [-0.01 / 6] * 6 + [0, 0.99], atol=1e-7)
    assert (np.asarray(outcomes.terminated) == [False] * 5 + [True]).all()


@pytest.mark.parametrize("seed", [0, 1])
def test_the_same_actions_follow_the_diagonal_after_any_reset(seed):
    sea = deep_sea()
    outcomes = jax.jit(dive)(sea, np.diag(sea.rightward_action), seed)
    observations = np.concatenate([[sea.reset(jax.random.key(seed))[1]], outcomes.observation])
    assert observations.shape == (31, 30, 30)
    np.testing.assert_array_equal(np.argwhere(observations), [[step] * 3 for step in range(30)])
    assert observations.sum() == 30
    assert np.sum(outcomes.reward) == pytest.approx(0.99)


def test_a_move_left_goes_one_column_back_and_stops_at_the_side():
    sea = deep_sea(size=5)
    cells, rightward = [(0, 0), (1, 1), (2, 0), (3, 0), (4, 1)], [True, False, False, True, False]
    actions = np.asarray(sea.rightward_action)[*np.transpose(cells)] == rightward
    np.testing.assert_array_equal(np.argwhere(dive(sea, actions.astype(int)).observation)[:, 1:], cells[1:])


def test_the_mapping_is_a_fair_coin_for_each_cell_and_seed():
    first, again, other = (np.asarray(deep_sea(mapping_seed=seed).rightward_action) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert first.mean() == pytest.approx(0.5, abs=0.06)
    assert (first == other).mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("kwargs", [{"size": 1}, {"size": 101}, {"size": 2.5}, {"mapping_seed": -1}])
def test_wrong_arguments_are_named(kwargs):
    with pytest.raises(UsageError, match=f"DeepSea-v0: {next(iter(kwargs))} cannot be"):
        deep_sea(**kwargs)


@pytest.mark.parametrize(("cell", "shown"), [((3, 1), [3, 1]), ((10, 4), [9, 4])])
def test_the_picture_shows_the_diver(cell, shown):
    cells = render(deep_sea(size=10), np.array(cell))[::48, ::48]
    assert np.argwhere((cells == 255).all(axis=-1)).tolist() == [shown]
