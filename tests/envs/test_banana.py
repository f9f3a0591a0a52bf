import os
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import ImageColor

from bowstring.envs import banana_picture
from bowstring.envs.banana import BACKWARD, FORWARD, LEFT, RIGHT, Banana, State

ENV, KEY = Banana(), jax.random.key(0)
step = jax.jit(ENV.step)
YELLOW, WALL, BLUE, NOTHING = np.eye(4).tolist()
AHEAD = 1


def scene(position=(0, 0), heading=0, yellow=(), blue=()):
    """The agent at rest among the given bananas; all others are far outside the arena."""
    bananas = np.full((2, 2, 30), 1000, np.float32)
    for colour, places in enumerate([yellow, blue]):
        bananas[:, colour, : len(places)] = np.reshape(places, (-1, 2)).T
    still, landed = np.zeros(2, np.float32), np.zeros((2, 30), np.int32)
    return State(np.float32(position), still, np.float32(np.radians(heading)), bananas, landed)


def play(state, actions):
    outcomes = []
    for action in actions:
        state, outcome = jax.device_get(step(state, action, KEY))
        outcomes.append(outcome)
    return state, outcomes


def rays(state):
    """What the agent sees after turning away and back."""
    return play(state, [LEFT, RIGHT])[1][-1].observation[:35].reshape(7, 5)


@pytest.mark.parametrize(("ray", "degrees_left"), list(enumerate([-70, 0, 70, -45, 45, -20, 20])))
def test_each_ray_looks_its_own_way(ray, degrees_left):
    angle = np.radians(100 + degrees_left)
    seen = rays(scene(heading=100, yellow=[(21.5 * np.cos(angle), 21.5 * np.sin(angle))]))
    np.testing.assert_allclose(seen[ray], [*YELLOW, 20 / 50], atol=1e-5)
    assert seen[:, 0].sum() == 1


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        (scene(yellow=[(30, 0)], blue=[(11.5, 0)]), [*BLUE, 10 / 50]),
        (scene(blue=[(10, 1.2)]), [*BLUE, (10 - 0.9) / 50]),
        (scene((20, 0), yellow=[(10, 0)], blue=[(30, 1.6)]), [*WALL, 30 / 50]),
        (scene((-20, 0), yellow=[(40, 0)]), [*NOTHING, 0]),
        (scene((0, -40), heading=-30), [*WALL, 20 / 50]),
    ],
    ids=["first hit", "off centre", "behind and beside", "too far", "slanted wall"],
)
def test_what_the_ray_ahead_sees(state, expected):
    np.testing.assert_allclose(rays(state)[AHEAD], expected, atol=1e-5)


@pytest.mark.parametrize(("action", "sign"), [(FORWARD, 1), (BACKWARD, -1)])
def test_top_speed_is_where_thrust_and_drag_balance(action, sign):
    _, outcomes = play(scene(heading=40), [action] * 15)
    top_speed = (0.99 * 2 - 0.2) / (1 - 0.99 * 0.85)
    np.testing.assert_allclose(outcomes[-1].observation[35:], [0, sign * top_speed], atol=1e-3)


def test_a_turn_is_thirty_degrees_and_the_agent_slides_outwards():
    state, outcomes = play(scene(), [FORWARD] * 5 + [LEFT])
    rightward, forward = outcomes[-1].observation[35:]
    assert np.degrees([state.heading, np.arctan2(rightward, forward)]) == pytest.approx([30, 30], abs=1e-3)


def test_a_wall_stops_only_the_motion_into_it():
    state, outcomes = play(scene((48, 0), heading=45), [FORWARD] * 10)
    assert (state.position[0], state.velocity[0], outcomes[-1].reward) == (49, 0, 0)
    assert state.velocity[1] > 5


@pytest.mark.parametrize(("colour", "reward"), [("yellow", 1), ("blue", -1)])
def test_a_banana_pays_once_and_is_dropped_elsewhere(colour, reward):
    state, outcomes = play(scene(**{colour: [(3, 1.5), (3, -1.7)]}), [FORWARD] * 6)
    assert [outcome.reward for outcome in outcomes if outcome.reward] == [reward]
    dropped, missed = state.bananas[:, int(reward < 0), :2].T
    assert dropped.tolist() != [3, 1.5]
    assert np.abs(dropped).max() <= 45
    assert missed == pytest.approx([3, -1.7])


def test_a_falling_banana_is_out_of_reach_and_sight_for_eight_steps():
    state, _ = play(scene(yellow=[(1, 0)]), [LEFT])
    _, outcomes = play(state._replace(bananas=scene(yellow=[(1, 0)]).bananas), [RIGHT, LEFT] * 5)
    assert [outcome.reward for outcome in outcomes] == [0] * 8 + [1, 0]
    assert not any(outcome.observation[0:35:5].any() for outcome in outcomes[:7])


reset_all, step_all = jax.jit(jax.vmap(ENV.reset)), jax.jit(jax.vmap(ENV.step))


def run_episodes(act, epsilon, count=200):
    """The returns and all observations of a policy that acts at random with chance `epsilon`."""
    rng, keys = np.random.default_rng(0), jax.random.split(KEY, (301, count))
    state, first = reset_all(keys[0])
    returns, observations = np.zeros(count), [np.asarray(first)]
    for step_keys in keys[1:]:
        actions = np.where(rng.random(count) < epsilon, rng.integers(4, size=count), act(observations[-1]))
        state, outcome = step_all(state, actions, step_keys)
        returns += np.asarray(outcome.reward)
        observations.append(np.asarray(outcome.observation))
    return returns, np.concatenate(observations)


def unity_policy(author):
    weights = dict(np.load(Path(os.environ["BOWSTRING_TEST_DATA"], "banana", f"{author}.npz")))

    def act(values):
        for layer in "01":
            values = np.maximum(values @ weights[f"w{layer}"] + weights[f"b{layer}"], 0)
        return (values @ weights["w2"] + weights["b2"]).argmax(axis=1)

    return act


def test_a_random_policy_scores_nothing_and_stays_in_the_space():
    returns, observations = run_episodes(lambda _: FORWARD, epsilon=1)
    assert returns.any()
    assert returns.mean() == pytest.approx(0, abs=0.3)
    space = ENV.observation_space
    assert ((space.low <= observations) & (observations <= space.high)).all()
    assert (observations[:, :35].reshape(-1, 5)[:, :4].sum(axis=1) == 1).all()


@pytest.mark.skipif("BOWSTRING_TEST_DATA" not in os.environ, reason="BOWSTRING_TEST_DATA is not set")
@pytest.mark.parametrize("author", ["adrelf", "giakoumidis"])
def test_networks_trained_on_the_unity_build_score_as_they_did_there(author):
    returns, _ = run_episodes(unity_policy(author), epsilon=0.05)
    assert 12 <= returns.mean() <= 16


def test_the_picture_shows_bananas_and_rays_with_north_up():
    picture = banana_picture.render(ENV, scene(heading=90, yellow=[(0, 30)], blue=[(-30, -30)]))

    def colour_at(x, y):
        row, column = round(240 - y * 480 / 102), round(240 + x * 480 / 102)
        return picture[row, column - 1 : column + 2].max(axis=0).tolist()

    assert colour_at(0, 30) == colour_at(0, 15) == list(ImageColor.getrgb(banana_picture.YELLOW))
    assert colour_at(-30, -30) == list(ImageColor.getrgb(banana_picture.BLUE))
    assert colour_at(0, 40) == list(ImageColor.getrgb(banana_picture.FLOOR))
