import jax
import jax.numpy as jnp
import numpy as np
import pytest
from probes import Scripted, plain_lens, plain_task, record, steps_of

import bowstring
from bowstring.core.transition import merge_time
from bowstring.exploration.noise import correlated_noise, epsilon_greedy
from bowstring.replay.batches import read_batch
from bowstring.replay.ring import Ring

KEY = jax.random.key(0)


def arrivals(*states):
    return merge_time(steps_of(np.zeros(len(states)), next_observation=states))


def test_the_count_bonus_falls_with_visits_and_not_with_reading():
    bonus, rewards = bowstring.CountBonus(beta=2), []
    state = bonus.init(plain_task(categories=4), KEY)
    for _ in range(3):
        state = bonus.update(state, arrivals(1), KEY)
        rewards += [float(bonus.reward(state, arrivals(1))[0]) for _ in range(2)]
    np.testing.assert_allclose(rewards, 2 * np.repeat([1, 0.7071, 0.5774], 2), rtol=1e-4)
    assert bonus.update(state, arrivals(2, 2), KEY).table.tolist() == [0, 3, 2, 0]


def test_simhash_tells_apart_points_on_a_line_far_from_the_origin():
    points = arrivals(*np.linspace(999, 1001, 2000))
    points = points._replace(observation=points.next_observation)
    bonus = bowstring.CountBonus(k=64)
    state = bonus.update(bonus.init(plain_task(), KEY), points, KEY)
    assert 5 < np.count_nonzero(state.table) <= 65
    later = bonus.update(state, arrivals(*np.zeros(500)), KEY)
    np.testing.assert_array_equal(*(each.hashing.slot(points.observation) for each in (state, later)))


def test_replay_adds_the_present_bonus_to_each_step_of_a_window():
    task, bonus = plain_task(categories=4), bowstring.CountBonus(beta=1)
    ring = Ring.empty(task, 8).add(steps_of([0, 1, 2], 10.0))
    state = bonus.update(bonus.init(task, KEY), arrivals(1, *[2] * 4, *[3] * 16), KEY)
    batch = read_batch(ring, jnp.array([0]), 3, 0.5, plain_lens(task, bonus=bonus, bonus_state=state))
    assert batch.reward[0] == 11 + 0.5 * 10.5 + 0.25 * 10.25
    assert ring.read(jnp.arange(3)).reward.tolist() == [10] * 3


@pytest.mark.parametrize(
    "bonus", [bowstring.SurprisalBonus(), bowstring.DistillationBonus(), bowstring.LearnedCountBonus()]
)
def test_learned_bonuses_prefer_the_rare(bonus):
    familiar = merge_time(steps_of([*np.tile([0.0, 1], 399), 5, 5]))
    state, update = jax.jit(lambda: bonus.init(plain_task(), KEY))(), jax.jit(bonus.update)
    for key in jax.random.split(KEY, 10):
        state = update(state, familiar, key)
    known, unknown = jax.jit(bonus.reward)(state, merge_time(steps_of([1, 5])))
    assert unknown > 3 * known


def test_agents_see_the_bonus_and_returns_do_not():
    blocks, run = record(lambda: Scripted(10, [5]), 20, bonus="count", return_scale=1, through_lens=True)
    assert run.episodes["return"].tolist() == [50, 50]
    assert blocks.reward[0, 0] == pytest.approx(1)  # the first reward, with its bonus, is the unit
    assert run.visit_counts.sum() == 20
    assert bowstring.evaluate(run.policy, lambda: Scripted(10, [5]), 3).mean == 50


def test_epsilon_greedy_obeys_the_mask_and_breaks_ties_evenly():
    scores, allowed = jnp.tile(jnp.array([1.0, 1, 0, 9]), (30_000, 1)), jnp.array([True, True, True, False])
    shares = np.bincount(epsilon_greedy(scores, allowed, 0.3, KEY), minlength=4) / 30_000
    np.testing.assert_allclose(shares, [0.45, 0.45, 0.1, 0], atol=0.01)


@pytest.mark.parametrize(("length", "correlation"), [(1, 0), (20, 0.997)])
def test_action_noise_has_unit_variance_in_each_dimension(length, correlation):
    noise = np.asarray(jax.vmap(lambda time: correlated_noise(KEY, time, length, (2,)))(jnp.arange(100_000)))
    np.testing.assert_allclose(np.cov(noise.T), np.eye(2), atol=0.06)
    assert np.corrcoef(noise[1:, 0], noise[:-1, 0])[0, 1] == pytest.approx(correlation, abs=0.01)
