"""The figures of docs/bridge-reference.md: how close each planner comes to the bound, and how long it takes.

    python benchmarks/fleet_planning.py --inventory DE25.txt --model test-model.yaml

Every run is the `bowstring` command in a process of its own, from start to written report.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Literal

import tyro

from bowstring.fleet import synthetic

UNTRAINED = ("do-nothing", "worst-first", "benefit-cost", "optimised")
FHWA_COLUMNS = 123
Part = Literal["planners", "speed", "national"]


def run(*arguments: object) -> tuple[dict[str, Any], str]:
    """The command's JSON, and the time and memory that it took."""
    command = [sys.executable, "-m", "bowstring", "fleet", *map(str, arguments), "--json"]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert process.stdout
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds, found = time.perf_counter() - started, json.loads(output)
    if status:
        sys.exit(found["error"])
    return (
        found,
        f"{seconds:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU), {usage.ru_maxrss / 1e6:.2f} GB",
    )


def write_inventory(path: Path, bridges: int) -> Path:
    """A synthetic fleet, padded to the width of FHWA's files so that it is as slow to read."""
    *_, (_, table) = synthetic.inventories(bridges)
    padding = "".join(f",{column % 7 * 17}" for column in range(FHWA_COLUMNS - table.shape[1]))
    names = "".join(f",UNUSED_{column}" for column in range(FHWA_COLUMNS - table.shape[1]))
    header, rows = table.to_csv(index=False, lineterminator="\n").split("\n", 1)
    path.write_text(f"{header}{names}\n" + rows.replace("\n", f"{padding}\n"))
    return path


def compare_planners(plan: list[object], budgets: tuple[float, ...]) -> None:
    for budget in budgets:
        found, _ = run(*plan, "--budget", budget, "--no-sweep")
        saving = found["do_nothing_cost"] - found["bound"]
        print(
            f"${budget:,.0f} a year: do nothing {found['do_nothing_cost']:,.0f}, bound {found['bound']:,.0f}"
        )
        for name, each in found["planners"].items():
            print(
                f"  {name:<13} share {each['share_of_saving']:.3f} +- {each['standard_error'] / saving:.4f}, "
                f"most spent in a year ${each['most_spent_in_a_year']:,.0f}"
            )


def main(
    inventory: Path | None = None,
    model: Path | None = None,
    budgets: tuple[float, ...] = (10e6, 30e6, 150e6),
    parts: tuple[Part, ...] = ("planners", "speed", "national"),
) -> None:
    """Without an inventory, a synthetic one of 874 bridges is used. Without a model, the default."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        out = ["--out", folder / "plan", "--overwrite"]
        plan = ["plan", inventory or write_inventory(folder / "state.txt", 874), *out]
        chosen = [*plan, "--model", model] if model else plan
        if "planners" in parts:
            compare_planners(chosen, budgets)
        if "speed" in parts:
            for name, command in {**({"given": chosen} if model else {}), "default": plan}.items():
                command = [*command, "--budget", 30e6]
                print(
                    f"File to report, {name} model, without learned:",
                    run(*command, "--planners", *UNTRAINED)[1],
                )
                print(f"File to report, {name} model, with learned:", run(*command)[1])
        if "national" in parts:
            national = write_inventory(folder / "national.txt", 620_000)
            print(
                f"620,000 bridges ({national.stat().st_size / 1e6:.0f} MB), summary:",
                run("summary", national)[1],
            )
            found, used = run(
                "plan", national, *out, "--budget", 6e9, "--planners", "optimised", "--simulations", 50
            )
            share = found["planners"]["optimised"]["share_of_saving"]
            print(f"620,000 bridges, plan: {used}; share {share:.3f}")


if __name__ == "__main__":
    tyro.cli(main)
