"""Bridge inventories, deterioration, exact solvers, planners and risk.

`summary`, `fit` and `plan` are the calls behind `bowstring fleet`. Each is imported when it is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bowstring.fleet.deterioration import fit
    from bowstring.fleet.inventory import summary
    from bowstring.fleet.planning import plan
    from bowstring.fleet.synthetic import write_example

__all__ = ["fit", "plan", "summary", "write_example"]
_MODULES = {"fit": "deterioration", "plan": "planning", "summary": "inventory", "write_example": "synthetic"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
