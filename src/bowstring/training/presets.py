"""Tuned settings for the standard environments. They are data, in `presets.toml`."""

import functools
import tomllib
from importlib.resources import files
from typing import Any


def preset_for(agent: str, env_id: str | None) -> dict[str, Any]:
    """Every entry that names both, later ones over earlier."""
    settings: dict[str, Any] = {}
    for entry in _entries():
        if agent in entry["agents"] and env_id in entry["envs"]:
            settings |= entry["settings"]
    return settings


def tuned_envs(agent: str) -> list[str]:
    return sorted({env for entry in _entries() if agent in entry["agents"] for env in entry["envs"]})


@functools.cache
def _entries() -> list[dict[str, Any]]:
    return tomllib.loads(files(__package__).joinpath("presets.toml").read_text(encoding="utf-8"))["preset"]
