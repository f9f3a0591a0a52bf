"""Settings objects, and pydantic's findings about them as short messages."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from bowstring.core.errors import UsageError, suggestion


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


def _describe(model: type[BaseModel], finding: Mapping[str, Any]) -> str:
    place = ".".join(str(part) for part in finding["loc"] if "[" not in str(part))
    problem = finding["msg"].removeprefix("Value error, ")
    if finding["type"] == "extra_forbidden":
        return f"there is no setting '{place}'.{suggestion(place, model.model_fields)}"
    if finding["type"] == "missing":
        return f"{place} is missing."
    return f"{place} cannot be {finding['input']!r:.60}. {problem}." if place else problem
