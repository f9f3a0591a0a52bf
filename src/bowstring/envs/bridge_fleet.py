"""`BridgeFleet-v0`: the benchmark of the public Markov Fleet project (tk-yasuno).

Its numbers are kept so that results compare. They are not realistic, and real inventories never use them.
"""

import math

import numpy as np
from pydantic import Field

from bowstring.core.errors import UsageError
from bowstring.core.validation import Settings, validated
from bowstring.envs.maintenance import FleetState, MaintenanceEnv
from bowstring.envs.maintenance_model import MaintenanceModel

MAX_BRIDGES = 1_000_000
YEARS = 30
STATES = ("good", "fair", "poor")
START = (0.70, 0.25, 0.05)
URBAN_WEIGHT, RURAL_WEIGHT = 1.5, 1.0
BENEFIT = ((3, -1, -3), (2, 0, -2), (5, 2, -1))
REWARD_PER_THOUSAND_DOLLARS = 0.001
# The cost in thousands of dollars, then the odds of each next state from good, from fair and from poor.
TREATMENTS = {
    "nothing": (0.0, ((99, 1, 0), (0, 98, 2), (0, 0, 100))),
    "major rehabilitation": (2279.69, ((87, 5, 8), (2, 97, 1), (21, 10, 68))),
    "rehabilitation": (1018.62, ((99, 1, 0), (0, 98, 2), (0, 0, 100))),
    "deck work": (766.76, ((87, 13, 0), (3, 97, 0), (0, 0, 100))),
    "deck replacement": (1005.71, ((95, 5, 0), (2, 97, 1), (6, 20, 74))),
    "widening": (3126.26, ((90, 8, 2), (2, 97, 1), (0, 17, 83))),
}

STATE_COLOURS = ((0, 158, 115), (240, 200, 66), (213, 94, 0))
BACKGROUND, PROGRESS_COLOUR = (255, 255, 255), (60, 70, 85)
PICTURE_WIDTH, PROGRESS_HEIGHT = 400, 8


class _Arguments(Settings):
    n_urban: int = Field(ge=0)
    n_rural: int = Field(ge=0)
    shared: bool


def bridge_fleet(n_urban: int = 20, n_rural: int = 80, shared: bool = True) -> MaintenanceEnv:
    """Urban bridges, then rural ones, for thirty years. `shared=False` gives the original flat layout."""
    given = validated(
        _Arguments, {"n_urban": n_urban, "n_rural": n_rural, "shared": shared}, "BridgeFleet-v0"
    )
    bridges = given.n_urban + given.n_rural
    if not 1 <= bridges <= MAX_BRIDGES:
        raise UsageError(f"BridgeFleet-v0 takes 1 to {MAX_BRIDGES:,} bridges, not {bridges:,}.")
    weight = np.array([URBAN_WEIGHT, RURAL_WEIGHT])
    cost = np.tile([cost for cost, _ in TREATMENTS.values()], (YEARS, len(weight), 1))
    odds = np.array([odds for _, odds in TREATMENTS.values()]).swapaxes(0, 1)
    model = MaintenanceModel(
        states=STATES,
        treatments=tuple(TREATMENTS),
        transition=np.stack([odds / odds.sum(-1, keepdims=True)] * len(weight)),
        eligible=np.ones((YEARS, len(weight), len(STATES), len(TREATMENTS)), bool),
        cost=cost,
        charge=REWARD_PER_THOUSAND_DOLLARS * cost,
        benefit=np.array(BENEFIT, float),
        weight=weight,
        final_value=np.zeros((len(weight), len(STATES))),
        discount=1.0,
        traits=weight[:, None],
        size=np.ones(bridges),
        group=np.repeat([0, 1], [given.n_urban, given.n_rural]),
        start=np.tile(START, (bridges, 1)),
    )
    return MaintenanceEnv(model, given.shared)


def render(env: MaintenanceEnv, state: FleetState) -> np.ndarray:
    """RGB: a square per bridge (green good, yellow fair, red poor) above a bar of the years gone."""
    condition = np.asarray(state.condition)
    columns = math.ceil(math.sqrt(len(condition)))
    cells = np.full((math.ceil(len(condition) / columns) * columns, 3), BACKGROUND, np.uint8)
    cells[: len(condition)] = np.array(STATE_COLOURS)[condition]
    side = max(1, PICTURE_WIDTH // columns)
    grid = cells.reshape(-1, columns, 3).repeat(side, axis=0).repeat(side, axis=1)
    if side >= 4:
        grid[side - 1 :: side] = grid[:, side - 1 :: side] = BACKGROUND
    bar = np.full((PROGRESS_HEIGHT, grid.shape[1], 3), BACKGROUND, np.uint8)
    bar[:, : grid.shape[1] * int(state.year) // env.model.years] = PROGRESS_COLOUR
    return np.concatenate([grid, bar])
