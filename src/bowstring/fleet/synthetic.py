"""A made-up bridge inventory in FHWA's layout, for trying the commands. No bridge in it exists."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from bowstring.core.errors import UsageError
from bowstring.fleet.default_model import PLANNING_RATINGS
from bowstring.fleet.model_file import complete_model

YEARS = (2015, 2017, 2019, 2021, 2023, 2025)
RATES = np.array([0.16, 0.10, 0.07, 0.055, 0.05, 0.07, 0.0])
"""The true yearly rate of falling from each rating, 9 down to 3, before the material's factor."""
MATERIAL_FACTORS = {1: 0.85, 3: 1.3, 5: 0.85}  # item 43A: concrete, steel, prestressed concrete
FIRST_RATINGS = (0.08, 0.20, 0.34, 0.25, 0.11, 0.015, 0.005)
RENEWAL_CHANCE = 0.25  # that a bridge rated 5 or lower is renewed between two files
STREAMS = ("ALDER", "BIRCH", "CEDAR", "HAZEL", "MAPLE", "O'DELL", "ROWAN", "WILLOW")


def inventories(bridges: int = 600, seed: int = 0) -> Iterator[tuple[int, pd.DataFrame]]:
    """The same fleet every second year, wearing at `RATES` and with some of the worst renewed."""
    random = np.random.default_rng(seed)
    nhs = random.random(bridges) < 0.3
    material = random.choice(list(MATERIAL_FACTORS), bridges)
    factor = pd.Series(material).map(MATERIAL_FACTORS).to_numpy()
    road, along = random.integers(12, size=bridges), random.random(bridges)
    ends = random.random((2, 12, 2))
    place = (
        ends[0, road]
        + along[:, None] * (ends[1, road] - ends[0, road])
        + random.normal(0, 0.015, (bridges, 2))
    )
    month = random.integers(1, 13, bridges)
    fleet = pd.DataFrame(
        {
            "STATE_CODE_001": "99",
            "STRUCTURE_NUMBER_008": [f"SYN{number:04d}" for number in range(1, bridges + 1)],
            "RECORD_TYPE_005A": 1,
            "COUNTY_CODE_003": np.where(place[:, 1] < 0.5, "001", "003"),
            "FEATURES_DESC_006A": [f"'{name} CREEK'" for name in random.choice(STREAMS, bridges)],
            "FACILITY_CARRIED_007": [f"'EXAMPLE ROUTE {number + 1}'" for number in road],
            "LAT_016": _packed(40 + place[:, 0]),
            "LONG_017": _packed(99 + 1.6 * place[:, 1]),
            "DETOUR_KILOS_019": np.ceil(random.lognormal(1.8, 0.8, bridges)).astype(int),
            "OWNER_022": np.where(nhs | (random.random(bridges) < 0.4), "01", "02"),
            "ADT_029": random.lognormal(np.where(nhs, 9.3, 6.8), 0.9).astype(int),
            "APPR_WIDTH_MT_032": 9.0,
            "STRUCTURE_KIND_043A": material,
            "STRUCTURE_LEN_MT_049": (6.1 + random.lognormal(np.where(nhs, 3.9, 2.8), 1.0)).round(1),
            "DECK_WIDTH_MT_052": random.uniform(8, np.where(nhs, 22, 12)).round(1),
            "HIGHWAY_SYSTEM_104": nhs.astype(int),
        }
    )
    state = random.choice(len(RATES), bridges, p=FIRST_RATINGS)
    for year in YEARS:
        rating = 9 - state
        parts = np.minimum(rating[:, None] + random.integers(2, size=(bridges, 3)), 9)
        parts[np.arange(bridges), random.integers(3, size=bridges)] = rating
        ratings = dict(
            zip(("DECK_COND_058", "SUPERSTRUCTURE_COND_059", "SUBSTRUCTURE_COND_060"), parts.T, strict=True)
        )
        yield (
            year,
            fleet.assign(**ratings, CULVERT_COND_062="N", DATE_OF_INSPECT_090=100 * month + year % 100),
        )
        renewed = (rating <= 5) & (random.random(bridges) < RENEWAL_CHANCE)
        time_left = np.full(bridges, 2.0)
        for _ in RATES:
            time_left -= random.exponential(size=bridges) / (RATES[state] * factor).clip(1e-12)
            state = state + (time_left > 0)
        state[renewed] = random.integers(3, size=renewed.sum())


def _packed(degrees: np.ndarray) -> np.ndarray:
    """DDMMSSss."""
    minutes, hundredths = np.divmod(np.rint(degrees * 360_000).astype(int), 6000)
    return minutes // 60 * 1_000_000 + minutes % 60 * 10_000 + hundredths


def write_example(folder: str | Path = "fleet-example") -> list[Path]:
    """Write the synthetic inventories, the default model and a table of committed projects."""
    folder = Path(folder)
    files = {
        f"inventory-{year}.txt": table.to_csv(index=False, lineterminator="\n")
        for year, table in inventories()
    }
    heading = "Bowstring's default model. Every number is an assumption: put your own in its place."
    files["model.yaml"] = complete_model({}, PLANNING_RATINGS, "the default model").as_yaml(heading)
    files["committed.csv"] = "bridge,year,treatment,cost\nSYN0007,0,rehabilitate,900000\nSYN0042,2,replace,\n"
    paths = [folder / name for name in files]
    for path in filter(Path.exists, paths):
        raise UsageError(f"{path} already exists. Choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths:
            path.write_text(files[path.name], encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write in {folder}: {error.strerror}.") from error
    return paths
