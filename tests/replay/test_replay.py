import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from probes import plain_lens, plain_task, steps_of

from bowstring.replay.batches import Batch, read_batch
from bowstring.replay.priorities import Priorities, importance_weights
from bowstring.replay.ring import Ring

KEY = jax.random.key(0)
add, read = jax.jit(Ring.add), jax.jit(read_batch, static_argnums=2)


def windows(ring, positions, n_step=3):
    return read(ring, jnp.asarray(positions), n_step, 0.5, plain_lens(ring.task))


@pytest.mark.parametrize(("ending", "expected"), [("truncated", [4, 6, 8]), ("terminated", [3, 4, 4])])
def test_a_window_stops_at_the_end_of_its_episode(ending, expected):
    steps = steps_of(range(5), [1, 2, 4, 1000, 1000], [1, 2, 8, 4, 5], **{ending: [0, 0, 1, 0, 0]})
    batch = windows(add(Ring.empty(plain_task(), 8), steps), [0, 1, 2])
    np.testing.assert_allclose(batch.target(batch.final_observation.values[:, 0]), expected)


def test_a_window_stops_at_the_newest_step():
    ring = Ring.empty(plain_task(), 8)
    for time in range(11):
        ring = add(ring, steps_of([time]))
    batch = windows(ring, range(8))
    length = (batch.final_observation.values - batch.observation.values)[:, 0]
    assert length.tolist() == [3, 2, 1, 3, 3, 3, 3, 3]
    np.testing.assert_allclose(batch.discount, 0.5**length)


def test_a_window_stays_in_its_lane():
    ring = add(Ring.empty(plain_task(2), 12), steps_of(np.zeros((6, 2)), [[1, 100]] * 6))
    assert windows(ring, range(8)).reward.tolist() == [1.75, 175] * 4


def test_a_window_stops_where_a_run_was_interrupted():
    ring = add(add(Ring.empty(plain_task(), 8), steps_of([0], 1.0)).interrupted(), steps_of([50], 1000.0))
    batch = windows(ring, [0])
    assert (batch.reward[0], batch.discount[0]) == (1, 0.5)


def test_the_ring_knows_when_it_is_full():
    ring, sizes = Ring.empty(plain_task(), 10), []
    for _ in range(4):
        ring = add(ring, steps_of([0, 0, 0]))
        sizes.append(int(ring.size))
        assert set(np.unique(ring.draw(KEY, 500))) == set(range(ring.size))
    assert sizes == [3, 6, 9, 10]


@given(st.lists(st.tuples(st.integers(-9, 9), st.sampled_from("  tx")), min_size=1, max_size=20))
def test_windows_match_a_plain_list(history):
    ring = Ring.empty(plain_task(), 7)
    for time, (reward, end) in enumerate(history):
        ring = add(ring, steps_of([time], reward, terminated=end == "t", truncated=end == "x"))
    batch = windows(ring, range(7))
    for time in range(max(0, len(history) - 7), len(history)):
        total, discount = 0, 1
        for reward, end in history[time : time + 3]:
            total, discount = total + discount * reward, discount * 0.5 * (end != "t")
            if end != " ":
                break
        assert (batch.reward[time % 7], batch.discount[time % 7]) == (total, discount)


def test_the_sum_tree_does_not_drift_or_draw_an_empty_slot():
    def churn(tree, key):
        positions = jax.random.randint(key, (10,), 0, 3)
        return tree.updated(positions, jax.random.uniform(key, (10,)) + 1e8 * (positions[0] == 0)), None

    tree, _ = jax.lax.scan(churn, Priorities.empty(1000).added(jnp.arange(3)), jax.random.split(KEY, 10_000))
    tree = tree.updated(jnp.arange(3), jnp.array([1.0, 2, 4]))
    assert tree.total == 7
    assert tree.draw(KEY, 10_000)[0].max() == 2


def test_a_new_row_gets_the_largest_priority():
    tree = Priorities.empty(10).updated(jnp.arange(2), jnp.array([0.5, 2.5])).added(jnp.array([2]))
    assert tree.total == 5.5


@given(st.dictionaries(st.integers(0, 1999), st.floats(0.125, 8, width=32), min_size=4, max_size=4))
def test_draws_follow_priorities(wanted):
    tree = jax.jit(Priorities.updated)(
        Priorities.empty(2000), np.array([*wanted]), np.float32([*wanted.values()])
    )
    positions, priorities = map(np.asarray, jax.jit(Priorities.draw, static_argnums=2)(tree, KEY, 1000))
    assert priorities.tolist() == [wanted[position] for position in positions]
    for position, priority in wanted.items():
        assert (positions == position).mean() == pytest.approx(priority / sum(wanted.values()), abs=0.003)


def test_importance_weights_multiply_example_by_example():
    weight = importance_weights(jnp.array([1.0, 3.0]), 1.0)
    np.testing.assert_allclose(weight, [1, 1 / 3])
    assert Batch(*[None] * 6, weight).mean(jnp.array([3.0, 6.0])) == pytest.approx(2.5)
