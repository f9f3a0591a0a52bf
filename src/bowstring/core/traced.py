"""Settings whose numbers enter compiled code as arguments, so that changing them does not recompile."""

from typing import Annotated, Any

import jax
from pydantic import Field

from bowstring.core.validation import Settings

TRACED = "traced"
Positive = Annotated[float, Field(gt=0), TRACED]
NonNegative = Annotated[float, Field(ge=0), TRACED]
Fraction = Annotated[float, Field(ge=0, le=1), TRACED]
OptionalPositive = Annotated[Annotated[float, Field(gt=0)] | None, TRACED]


class TracedSettings(Settings):
    """A pytree. Fields marked `TRACED`, and nested settings, are leaves; the rest shape the program."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        super().__pydantic_init_subclass__(**kwargs)
        jax.tree_util.register_pytree_node(cls, cls._flatten, cls._unflatten)

    def _flatten(self) -> tuple[list[Any], tuple[tuple[str, ...], tuple[tuple[str, Any], ...]]]:
        traced, fixed = {}, {}
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            if TRACED in field.metadata or isinstance(value, TracedSettings):
                traced[name] = value
            else:
                fixed[name] = value
        return list(traced.values()), (tuple(traced), tuple(fixed.items()))

    @classmethod
    def _unflatten(cls, structure: Any, leaves: Any) -> "TracedSettings":
        names, fixed = structure
        return cls.model_construct(**dict(fixed), **dict(zip(names, leaves, strict=True)))
