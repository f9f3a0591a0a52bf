"""What `fleet fit` found, in lines and short tables."""

from typing import Any

from bowstring.reports.plan_text import left_out_lines
from bowstring.reports.wording import TextTable


def fit_text(found: dict[str, Any]) -> list[str | TextTable]:
    parts: list[str | TextTable] = []
    for name, each in {"All bridges": found, **found["classes"]}.items():
        gap = each["interval_years"]
        parts += [
            f"{name}: {each['pairs']:,} pairs of inspections of {each['bridges']:,} bridges, "
            f"{gap['min']:g} to {gap['max']:g} years apart (median {gap['median']:g}).",
            _rate_table(each["rates"]),
        ]
    parts += _back_test(found["back_test"], found["states"])
    parts += [f"Set aside {count:,}: {reason}." for reason, count in found["set_aside"].items()]
    for file in found["files"]:
        parts += [f"{file['file']}: {line}" for line in left_out_lines(file["left_out"]) + file["notes"]]
    parts.append("The worst bridges are repaired before they fall, so low states can look too durable.")
    return parts


def _rate_table(rates: list[dict[str, Any]]) -> TextTable:
    rows = [
        [
            step["state"],
            f"{step['pairs']:,}",
            f"{step['falls']:,}",
            f"{step['rate']:.4f}",
            f"{step['rate_low']:.4f} to {step['rate_high']:.4f}"
            if step["source"] == "data"
            else "too few falls",
            f"{step['mean_years']:.1f}",
            step["source"],
        ]
        for step in rates
    ]
    return TextTable(
        ["State", "Pairs", "Falls", "Rate a year", "95% interval", "Mean years", "From"], rows, range(1, 6)
    )


def _back_test(test: dict[str, Any] | None, states: list[str]) -> list[str | TextTable]:
    if test is None:
        return ["No back-test: that needs dated pairs that end in different years."]
    counts = [[name, *(f"{count:,.0f}" for count in test[name])] for name in ("predicted", "observed")]
    scores = ", ".join(f"{name.replace('_', ' ')} {score:.3f}" for name, score in test["brier_score"].items())
    return [
        f"Back-test: fitted to {test['fitted_on']:,} pairs that end before {test['from_year']}, tested on "
        f"{test['tested_on']:,} later ones.",
        TextTable(["State", *states], counts, range(1, len(states) + 1)),
        f"Brier score (lower is better): {scores}.",
    ]
