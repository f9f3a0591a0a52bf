"""Deep Sea (Osband et al., "Behaviour Suite for Reinforcement Learning", 2020): a test of exploration.

A diver starts in the top left cell of a square grid and sinks one row a step, to the left or to the right.
The treasure lies beyond the bottom right cell, so one of the 2^size ways down finds it, and every step along
that way costs a little.
"""

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Float, Int, PRNGKeyArray
from pydantic import Field

from bowstring.core.env import Env, Outcome
from bowstring.core.validation import Settings, validated

Cell = Int[Array, "2"]
"""The diver's row and column."""


class DeepSea(Env):
    rightward_action: Int[Array, "size size"]
    """Random for each cell, so that a liking for one action finds nothing."""

    @property
    def size(self) -> int:
        return len(self.rightward_action)

    @property
    def observation_space(self) -> spaces.Box:
        return spaces.Box(0, 1, (self.size, self.size), np.float32)

    @property
    def action_space(self) -> spaces.Discrete:
        return spaces.Discrete(2)

    @property
    def time_limit(self) -> int:
        return self.size

    def reset(self, key: PRNGKeyArray) -> tuple[Cell, Array]:
        cell = jnp.zeros(2, jnp.int32)
        return cell, self._observe(cell)

    def step(self, state: Cell, action: Array, key: PRNGKeyArray) -> tuple[Cell, Outcome]:
        row, column = state
        last = self.size - 1
        rightward = action == self.rightward_action[row, column]
        reward = jnp.float32(rightward) * (jnp.float32(column == last) - 0.01 / self.size)
        cell = jnp.stack([row + 1, jnp.clip(jnp.where(rightward, column + 1, column - 1), 0, last)])
        return cell, Outcome(self._observe(cell), reward, row == last)

    def _observe(self, cell: Cell) -> Float[Array, "size size"]:
        """One-hot, and so all zeros once the diver is below the last row."""
        indices = jnp.arange(self.size)
        return jnp.float32((indices[:, None] == cell[0]) & (indices == cell[1]))


class _Arguments(Settings):
    size: int = Field(ge=2, le=100)
    """Limited because every stored observation has size^2 numbers."""
    mapping_seed: int = Field(ge=0, lt=2**32)


def deep_sea(size: int = 30, mapping_seed: int = 0) -> DeepSea:
    """A sea `size` cells deep and wide, in which `mapping_seed` decides which action moves right where."""
    arguments = validated(_Arguments, {"size": size, "mapping_seed": mapping_seed}, "DeepSea-v0")
    # NumPy never changes RandomState's stream, so a saved policy meets the same sea after an upgrade.
    coins = np.random.RandomState(arguments.mapping_seed).binomial(1, 0.5, (arguments.size, arguments.size))
    return DeepSea(jnp.asarray(coins, jnp.int32))


def render(env: DeepSea, state: Cell) -> np.ndarray:
    """The water within reach, darker with depth; the treasure in gold and the diver in white."""
    rock, shallows, depths, gold, white = (70, 62, 58), (90, 170, 220), (12, 36, 90), (250, 200, 40), 255
    water = np.linspace(shallows, depths, env.size)[:, None]
    cells = np.where(np.tri(env.size, dtype=bool)[..., None], water, rock).astype(np.uint8)
    cells[-1, -1] = gold
    row, column = np.asarray(state)
    cells[min(row, env.size - 1), column] = white
    pixels_per_cell = 480 // env.size
    return cells.repeat(pixels_per_cell, axis=0).repeat(pixels_per_cell, axis=1)
