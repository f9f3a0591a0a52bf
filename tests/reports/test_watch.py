import json
import os
import sys

import gymnasium as gym
import numpy as np
import pygame
import pytest
from gymnasium import spaces
from PIL import Image
from random_policies import random_policy

import bowstring
from bowstring.api.watch import SHIPPED_POLICY
from bowstring.cli.main import main
from bowstring.reports.film import write_gif
from bowstring.reports.playing import at_random
from bowstring.reports.window import Window


class Lamp(gym.Env):
    """Pays the action's number, and brightens for six steps."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1000}
    observation_space, action_space = spaces.Discrete(7), spaces.Discrete(50)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return self.steps, float(action), self.steps == 6, False, {}

    def render(self):
        return np.full((4, 4, 3), 40 * self.steps, np.uint8)


class Dark(Lamp):
    metadata = {}


@pytest.fixture(scope="module")
def policy():
    return random_policy("q-learning", Lamp.observation_space, Lamp.action_space)


@pytest.fixture
def no_display(monkeypatch):
    monkeypatch.delenv("SDL_VIDEODRIVER", raising=False)
    monkeypatch.setattr(pygame.display, "init", lambda: None)
    monkeypatch.setattr(pygame.display, "get_driver", lambda: "offscreen")


@pytest.fixture
def shown(monkeypatch):
    """The brightness in the middle of each picture that a window shows."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    seen = []
    monkeypatch.setattr(
        pygame.display, "flip", lambda: seen.append(pygame.display.get_surface().get_at((150, 200)).r)
    )
    return seen


def test_a_gif_shows_every_step_beside_random_play(policy, tmp_path):
    viewing = bowstring.watch(policy, Lamp, gif=tmp_path / "new" / "lamp.gif", beside_random=True)
    assert viewing.returns == [sum(map(policy.act, range(6)))] != viewing.random_returns
    with Image.open(viewing.gif) as gif:
        assert gif.n_frames == 7
        gif.seek(3)
        assert [gif.convert("L").getpixel((x, 200)) for x in (200, 600)] == [120, 120]


def test_a_long_film_is_thinned_and_keeps_its_end(tmp_path):
    write_gif((Image.new("RGB", (2, 2), (n % 256, 0, n // 12)) for n in range(3001)), 50, tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames <= 401
        gif.seek(gif.n_frames - 1)
        assert gif.convert("RGB").getpixel((0, 0)) == (3000 % 256, 0, 250)


def test_the_shipped_policy_needs_no_extra_and_plays_well(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "pygame", None)
    assert main(["watch", "--gif", str(tmp_path / "a.gif"), "--max-steps", "5", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["gif"] == str(tmp_path / "a.gif")
    assert bowstring.evaluate(SHIPPED_POLICY, episodes=10).mean > 2  # random play scores about 0


def test_the_episodes_are_those_that_are_evaluated(tmp_path):
    env = gym.make("CartPole-v1")
    policy = random_policy("dqn", env.observation_space, env.action_space)
    watched = bowstring.watch(policy, "CartPole-v1", gif=tmp_path / "a.gif", episodes=4, seed=3, max_steps=30)
    assert (
        watched.returns == bowstring.evaluate(policy, "CartPole-v1", 4, seed=3, max_steps=30).returns.tolist()
    )
    assert len(set(watched.returns)) > 1


def test_a_window_shows_every_step(policy, shown):
    bowstring.watch(policy, Lamp)
    assert shown == [0, 40, 80, 120, 160, 200, 240]


def test_closing_the_window_stops_the_show(policy, shown, monkeypatch):
    monkeypatch.setattr(pygame.event, "get", lambda: [pygame.event.Event(pygame.QUIT)])
    assert bowstring.watch(policy, Lamp, episodes=100).returns == []
    assert shown == [0]


def test_random_play_obeys_the_mask():
    choose = at_random(random_policy("dqn", masked=True).codec, 0)
    assert {choose([None, np.array([[[True, False, False, True]]])]) for _ in range(30)} == {-1, 2}


def test_no_display(no_display):
    with pytest.raises(bowstring.UsageError, match="--gif"):
        Window()


def test_the_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pygame", None)
    pole = gym.make("CartPole-v1")
    policy = random_policy("dqn", pole.observation_space, pole.action_space)
    for gif in (None, tmp_path / "a.gif"):
        with pytest.raises(bowstring.UsageError, match=r'pip install ".\[watch\]"'):
            bowstring.watch(policy, "CartPole-v1", gif=gif)


@pytest.mark.parametrize(
    ("env", "words"), [(Dark, "cannot be watched"), (Lamp(), "make it with render_mode")]
)
def test_an_environment_that_does_not_render(policy, env, words, tmp_path):
    with pytest.raises(bowstring.UsageError, match=words):
        bowstring.watch(policy, env, gif=tmp_path / "a.gif")
    assert not any(tmp_path.iterdir())


def test_watching_while_training_writes_gifs_and_changes_nothing(no_display, tmp_path):
    watched = bowstring.train("q-learning", Lamp, steps=200, watch_every=100, out=tmp_path, progress=False)
    names = sorted(path.name for path in (tmp_path / "watch").iterdir())
    assert names == ["step-0000000100.gif", "step-0000000200.gif"]
    assert watched.episodes.equals(bowstring.train("q-learning", Lamp, steps=200, progress=False).episodes)


def test_watching_while_training_in_a_window(shown):
    bowstring.train("q-learning", Lamp, steps=200, watch_every=100, progress=False)
    assert len(shown) == 14


def test_training_does_not_start_if_it_cannot_be_watched(no_display, tmp_path):
    with pytest.raises(bowstring.UsageError, match="set out"):
        bowstring.train("q-learning", Lamp, watch_every=100)
    with pytest.raises(bowstring.UsageError, match="cannot be watched"):
        bowstring.train("q-learning", Dark, watch_every=100, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a screen")
def test_sdl_says_nothing_on_a_machine_with_no_screen(monkeypatch, capfd, tmp_path):
    for name in ("SDL_VIDEODRIVER", "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"):
        monkeypatch.delenv(name, raising=False)
    pygame.display.quit()
    policy = random_policy("q-learning", spaces.Discrete(16), spaces.Discrete(4))
    bowstring.watch(policy, "FrozenLake-v1", gif=tmp_path / "a.gif", max_steps=1)
    with pytest.raises(bowstring.UsageError, match="--gif"):
        Window()
    assert capfd.readouterr().err == ""
    assert "SDL_VIDEODRIVER" not in os.environ
