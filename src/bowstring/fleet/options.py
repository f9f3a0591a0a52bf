"""The options that each `bowstring fleet` command shares with its Python call."""

import re
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field, field_validator

from bowstring.core.errors import UsageError, suggestion
from bowstring.core.validation import Settings
from bowstring.fleet.columns import MULTIPLES, plain
from bowstring.fleet.scales import NBI_RATINGS, Scale, make_scale

PLANNERS = ("do-nothing", "worst-first", "benefit-cost", "optimised", "learned")
MAX_YEARS = 100
MAX_BUDGET = 1e13


class TableOptions(Settings):
    sheet: str | None = None
    """The sheet to read, where a workbook has several such tables."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where a number such as 1.234 could be read two ways."""
    date_order: Literal["dmy", "mdy"] | None = None
    """The order of day and month, where a date such as 01/02/2024 could be read two ways."""


class RecordOptions(TableOptions):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    columns: dict[str, str] = {}
    """Your own column names, as in: id=Asset condition=Score size="Deck area"."""
    states: tuple[str, ...] = ()
    """Your own condition scale, best first. Without it: NBI ratings, or Good, Fair and Poor."""
    fair_from: str | None = None
    """The first state that counts as fair."""
    poor_from: str | None = None
    """The first state that counts as poor."""
    units: Literal["m2", "ft2"] = "m2"
    """The unit of area in the output, and of a size column whose name gives none."""
    owner: tuple[str, ...] = ()
    """Keep only these owners, by name or by code (item 22)."""
    county: tuple[str, ...] = ()
    """Keep only these counties, by name or by code (item 3)."""
    state_code: tuple[str, ...] = ()
    """Keep only these states of a national file, by code (item 1)."""
    nhs: bool = False
    """Keep only bridges on the National Highway System."""

    @field_validator("owner", "county", "state_code", "states", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str | int) else value

    @field_validator("states")
    @classmethod
    def _with_or_without_commas(cls, states: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(state.strip() for typed in states for state in typed.split(",") if state.strip())

    @field_validator("columns", mode="before")
    @classmethod
    def _as_typed_on_a_command_line(cls, value: Any) -> Any:
        if not isinstance(value, list | tuple):
            return value
        if not all("=" in str(pair) for pair in value):
            raise ValueError("Write each as FIELD=NAME, such as id=Asset")
        return dict(pair.split("=", 1) for pair in value)

    def scale(self) -> Scale | None:
        if self.states:
            nbi = [plain(state) for state in self.states] == ["nbi"]
            return make_scale(NBI_RATINGS.states if nbi else self.states, self.fair_from, self.poor_from)
        if self.fair_from or self.poor_from:
            raise UsageError("--fair-from and --poor-from need the scale that they split: give --states.")
        return None


class FitOptions(RecordOptions):
    by: str | None = None
    """Also fit each class of bridge: by material, owner, county, nhs, state_code, or any column's name."""
    file_years: tuple[float, ...] = ()
    """The year of each file, for inventories that hold no dates."""
    test_from: int | None = None
    """Back-test on inspections from this year on. By default, about the latest quarter of them."""
    seed: int = Field(0, ge=0)
    """Seeds the resampling behind the confidence intervals."""


class PlanOptions(RecordOptions):
    budget: tuple[Annotated[float, Field(ge=0, le=MAX_BUDGET)], ...] = Field(min_length=1)
    """Dollars a year, such as 30e6 or 30M. With several, one for each year; the last goes on."""
    years: int = Field(30, ge=1, le=MAX_YEARS)
    """The horizon."""
    start_year: int | None = Field(None, ge=1900, le=2200)
    """The calendar year of year 0, for reports and for committed projects."""
    planners: tuple[str, ...] = Field(PLANNERS, min_length=1)
    """The planners to compare."""
    use: str | None = None
    """Take the programme from this planner, even if another is recommended."""
    risk: float | None = Field(None, gt=0, le=1)
    """Make the learned planner lower the mean cost of this worst share of futures, such as 0.25."""
    simulations: int | None = Field(None, ge=2, le=100_000)
    """Futures for each planner. By default 500, falling to 50 for the largest fleets."""
    sweep: bool = True
    """Also try other budgets, for fleets of up to 100,000 bridges."""
    confidence: float = Field(0.9, gt=0, lt=1)
    """How sure the sweep must be of keeping the NHS limit."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds every random draw."""

    @field_validator("budget", mode="before")
    @classmethod
    def _as_people_type_money(cls, value: Any) -> Any:
        amounts = [value] if isinstance(value, str) or np.ndim(value) == 0 else list(value)
        return [
            each for amount in amounts for each in (_dollars(amount) if isinstance(amount, str) else [amount])
        ]

    @field_validator("planners", mode="before")
    @classmethod
    def _known_planners(cls, value: Any) -> Any:
        names = re.findall(r"[^,\s]+", value if isinstance(value, str) else " ".join(map(str, value)))
        return sorted(set(map(_planner, names)), key=PLANNERS.index)

    @field_validator("use")
    @classmethod
    def _known_planner(cls, value: str | None) -> str | None:
        return value and _planner(value)


def _dollars(text: str) -> list[float]:
    """`$30,000,000` is one amount, and `10M,20M` is two."""
    text = text.strip().lower().replace("$", "").replace("_", "")
    parts = (
        [text.replace(",", "")] if re.fullmatch(r"\d{1,3}(,\d{3})+(\.\d*)?[a-z]*", text) else text.split(",")
    )
    found = [re.fullmatch(r"\s*(-?[\d.]+(?:e[-+]?\d+)?)\s*([a-z]*)\s*", part) for part in parts if part]
    decimal_comma = len(parts) > 1 and re.search(r"(^|,)[1-9]\d{0,2},\d", text)  # 1,5M is not $1 and then $5M
    if decimal_comma or not all(amount and amount[2] in {"", *MULTIPLES} for amount in found):
        raise ValueError("Write dollars as in 30e6, 30M or 30000000")
    return [float(amount[1]) * MULTIPLES.get(amount[2], 1) for amount in found if amount]


def _planner(name: str) -> str:
    known = {plain(each): each for each in PLANNERS} | {"optimized": "optimised", "nothing": "do-nothing"}
    if plain(name) not in known:
        raise ValueError(f"The planners are {', '.join(PLANNERS)}.{suggestion(name, PLANNERS)}".rstrip("."))
    return known[plain(name)]
