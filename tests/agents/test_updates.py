"""Single steps of learning, driven by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from probes import assert_same, plain_lens, plain_task, steps_of

import bowstring
from bowstring.agents.repetition import minibatch_epochs, shuffles
from bowstring.core.block import Block
from bowstring.core.observations import Observation
from bowstring.core.schedules import Clock
from bowstring.networks.layers import with_noise
from bowstring.replay.batches import Batch

KEY = jax.random.key(0)


def clock(step=1000):
    return Clock(jnp.int32(step), jnp.float32(0), KEY)


def block_of(task, steps, first_step=0):
    return Block(steps, plain_lens(task), jnp.int32(first_step), clock(first_step + steps.reward.size))


def test_noise_is_redrawn_for_collection_and_absent_from_greedy_values():
    task = plain_task()
    agent = bowstring.DQN(noisy=True, hidden=(8,), buffer_size=10).fitted(task)
    policy = agent.policy(agent.init(task, KEY))
    policy = jax.tree.map_with_path(
        lambda path, leaf: (
            0 * leaf if jax.tree_util.keystr(path).endswith(("output.weight", "output.bias")) else leaf
        ),
        policy,
    )
    observation = Observation(jnp.ones((1, 1)))
    np.testing.assert_array_equal(policy.predict(observation).mean, 0)

    def gap(key):
        return jnp.diff(with_noise(policy, key).predict(observation).mean).sum()

    keys = jax.random.split(KEY, 200)
    actions = jax.jit(jax.vmap(lambda key: agent.explore(policy, observation, key, clock())))(keys)
    assert 0.3 < actions.mean() < 0.7
    assert len(np.unique(jax.jit(jax.vmap(gap))(keys))) > 190


@pytest.mark.parametrize(("double", "expected"), [(False, 5.0), (True, 2.0)])
def test_double_values_the_online_choice_with_the_target(double, expected):
    task = plain_task()
    agent = bowstring.DQN(double=double, hidden=(), layer_norm=False)
    networks = agent.init_networks(task, KEY)

    def with_values(network, values):
        return jax.tree.map(lambda leaf: jnp.array(values) if leaf.ndim == 1 else 0 * leaf, network)

    online = type(networks.online).of(with_values(networks.target, [9.0, 1.0]))
    networks = networks._replace(online=online, target=with_values(networks.target, [2.0, 5.0]))
    seen = Observation(jnp.ones((1, 1)))
    batch = Batch(seen, jnp.zeros((1, 1), int), jnp.zeros(1), jnp.ones(1), seen, seen)
    assert jax.jit(agent.update)(networks, batch, KEY, clock())[2]["value"] == expected


class CountsSyncs(bowstring.DQN):
    def init_networks(self, task, key):
        return jnp.zeros(())

    def notice(self, networks, block):
        return networks

    def update(self, networks, batch, key, clock):
        return networks, batch.reward, {}

    def follow(self, networks, share):
        return networks + share


@pytest.mark.parametrize("envs", [1, 3, 10])
def test_no_sync_or_update_is_skipped(envs):
    task = plain_task(envs)
    agent = CountsSyncs(target_sync=501, train_every=10, n_envs=envs, learning_starts=0, buffer_size=100)
    steps = steps_of(np.zeros((agent.block_length, envs)))

    def learn(state, first_step):
        state, metrics = agent.learn(state, block_of(task, steps, first_step), KEY)
        return state, metrics["updates"]

    state, updates = jax.lax.scan(learn, agent.init(task, KEY), np.arange(0, 5010, steps.reward.size))
    assert (state.networks, updates.sum()) == (10, 501)


def test_a_rollout_of_65_equal_advantages_keeps_the_weights_finite():
    task, agent = plain_task(), bowstring.PPO(rollout_steps=65, batch_size=64, hidden=(4,), epochs=2)
    block = block_of(task, steps_of(np.zeros(65), reward=1.0, terminated=True))
    state, metrics = jax.jit(agent.learn)(agent.init(task, KEY), block, KEY)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((state, metrics)))


@pytest.mark.parametrize(("ending", "expected"), [("truncated", [1.75, 3, 1]), ("terminated", [1.25, 1, 1])])
def test_advantages_bootstrap_at_a_time_limit_but_stop_there(ending, expected):
    task, agent = plain_task(), bowstring.A2C(gamma=0.5, gae_lambda=0.5, hidden=())
    # With no hidden layer and a weight of 1, the critic's value is the observation itself.
    state = jax.tree.map(lambda leaf: jnp.ones_like(leaf) * (leaf.ndim == 2), agent.init(task, KEY))
    steps = steps_of([0, 0, 0], 1.0, [0, 4, 0], **{ending: [False, True, False]})
    np.testing.assert_allclose(agent.rollout(state, steps).advantage, expected)


def test_reinforce_waits_for_the_episode_to_end_and_uses_each_step_once():
    task = plain_task()
    agent = bowstring.REINFORCE(rollout_steps=2, hidden=(), gamma=1.0)
    learn, first = jax.jit(agent.learn), agent.init(task, KEY)
    going, ending = (block_of(task, steps_of([0, 0], 1.0, terminated=[False, end])) for end in (False, True))
    first = jax.tree.map(jnp.zeros_like, first)
    waiting, metrics = learn(first, going, KEY)
    assert not metrics["updates"]
    assert_same(agent.policy(waiting), agent.policy(first))
    learned, metrics = learn(waiting, ending, KEY)
    assert metrics["loss"] == pytest.approx(np.mean(np.square([4, 3, 2, 1])) / 2)
    assert not learn(learned, going, KEY)[1]["updates"]


def test_sarsa_bootstraps_from_the_action_really_taken():
    task = plain_task(categories=2)
    results = {}
    for agent in (bowstring.SARSA(lr=1.0, gamma=1.0, epsilon=0.0), bowstring.QLearning(lr=1.0, gamma=1.0)):
        state = agent.init(task, KEY)
        state = state._replace(
            table=jax.tree.map(lambda _: jnp.array([[[0.0, 0.0]], [[3.0, 7.0]]]), state.table)
        )
        for steps in (steps_of([0]), steps_of([1], 3.0, [0], terminated=True)):
            state, _ = jax.jit(agent.learn)(state, block_of(task, steps), KEY)
        results[type(agent).__name__] = state.table.q[0, 0, 0]
    assert results == {"SARSA": 3, "QLearning": 7}


@pytest.mark.parametrize("size", [1, 65, 1024])
def test_shuffles_are_permutations_that_differ(size):
    orders = np.asarray(shuffles(KEY, 4, size))
    assert (np.sort(orders) == np.arange(size)).all()
    assert len({tuple(order) for order in orders}) == min(size, 4)


def test_neighbours_share_a_minibatch_no_more_than_by_chance():
    minibatch = np.argsort(shuffles(KEY, 200, 1024)) // 256
    assert (minibatch[:, 1:] == minibatch[:, :-1]).mean() == pytest.approx(0.25, abs=0.01)


def test_each_epoch_sees_each_sample_once():
    seen, metrics = minibatch_epochs(
        lambda seen, rows: (seen.at[rows].add(1), {}), jnp.zeros(12), jnp.arange(12), 4, 5, KEY
    )
    assert (seen == 5).all()
    assert metrics["updates"] == 15
