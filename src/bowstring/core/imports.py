"""Importing the engine in a process that is Bowstring's own."""

import gc
import importlib
from types import ModuleType


def import_for_good(name: str) -> ModuleType:
    """Imports make many objects and no garbage, so the collector's passes over them are wasted."""
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()
