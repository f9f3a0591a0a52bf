"""The model file: how bridges wear, what work costs, and what a bad condition costs."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator
from ruamel.yaml import YAML

from bowstring.core.errors import UsageError
from bowstring.core.files import read_yaml
from bowstring.core.validation import Settings, validated
from bowstring.fleet.columns import plain, words
from bowstring.fleet.default_model import default_values, planning_scale
from bowstring.fleet.scales import FAIR, POOR, Scale, make_scale

MAX_TREATMENTS = 12
MAX_CLASSES = 60
ROW_SUM_TOLERANCE = 0.002  # published matrices are rounded


def _fraction(value: Any) -> Any:
    if isinstance(value, str) and value.strip().endswith("%"):
        return float(value.strip().removesuffix("%")) / 100
    return value


Chance = Annotated[float, BeforeValidator(_fraction), Field(ge=0, le=1)]
Rate = Annotated[float, BeforeValidator(_fraction), Field(ge=0, le=0.2)]
Growth = Annotated[float, BeforeValidator(_fraction), Field(ge=-0.1, le=0.2)]
Dollars = Annotated[float, Field(ge=0, le=1e9)]


def _spelled_plainly(entries: Mapping[Any, Any]) -> dict[str, Any]:
    """`Discount rate` and `discount-rate` are `discount_rate`."""
    spelled = {"_".join(words(str(name))): value for name, value in entries.items()}
    if len(spelled) < len(entries):
        raise UsageError("an entry is given twice, spelled in two ways.")
    return spelled


class _Section(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _any_spelling(cls, entries: Any) -> Any:
        return _spelled_plainly(entries) if isinstance(entries, Mapping) else entries


class Treatment(_Section):
    cost_per_m2: Dollars
    result: dict[str, str] = Field(min_length=1)


class Weights(_Section):
    traffic: Chance = 0
    detour: Chance = 0
    nhs: Chance = 0


class Wear(_Section):
    stay: list[Chance] | None = None
    """The chance of keeping each state for a year; otherwise it falls by one."""
    annual_matrix: list[list[Chance]] | None = None
    """A year's wear: the chance of each state (columns) after each state (rows)."""

    def matrix(self) -> np.ndarray:
        if self.stay is not None:
            return np.diag(self.stay) + np.diag(1 - np.array(self.stay[:-1]), k=1)
        rows = np.array(self.annual_matrix)
        return rows / rows.sum(axis=1, keepdims=True)

    def check(self, states: int, place: str) -> None:
        if (self.stay is None) == (self.annual_matrix is None):
            raise ValueError(f"{place}give either stay or annual_matrix.")
        if self.stay is not None and (len(self.stay) != states or self.stay[-1] != 1):
            raise ValueError(
                f"{place}stay needs {states} chances, one for each state, and the last must be 1."
            )
        if self.annual_matrix is not None:
            if {len(self.annual_matrix), *map(len, self.annual_matrix)} != {states}:
                raise ValueError(f"{place}annual_matrix needs {states} rows of {states} chances.")
            for number, row in enumerate(self.annual_matrix, start=1):
                if abs(sum(row) - 1) > ROW_SUM_TOLERANCE:
                    raise ValueError(f"{place}row {number} of annual_matrix adds up to {sum(row):g}, not 1.")


class ModelFile(Wear):
    states: list[str]
    """Condition states, best first."""
    fair_from: str | None = None
    """The first state that counts as fair."""
    poor_from: str | None = None
    """The first state that counts as poor."""
    class_by: str | None = None
    """What says which class a bridge is in: material, owner, county, nhs, state_code, or a column's name."""
    classes: dict[str, Wear] = Field({}, max_length=MAX_CLASSES)
    """The wear of each class. Bridges of any other class wear as above."""
    loss_per_m2: list[Dollars]
    """What a year in each state costs users and the agency, in dollars a square metre."""
    treatments: dict[str, Treatment] = Field(min_length=1, max_length=MAX_TREATMENTS)
    """Dollars a square metre, and the state after the work for each state that is eligible."""
    discount_rate: Rate = 0.02
    """The real rate a year."""
    cost_inflation: Growth = 0
    """How much faster the cost of work rises than prices in general, a year."""
    weights: Weights = Weights()
    """The shares of the loss that follow a bridge's traffic, its detour length, and being on the NHS."""
    staged_funding: bool = True
    """Whether work dearer than a year's budget may be paid for in yearly instalments."""
    terminal_value: Literal["continuing", "none"] = "continuing"
    """Whether the cost of carrying on after the last year counts (continuing) or not (none)."""

    @field_validator("terminal_value", mode="before")
    @classmethod
    def _terminal_value_in_any_case(cls, value: Any) -> Any:
        return plain(str(value or "none"))

    @model_validator(mode="after")
    def _fits_its_states(self) -> Self:
        scale = self.scale
        self.check(len(scale.states), "")
        for name, wear in self.classes.items():
            wear.check(len(scale.states), f"class {name}: ")
        if self.classes and self.class_by is None:
            raise ValueError("classes needs class_by, the inventory field that holds each bridge's class.")
        if len(self.loss_per_m2) != len(scale.states):
            raise ValueError(f"loss_per_m2 needs {len(scale.states)} amounts, one for each state.")
        if self.loss_per_m2 != sorted(self.loss_per_m2):
            raise ValueError("loss_per_m2 cannot fall as the condition worsens; list the best state's first.")
        if sum(self.weights.model_dump().values()) > 1 + 1e-9:
            raise ValueError("weights are shares of the loss, so together they cannot be over 1.")
        if len({"nothing", *map(plain, self.treatments)}) <= len(self.treatments):
            raise ValueError("treatments need different names, and 'nothing' is always there already.")
        self.results()
        return self

    @property
    def scale(self) -> Scale:
        return make_scale(self.states, self.fair_from, self.poor_from)

    def is_default(self, entry: str) -> bool:
        default = complete_model({}, make_scale(self.states), "the default model")
        return getattr(self, entry) == getattr(default, entry)

    def results(self) -> list[dict[int, int]]:
        """For each treatment, the state reached from each eligible state, as positions on the scale."""
        scale, results = self.scale, []
        for name, treatment in self.treatments.items():
            try:
                result = {scale.position(a): scale.position(b) for a, b in treatment.result.items()}
            except ValueError:
                raise ValueError(
                    f"the result of {name} may name only the states {', '.join(scale.states)}."
                ) from None
            if any(after > before for before, after in result.items()):
                raise ValueError(f"the result of {name} makes a bridge worse; write each as before: after.")
            results.append(result)
        return results

    def as_yaml(self, heading: str) -> str:
        """The whole model, each entry under a comment that explains it."""
        writer = YAML(typ="safe", pure=True)
        writer.default_flow_style, writer.sort_base_mapping_type_on_output = False, False  # type: ignore[assignment]
        writer.representer.add_representer(_Row, lambda to, row: to.represent_sequence(_SEQUENCE, row, True))
        writer.representer.add_representer(_Map, lambda to, map: to.represent_mapping(_MAPPING, map, True))
        writer.width = 1000
        text = io.StringIO()
        text.writelines(f"# {line}\n" for line in heading.splitlines())
        entries = self.model_dump(exclude_none=True, exclude=None if self.classes else {"classes"})
        for name in sorted(entries, key=lambda name: name not in ("states", "fair_from", "poor_from")):
            text.write(f"\n# {ModelFile.model_fields[name].description}\n")
            writer.dump({name: _for_people(entries[name])}, text)
        return text.getvalue()


_SEQUENCE, _MAPPING = "tag:yaml.org,2002:seq", "tag:yaml.org,2002:map"


class _Map(dict):
    """A mapping that is written on one line."""


class _Row(list):
    """A list that is written on one line."""


def _for_people(value: Any) -> Any:
    if isinstance(value, dict):
        nested = any(isinstance(each, dict | list) for each in value.values())
        return (dict if nested else _Map)(
            (_for_people(key), _for_people(each)) for key, each in value.items()
        )
    if isinstance(value, list):
        return (list if isinstance(value[0], list) else _Row)(map(_for_people, value))
    whole = value.is_integer() if isinstance(value, float) else str(value) in set("0123456789")
    return int(value) if whole else value


def model_entries(source: str | Path | Mapping[str, Any] | None) -> dict[str, Any]:
    """What a model file, or a mapping in its place, says."""
    if not isinstance(source, str | Path):
        return _spelled_plainly(source or {})
    if not (entries := read_yaml(source)):
        raise UsageError(f"{source} is empty. Leave --model out to plan with the default model.")
    return _spelled_plainly(entries)


def stated_scale(entries: Mapping[str, Any], source: str) -> Scale | None:
    if "states" not in entries:
        return None
    if not isinstance(entries["states"], list | tuple):
        raise UsageError(f"{source}: states must be a list, best first, as in [good, fair, poor].")
    try:
        return make_scale(entries["states"], entries.get("fair_from"), entries.get("poor_from"))
    except UsageError as error:
        raise UsageError(f"{source}: {error}") from None


def complete_model(entries: Mapping[str, Any], scale: Scale, source: str) -> ModelFile:
    """Fill what `entries` leave out with the defaults for their states, or if none are named, `scale`'s."""
    scale = stated_scale(entries, source) or planning_scale(scale)
    defaults = {**scale_entries(scale), **default_values(scale)}
    if "annual_matrix" in entries:
        del defaults["stay"]
    return validated(ModelFile, {**defaults, **entries}, source)


def scale_entries(scale: Scale) -> dict[str, Any]:
    entries: dict[str, Any] = {"states": list(scale.states)}
    if scale != make_scale(scale.states):
        poor = scale.bands.index(POOR) if POOR in scale.bands else len(scale.states) - 1
        fair = scale.bands.index(FAIR) if FAIR in scale.bands else poor
        entries |= {"fair_from": scale.states[fair], "poor_from": scale.states[poor]}
    return entries
