"""Settings objects, and pydantic's findings about them as short messages."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from bowstring.core.errors import UsageError, suggestion

CUSTOM = "<custom>"  # what a file says in place of a user's own code
MAX_COUNT = 2_000_000_000  # steps are counted in 32 bits, with room for a last block


def _number(value: Any) -> Any:
    """Let `1e5` and `100_000` stand for whole numbers, as people type them."""
    if isinstance(value, bool):
        raise ValueError("It needs a number")
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError("It needs a whole number, such as 50000 or 5e4") from None


Whole = Annotated[int, Field(ge=0, le=MAX_COUNT), BeforeValidator(_number)]
Count = Annotated[int, Field(ge=1, le=MAX_COUNT), BeforeValidator(_number)]


class Settings(BaseModel):
    """Frozen, validated values. The docstring under a field is its help text."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], values: Mapping[str, Any], source: str) -> Model:
    """Build `model`, or raise an error that names `source` and each wrong value."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        findings: dict[Any, str] = {}
        for finding in error.errors():
            # A union reports once for each of its members; the first says enough.
            findings.setdefault((finding["loc"][:1], repr(finding["input"])), _describe(model, finding))
        raise UsageError(f"{source}: " + "\n".join(list(findings.values())[:5])) from None


def overlaid(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """`over` wins, but where it gives a few entries of a nested setting, the others stay."""
    merged = {**under, **over}
    for name, entries in over.items():
        if isinstance(entries, dict) and isinstance(earlier := under.get(name), dict | str):
            earlier = {"name": earlier} if name == "bonus" and isinstance(earlier, str) else earlier
            if isinstance(earlier, dict) and entries.get("name") in (None, earlier.get("name")):
                merged[name] = earlier | entries
    return merged


def _describe(model: type[BaseModel], finding: Mapping[str, Any]) -> str:
    place = ".".join(str(part) for part in finding["loc"] if "[" not in str(part))
    problem = finding["msg"].removeprefix("Value error, ")
    problem += "" if problem.endswith((".", "?")) else "."
    if finding["type"] == "extra_forbidden":
        return f"there is no setting '{place}'.{suggestion(place, model.model_fields)}"
    if finding["type"] == "missing":
        return f"{place} is missing."
    return f"{place} cannot be {finding['input']!r:.60}. {problem}" if place else problem
