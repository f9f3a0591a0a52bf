"""A plan as one short HTML page."""

from pathlib import Path

import pandas as pd

from bowstring.fleet.planning import Plan
from bowstring.reports import plan_text
from bowstring.reports.page import write_page
from bowstring.reports.plan_figures import MAX_MAPPED, plan_figures
from bowstring.reports.plan_text import counted, in_users_terms, money, percent
from bowstring.reports.wording import TextTable

LISTED_A_YEAR = 4
LISTED_UNFUNDED = 10


def write_plan_page(plan: Plan, path: Path, figure_folder: Path | None = None) -> None:
    today, figures = plan.inventory.summary(), plan.planners[plan.used]
    first_year = plan.programme[plan.programme["year"] == 0]
    cards = [
        (
            money(first_year["cost"].sum()),
            f"of work on {counted(len(first_year), 'bridge')} in the first year",
        ),
        (money(plan.do_nothing_cost - figures["expected_cost"]), "saved against doing nothing"),
        (
            f"{today['area_percent']['poor']:.1f}% → {figures['final_poor_area_percent']:.1f}%",
            f"poor deck area, today and after {counted(plan.options.years, 'year')}",
        ),
    ]
    if figures["nhs_breach_chance"] is not None:
        cards.append((percent(figures["nhs_breach_chance"]), "chance of breaking the NHS limit"))
    write_page(
        path,
        "plan.html",
        plan_figures(plan),
        figure_folder,
        plan=plan,
        text=plan_text,
        source=Path(plan.inventory.name).name,
        today=today,
        headlines=cards,
        projects=_largest_projects(plan),
        needs=_largest_needs(plan),
        max_mapped=MAX_MAPPED,
        unlocated=plan.portfolio.bridges[["latitude", "longitude"]].isna().any(axis=1).sum(),
    )


def _bridge(row: pd.Series) -> str:
    return f"{row['bridge']}: {row['name']}" if row["name"] else row["bridge"]


def _largest_projects(plan: Plan) -> TextTable:
    by_cost = in_users_terms(plan, plan.programme).sort_values(["year", "cost"], ascending=[True, False])
    rows = [
        [
            str(row["year"]),
            _bridge(row),
            row["treatment"]
            + f" (payment {row['instalment']} of {row['instalments']})" * (row["instalments"] > 1),
            money(row["cost"]),
            percent(row["likelihood"]),
            row["reason"],
        ]
        for _, row in by_cost.groupby("year").head(LISTED_A_YEAR).iterrows()
    ]
    return TextTable(["Year", "Bridge", "Work", "Cost", "Likelihood", "Reason"], rows, (0, 3, 4))


def _largest_needs(plan: Plan) -> TextTable:
    rows = [
        [_bridge(row), row["condition"], row["treatment"], money(row["cost"]), row["reason"]]
        for _, row in plan.unfunded.head(LISTED_UNFUNDED).iterrows()
    ]
    return TextTable(["Bridge", "Condition", "Work", "Cost", "Why not"], rows, (3,))
