"""The Banana arena from above, with the rays that the agent sees along."""

import jax
import numpy as np
from PIL import Image, ImageDraw

from bowstring.envs.banana import RAY_ANGLES, RAY_LENGTH, SIGHT_RADIUS, WALL, Banana, State, observe

SIDE = 480
# Pillow draws jagged edges, so the picture is drawn this many times larger and then reduced.
OVERSAMPLING = 2
PIXELS_PER_UNIT = OVERSAMPLING * SIDE / (2 * WALL + 2)

FLOOR, STONE, YELLOW, BLUE, FAINT, WHITE = "#20262e", "#aab2bd", "#f7d038", "#4a8cf7", "#4b5561", "#ffffff"
RAY_COLOURS = (YELLOW, STONE, BLUE, FAINT)

_observe = jax.jit(observe)


def render(env: Banana, state: State) -> np.ndarray:
    """Each ray has the colour of what it meets. A banana that is still falling is a ring."""
    rays = np.asarray(_observe(state))[:-2].reshape(len(RAY_ANGLES), 5)
    position, _, heading, bananas, falling = map(np.asarray, state)

    def from_agent(angle: float, distance: float) -> tuple[float, float]:
        return _pixel(*position + distance * np.array([np.cos(heading + angle), np.sin(heading + angle)]))

    picture = Image.new("RGB", (OVERSAMPLING * SIDE,) * 2, STONE)
    pen = ImageDraw.Draw(picture)
    pen.rectangle([_pixel(-WALL, WALL), _pixel(WALL, -WALL)], FLOOR)
    for angle, (*kinds, missed, distance) in zip(RAY_ANGLES, rays, strict=True):
        end = from_agent(angle, RAY_LENGTH * (1 if missed else distance))
        pen.line([_pixel(*position), end], RAY_COLOURS[np.argmax([*kinds, missed])], width=4)
    for colour, xs, ys, waits in zip((YELLOW, BLUE), *bananas, falling, strict=True):
        for x, y, wait in zip(xs, ys, waits, strict=True):
            pen.circle(_pixel(x, y), SIGHT_RADIUS * PIXELS_PER_UNIT, None if wait else colour, colour, 2)
    pen.polygon([from_agent(0, 2.6), from_agent(2.4, 2.2), _pixel(*position), from_agent(-2.4, 2.2)], WHITE)
    return np.array(picture.reduce(OVERSAMPLING))


def _pixel(x: float, y: float) -> tuple[float, float]:
    centre = OVERSAMPLING * SIDE / 2
    return centre + PIXELS_PER_UNIT * float(x), centre - PIXELS_PER_UNIT * float(y)
