"""Rewrite the parts of the manual that come from the source or from the benchmarks' figures.

    python docs/generate.py

A table stands between `<!-- name -->` and `<!-- end -->` in its page.
"""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import bowstring
from bowstring.agents.catalogue import AGENTS
from bowstring.agents.guide import facts, page
from bowstring.cli.flags import meaning, shown
from bowstring.training.options import RunOptions

DOCS = Path(__file__).parent
ROOT = DOCS.parent


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def figures(name: str) -> list[dict[str, Any]]:
    return json.loads((ROOT / f"benchmarks/figures/{name}.json").read_text())


def overview() -> str:
    rows = (
        [f"[`{name}`](algorithms/{name}.md)", facts(name)["actions"], facts(name)["choose"]]
        for name in AGENTS
    )
    return table(["Agent", "Actions", "Choose it for"], rows)


def scores(rows: list[dict[str, Any]]) -> str:
    def cells(row: dict[str, Any]) -> list[str]:
        extras = row["settings"].items() if len(row["settings"]) < 4 else [("settings", "as published")]
        agent = ", ".join([row["agent"], *(f"{name}={value}" for name, value in extras if name != "preset")])
        target = "" if row["target"] is None else f"{row['target']:,g}" + ("" if row["met"] else " (missed)")
        seeds = ", ".join(f"{score:,.0f}" if abs(score) >= 100 else f"{score:.3g}" for score in row["scores"])
        steps = f"{row['steps']:,}" if row["steps"] else ""
        return [agent, row["env"], steps, row["measure"], f"**{row['median']:,g}**", target, seeds]

    return table(
        ["Agent", "Environment", "Steps", "Measure", "Median", "Goal", "Each seed"], map(cells, rows)
    )


def package_scores(with_preset: bool) -> str:
    rows = json.loads((ROOT / "src/bowstring/agents/scores.json").read_text())
    return scores([row for row in rows if row["settings"].get("preset", True) == with_preset])


def settings() -> str:
    def section(title: str, model: Any, above: Any = None) -> str:
        inherited = above.model_fields if above else {}
        rows = [
            [f"`{name}`", shown(field.default), "" if name in inherited else meaning(model, name)]
            for name, field in model.model_fields.items()
            if name not in inherited or field.default != inherited[name].default
        ]
        return f"### {title}\n\n{table(['Setting', 'Default', 'Meaning'], rows)}" if rows else ""

    users: dict[Any, list[str]] = {}
    for name, entry in AGENTS.items():
        lineage = [kind for kind in reversed(entry.load().__mro__) if issubclass(kind, bowstring.Agent)]
        for kind in lineage:
            users.setdefault(kind, []).append(name)
    titles = {bowstring.Agent: "Every agent", bowstring.NeuralAgent: "Every agent with networks"}
    parts = [section("The run", RunOptions)]
    for kind, names in users.items():
        parts.append(section(titles.get(kind, ", ".join(names)), kind, kind.__base__))
    bonuses = {"count": bowstring.CountBonus, "learned-count": bowstring.LearnedCountBonus}
    for name, bonus in (bonuses | {"surprisal and rnd": bowstring.SurprisalBonus}).items():
        parts.append(section(f"Bonus: {name}", bonus))
    return "\n\n".join(filter(None, parts))


def calls() -> str:
    def section(name: str) -> str:
        function = getattr(bowstring, name)
        signature = inspect.signature(function)
        plain = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
        signature = signature.replace(parameters=plain, return_annotation=signature.empty)
        return f"### {name}\n\n```text\nbowstring.{name}{signature}\n\n{inspect.getdoc(function)}\n```"

    return "\n\n".join(
        section(name) for name in bowstring.__all__ if inspect.isfunction(getattr(bowstring, name))
    )


def throughput() -> str:
    rows = (
        [
            row["label"],
            f"{row['ours']:,}",
            row["peer"],
            f"{row['theirs']:,}",
            f"**{row['ratio']}**",
            goal(row),
        ]
        for row in figures("speed")
        if "ratio" in row
    )
    return table(["Work", "Bowstring", "Peer", "Its steps/s", "Ratio", "Goal"], rows)


def goal(row: dict[str, Any]) -> str:
    return f"{row['target']}" + ("" if row["ratio"] >= row["target"] else " (missed)")


def solving() -> str:
    rows = (
        [
            row["label"].split()[1],
            row["cold"],
            row["warm"],
            *row["peers"].values(),
            row["cold_ratio"],
            row["warm_ratio"],
        ]
        for row in figures("speed")
        if "peers" in row
    )
    return table(["Task", "Cold", "Warm", "Rejax", "SB3", "SBX", "Ratio, cold", "Ratio, warm"], rows)


def timings(group: str) -> str:
    rows = [row for row in figures("timings") if row["group"] == group]
    columns = list(dict.fromkeys(column for row in rows for column in row["values"]))
    return table(
        ["What", *columns],
        ([row["label"], *(row["values"].get(each, "") for each in columns)] for row in rows),
    )


TABLES: dict[str, Callable[[], str]] = {
    "overview": overview,
    "scores": lambda: package_scores(True),
    "unseen": lambda: package_scores(False),
    "exploration": lambda: scores(figures("exploration")),
    "settings": settings,
    "calls": calls,
    "throughput": throughput,
    "solving": solving,
    **{group: lambda group=group: timings(group) for group in ("waits", "steps", "jobs")},
}


def pages() -> dict[Path, str]:
    def fill(match: re.Match[str]) -> str:
        return f"<!-- {match[1]} -->\n{TABLES[match[1]]()}\n<!-- end -->"

    filled = {
        file: re.sub(
            r"<!-- (\w+) -->\n.*?<!-- end -->", fill, file.read_text(encoding="utf-8"), flags=re.DOTALL
        )
        for file in DOCS.glob("*.md")
    }
    return filled | {DOCS / "algorithms" / f"{name}.md": page(name) for name in AGENTS}


if __name__ == "__main__":
    for file, text in pages().items():
        file.parent.mkdir(exist_ok=True)
        file.write_text(text, encoding="utf-8")
