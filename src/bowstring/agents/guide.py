"""A page about each algorithm, for the terminal and the manual alike. Importing this does not import JAX."""

import functools
import json
import textwrap
import tomllib
from importlib.resources import files
from typing import Any

from bowstring.agents.catalogue import AGENTS

WIDTH = 108


def facts(name: str) -> dict[str, Any]:
    """The guide's entry for an agent, with its source file and measured scores."""
    scores = json.loads(files(__package__).joinpath("scores.json").read_bytes())
    return _inherited(name) | {
        "agent": name,
        "source": f"bowstring/agents/{AGENTS[name].path.split(':')[0]}.py",
        "scores": [row for row in scores if row["agent"] == name],
    }


def page(name: str) -> str:
    """Markdown that also reads well as plain text."""
    entry = facts(name)
    scores = [
        f"{row['env']}: {row['median']:,g} after {row['steps']:,} steps ({len(row['scores'])} seeds)"
        for row in entry["scores"]
    ]
    sections = {
        "Networks": _bullets(entry["networks"]),
        "What trains what": textwrap.indent(entry["diagram"], "    "),
        "Update": textwrap.indent(entry["update"], "    "),
        "Settings that matter": _bullets([f"`{key}`: {text}" for key, text in entry["settings"].items()]),
        "Reading the log": _bullets([f"`{key}`: {text}" for key, text in entry["metrics"].items()]),
        "Measured scores (median of the final greedy policies)": _bullets(scores),
    }
    summary = [f"Actions: {entry['actions']}", f"Paper: {entry['paper']}", f"Source: `{entry['source']}`"]
    parts = [f"# {entry['title']} (`{name}`)", entry["idea"], _bullets(summary)]
    return "\n\n".join(parts + [f"## {title}\n\n{body}" for title, body in sections.items() if body]) + "\n"


@functools.cache
def _entries() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("guide.toml").read_text(encoding="utf-8"))


def _inherited(name: str) -> dict[str, Any]:
    entry = dict(_entries()[name])
    if "like" not in entry:
        return entry
    base = _inherited(entry.pop("like"))
    return base | entry | {table: base[table] | entry.get(table, {}) for table in ("settings", "metrics")}


def _bullets(items: list[str]) -> str:
    return "\n".join(
        textwrap.fill(item, WIDTH, initial_indent="- ", subsequent_indent="  ") for item in items
    )
