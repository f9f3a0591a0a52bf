"""Where the benchmarks keep their latest figures, from which `docs/generate.py` writes the tables."""

import json
from pathlib import Path
from typing import Any

from filelock import FileLock


def store(file: Path, order: list[str], results: list[dict[str, Any]]) -> None:
    """Put `results` in the place of earlier ones with their labels."""
    file.parent.mkdir(exist_ok=True)
    with FileLock(Path(__file__).resolve().with_name(".lock")):  # two shells may each take some rows
        replaced = {each["label"] for each in results}
        kept = json.loads(file.read_text()) if file.exists() else []
        kept = [each for each in kept if each["label"] in order and each["label"] not in replaced]
        merged = sorted(kept + results, key=lambda each: order.index(each["label"]))
        file.write_text("[\n" + ",\n".join(map(json.dumps, merged)) + "\n]\n")
