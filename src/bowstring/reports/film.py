"""Episodes as labelled pictures, side by side, and those as a GIF."""

import functools
import inspect
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import gymnasium as gym
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bowstring.core.errors import UsageError, import_extra
from bowstring.core.files import replacing, writing_to
from bowstring.core.keys import Purpose, gymnasium_seed
from bowstring.reports.playing import Chooser, Thinned, at_random, greedily, play
from bowstring.reports.window import sdl_kept_quiet
from bowstring.training.evaluation import codec_for
from bowstring.training.interfaces import time_limit_of
from bowstring.training.sources import Source
from bowstring.training.trained_policy import TrainedPolicy

DEFAULT_MAX_STEPS = 1000
DEFAULT_FPS = 30
GIF_PANEL, WINDOW_PANEL = 400, 600  # the longer side, in pixels
NARROWEST_PANEL, CAPTION_HEIGHT, GAP = 300, 48, 6
PAPER, INK, FAINT_INK = "#ffffff", "#1f2933", "#56616d"

MOST_GIF_FRAMES = 400
# Browsers slow down any frame that asks for less than the shortest time.
SHORTEST_FRAME_MS, LONGEST_GIF_MS, LAST_FRAME_MS = 20, 40_000, 1500


class Film:
    """Iterating plays the episodes. Each player has an environment of its own, and all get the same seeds."""

    def __init__(
        self,
        policy: TrainedPolicy,
        players: Mapping[str, gym.Env],
        episodes: int,
        seed: int,
        max_steps: int | None,
        side: int,
    ) -> None:
        first = next(iter(players.values()))
        self._players, self._episodes, self._seed, self._side = players, episodes, seed, side
        self._codec = codec_for(policy, first)
        self._choosers: list[Chooser] = [greedily(policy), at_random(self._codec, seed)]
        self._max_steps = max_steps or time_limit_of(first) or DEFAULT_MAX_STEPS
        self.fps: float = first.metadata.get("render_fps") or DEFAULT_FPS
        self.returns: list[list[float]] = [[] for _ in players]
        """Each player's return in each episode that has been played to its end."""

    def __iter__(self) -> Iterator[Image.Image]:
        for episode in range(self._episodes):
            takes = [self._panels(player, episode) for player in range(len(self._players))]
            panels = [next(take) for take in takes]
            yield _side_by_side(panels)
            while any(newer := [next(take, None) for take in takes]):
                panels = [new or old for new, old in zip(newer, panels, strict=True)]
                yield _side_by_side(panels)

    def _panels(self, player: int, episode: int) -> Iterator[Image.Image]:
        label, env = list(self._players.items())[player]
        seed, total = gymnasium_seed(self._seed, Purpose.EVALUATE, episode), 0.0
        for moment in play(env, self._codec, self._choosers[player], seed, self._max_steps):
            total += float(moment.rewards.sum())
            place = f"episode {episode + 1}, " * (self._episodes > 1) + f"step {moment.step:,}"
            yield _panel(_rendered(env), self._side, label, place + ", ended" * moment.is_last, total)
        self.returns[player].append(total)


@contextmanager
def cameras(source: Source, count: int = 1) -> Iterator[list[gym.Env]]:
    """Environments that render pictures."""
    with source.opened() as (env,):
        is_ready, modes = env.render_mode == "rgb_array", env.metadata.get("render_modes") or ()
    if not is_ready:
        if "rgb_array" not in modes:
            raise UsageError("This environment cannot be watched: 'rgb_array' is not among its render_modes.")
        if not (source.id or _takes_render_mode(source.given)):
            raise UsageError(
                "To watch this environment, make it with render_mode='rgb_array'. For a compiled Env, pass "
                "bowstring.envs.adapter.GymnasiumAdapter(env, 'rgb_array', draw)."
            )
        source = Source(source.factory, {"render_mode": "rgb_array"})
    with sdl_kept_quiet(), source.opened(count) as envs:
        envs[0].reset(seed=0)
        _rendered(envs[0])
        yield envs


def write_gif(pictures: Iterable[Image.Image], fps: float, path: Path) -> None:
    """A long film loses frames evenly and plays faster. The last frame, with the returns, always stays."""
    kept: Thinned[Image.Image] = Thinned(MOST_GIF_FRAMES)
    for last in pictures:
        kept.offer(last)
    frames = [*kept.items, last]
    milliseconds = max(SHORTEST_FRAME_MS, min(1000 * kept.stride / fps, LONGEST_GIF_MS / len(frames)))
    # With one palette and no dithering, only what moves is stored for each frame.
    swatch = np.concatenate([np.asarray(frame) for frame in frames[:: -max(1, len(frames) // 6)]])
    palette = Image.fromarray(swatch).quantize(96, Image.Quantize.MAXCOVERAGE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    durations = [int(round(milliseconds, -1))] * len(rest) + [LAST_FRAME_MS]
    with writing_to(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            first.save(scratch, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)


def _takes_render_mode(function: object) -> bool:
    parameters = inspect.signature(function).parameters if callable(function) else {}
    return any(name == "render_mode" or each.kind is each.VAR_KEYWORD for name, each in parameters.items())


def _rendered(env: gym.Env) -> Image.Image:
    try:
        pixels: np.ndarray = np.asarray(env.render())
    except gym.error.DependencyNotInstalled as error:
        import_extra("pygame", "watch")
        raise UsageError(f"The environment cannot draw itself: {error}") from error
    if pixels.ndim != 3 or pixels.shape[-1] not in (3, 4):
        raise UsageError(f"The environment's render() gave shape {pixels.shape}, not [height, width, 3].")
    return Image.fromarray(pixels.astype(np.uint8)).convert("RGB")


def _panel(picture: Image.Image, side: int, label: str, place: str, total: float) -> Image.Image:
    """The picture under its caption. A small one grows by a whole factor, so that its pixels stay sharp."""
    scale = side / max(picture.size)
    scale, resampling = (
        (int(scale), Image.Resampling.NEAREST) if scale >= 1 else (scale, Image.Resampling.HAMMING)
    )
    picture = picture.resize([max(1, round(scale * size)) for size in picture.size], resampling)
    panel = Image.new("RGB", (max(picture.width, NARROWEST_PANEL), picture.height + CAPTION_HEIGHT), PAPER)
    panel.paste(picture, ((panel.width - picture.width) // 2, CAPTION_HEIGHT))
    pen = ImageDraw.Draw(panel)
    pen.text((8, 4), label, INK, _font(18))
    pen.text((8, 42), place, FAINT_INK, _font(14), anchor="ls")
    score = f"{total:,.0f}" if total.is_integer() else f"{total:,.1f}"
    pen.text((panel.width - 8, 42), f"return {score}", INK, _font(16), anchor="rs")
    return panel


def _side_by_side(panels: list[Image.Image]) -> Image.Image:
    width, height = panels[0].size
    picture = Image.new("RGB", (len(panels) * (width + GAP) - GAP, height), PAPER)
    for index, panel in enumerate(panels):
        picture.paste(panel, (index * (width + GAP), 0))
    return picture


_font = functools.cache(ImageFont.load_default)
