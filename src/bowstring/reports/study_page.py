"""A study as one HTML page."""

import math
from pathlib import Path
from typing import Any

import pandas as pd

from bowstring.reports.page import write_page
from bowstring.reports.study_figures import MOST_CURVES, MOST_ENVS, MOST_ROWS, figure_name, study_figures
from bowstring.reports.wording import TextTable, number, settings_in_words
from bowstring.studies.folder import Configuration
from bowstring.studies.study import Study


def write_study_page(study: Study, path: Path, figure_folder: Path) -> tuple[list[str], list[str]]:
    """The names of the figures, and why any are left out."""
    figures, statuses = study_figures(study), study.results["status"].value_counts()
    left_out = [f"Only the first {MOST_ENVS} environments have figures."] * (len(study.envs) > MOST_ENVS)
    failures = [[row.env, row.variant, str(row.seed), row.error or ""] for row in study.failures.itertuples()]
    write_page(
        path,
        "study.html",
        figures,
        figure_folder,
        study=study,
        name=study.folder.resolve().name if study.folder else None,
        statuses=statuses.to_dict(),
        left_out=left_out,
        envs=[_environment(study, env) for env in study.envs],
        failures=TextTable(["Environment", "Variant", "Seed", "Error"], failures, (2,)),
        most_curves=MOST_CURVES,
        most_rows=MOST_ROWS,
    )
    return list(figures), left_out


def _environment(study: Study, env: str) -> dict[str, Any]:
    summary = study.summary[study.summary["env"] == env].sort_values("mean", ascending=False, kind="stable")
    runs = study.results[study.results["env"] == env]
    configurations = [each for each in study.configurations if each.env == env]
    return {
        "name": env,
        "curves": figure_name("curves", env),
        "scores": figure_name("scores", env),
        "variants": len(summary),
        "is_exact": runs["exact"].any(),
        "summary": _summary(summary),
        "speeds": _speeds(summary, configurations),
        "pairs": _against_the_leader(study.pairs[study.pairs["env"] == env], summary["variant"].iloc[0]),
        "seeds": _seeds(runs),
        "settings": _settings(configurations),
    }


def _summary(summary: pd.DataFrame) -> TextTable:
    header = ["Variant", "Seeds", "Mean", "95% interval", "IQM", "95% interval", "Seconds"]
    rows = [
        [
            row.variant,
            f"{row.seeds:,}" + f" (+{row.failed:,} failed)" * bool(row.failed),
            *(number(row.mean), _interval(row.mean_low, row.mean_high)),
            *(number(row.iqm), _interval(row.iqm_low, row.iqm_high)),
            _seconds(row.seconds),
        ]
        for row in summary.itertuples()
    ]
    return TextTable(header, rows, range(1, len(header)))


def _speeds(summary: pd.DataFrame, configurations: list[Configuration]) -> TextTable:
    first, *others = dict.fromkeys(each.settings.get("threshold") for each in configurations)
    goal = "their threshold" if others or first is None else f"a return of {number(first)}"
    rows = [
        [
            row.variant,
            f"{row.reached:,} of {row.seeds:,}",
            number(row.steps_to_threshold),
            _seconds(row.seconds_to_threshold),
        ]
        for row in summary.itertuples()
    ]
    header = ["Variant", f"Seeds that reached {goal}", "Steps to it", "Seconds to it"]
    return TextTable(header, rows if summary["reached"].any() else [], (1, 2, 3))


def _interval(low: float, high: float) -> str:
    return "none" if math.isnan(low) else f"{number(low)} to {number(high)}"


def _seconds(seconds: float) -> str:
    return "none" if math.isnan(seconds) else f"{seconds:,.1f}"


def _p_value(value: float) -> str:
    return "none" if math.isnan(value) else "< 0.001" if value < 0.001 else f"{value:.3f}"


def _against_the_leader(pairs: pd.DataFrame, leader: str) -> TextTable:
    rows = [
        [
            pair.other,
            number(pair.difference),
            f"{pair.probability:.0%}",
            _p_value(pair.p_value),
            "too few seeds" if math.isnan(pair.p_value) else "ahead" if pair.better else "too close to call",
        ]
        for pair in pairs[pairs["variant"] == leader].sort_values("difference").itertuples()
    ]
    header = [f"{leader} against", "Lead in mean", "Chance of a better run", "Corrected p", "Finding"]
    return TextTable(header, rows, (1, 2, 3))


def _seeds(runs: pd.DataFrame) -> list[tuple[str, list[tuple[int, str]]]]:
    return [
        (
            name,
            [
                (run.seed, number(run.score) if run.status == "finished" else run.status)
                for run in group.itertuples()
            ],
        )
        for name, group in runs.groupby("variant", sort=False)
    ]


def _settings(configurations: list[Configuration]) -> list[tuple[str, list[tuple[str, str]]]]:
    """What all the variants share, and then what is each one's own."""
    texts = [settings_in_words(each.settings) for each in configurations]
    shared = [item for item in texts[0] if all(item in each for each in texts)]
    own = [
        (each.variant, [("agent", each.agent), *(item for item in text if item not in shared)])
        for each, text in zip(configurations, texts, strict=True)
    ]
    return [*own, ("All variants", shared)]
