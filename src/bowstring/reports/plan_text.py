"""A plan in words and short tables, the same in the terminal, the report and the workbook."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd

from bowstring.fleet.inventory import NHS_POOR_LIMIT_PERCENT, SQUARE_METRES_IN
from bowstring.fleet.scales import BANDS
from bowstring.reports.wording import TextTable

if TYPE_CHECKING:
    from bowstring.fleet.planning import Plan

UNIT_NAMES = {"m2": "m²", "ft2": "ft²"}


def money(dollars: float) -> str:
    """To three figures or so: $1.25B, $30M, $412k."""
    sign = "-" if dollars <= -0.5 else ""
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(dollars) >= 0.9995 * size:
            return f"{sign}${float(f'{abs(dollars) / size:.3g}'):g}{suffix}"
    return f"{sign}${abs(dollars):,.0f}"


def area(square_metres: float, units: str) -> str:
    return f"{square_metres / SQUARE_METRES_IN[units]:,.0f} {UNIT_NAMES[units]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float | None, digits: int = 0) -> str:
    return "-" if share is None or pd.isna(share) else f"{share:z.{digits}%}"


def in_users_terms(plan: "Plan", table: pd.DataFrame) -> pd.DataFrame:
    """With calendar years if the user gave the first, and areas in their unit."""
    units = plan.options.units
    areas = {name: (table[name] / SQUARE_METRES_IN[units]).round(2) for name in table if "_m2" in name}
    years = {"year": table["year"] + (plan.options.start_year or 0)} if "year" in table else {}
    return table.assign(**areas, **years).rename(columns=lambda name: name.replace("_m2", f"_{units}"))


def condition_table(summary: dict[str, Any], units: str) -> TextTable:
    rows = [
        [
            band.capitalize(),
            f"{summary['count'][band]:,}",
            percent(summary["count"][band] / summary["bridges"], 1),
            area(summary["area_m2"][band], units),
            f"{summary['area_percent'][band]:.2f}%",
        ]
        for band in BANDS
    ]
    rows.append(["All", f"{summary['bridges']:,}", "", area(summary["deck_area_m2"], units), ""])
    return TextTable(["Condition", "Bridges", "Share", "Deck area", "Share"], rows, range(1, 5))


def left_out_lines(left_out: list[dict[str, Any]], listed: int = 8) -> list[str]:
    return [
        f"Left out {each['count']:,}: {each['reason']} (row{'s' * (each['count'] > 1)} "
        f"{', '.join(map(str, each['rows'][:listed]))}{', ...' * (each['count'] > listed)})."
        for each in left_out
    ]


def summary_text(summary: dict[str, Any], units: str) -> list[str | TextTable]:
    heading = f"{counted(summary['bridges'], 'bridge')} from {counted(summary['rows'], 'row')}."
    parts: list[str | TextTable] = [heading, condition_table(summary, units)]
    if summary["nhs_poor_area_percent"] is not None:
        parts.append(
            f"Poor deck area on the National Highway System: {summary['nhs_poor_area_percent']:.2f}% "
            f"({counted(summary['nhs_bridges'], 'bridge')}; the limit is {NHS_POOR_LIMIT_PERCENT:.0f}%)."
        )
    return [*parts, *left_out_lines(summary["left_out"]), *summary["notes"]]


def overview(plan: "Plan") -> list[str | TextTable]:
    today = plan.inventory.summary()
    return [
        f"{counted(today['bridges'], 'bridge')}, {area(today['deck_area_m2'], plan.options.units)} of deck.",
        *left_out_lines(today["left_out"]),
        *plan.notes,
        planner_table(plan),
        *findings(plan),
        yearly_table(plan),
    ]


def budget_text(plan: "Plan") -> str:
    budget = plan.outlooks[plan.used]["budget"]
    low, high = money(budget.min()), money(budget.max())
    return f"{low} a year" if low == high else f"{low} to {high} a year"


def findings(plan: "Plan") -> list[str]:
    """What a board needs to hear first."""
    figures, today = plan.planners[plan.used], plan.inventory.summary()
    years = counted(plan.options.years, "year")
    last, peak = plan.outlooks[plan.used].iloc[-1], plan.outlooks[plan.used]["poor_percent"].max()
    span = f"over {years}" + " and beyond" * (plan.portfolio.assumptions.terminal_value != "none")
    choice = f"Recommended: {plan.recommended}, which has the lowest expected cost of the planners run."
    if plan.used != plan.recommended:
        choice += f" As asked, what follows is from {plan.used}."
    lines = [
        choice,
        f"With {budget_text(plan)}, work and losses {span} are expected to cost "
        f"{money(figures['expected_cost'])} in today's dollars, against {money(plan.do_nothing_cost)} for "
        f"doing nothing. No plan within this budget can expect less than {money(plan.bound)}.",
        f"Poor deck area is {today['area_percent']['poor']:.1f}% today. After {years} it is expected "
        f"to be {last['poor_percent']:.1f}% ({last['poor_percent_low']:.1f}% to "
        f"{last['poor_percent_high']:.1f}% in nine futures of ten). Its worst year averages {peak:.1f}%.",
        f"One future in twenty costs over {money(figures['var_95'])} (VaR); those average "
        f"{money(figures['cvar_95'])} (CVaR).",
    ]
    staged = plan.programme.query("year == 0 and instalments > 1")
    if len(staged):
        lines.append(
            f"The first year starts {counted(len(staged), 'project')} paid in instalments, which will take "
            f"{money(staged['cost'] @ (staged['instalments'] - 1))} from the budgets of the next "
            f"{counted(staged['instalments'].max() - 1, 'year')}."
        )
    if figures["nhs_breach_chance"] is not None:
        lines.append(
            f"Poor NHS deck area passes the {NHS_POOR_LIMIT_PERCENT:.0f}% limit in some year with a "
            f"chance of {percent(figures['nhs_breach_chance'])}, and for three years running with "
            f"{percent(figures['nhs_penalty_chance'])}."
        )
    if plan.sweep:
        lines.append(
            _budget_answer("Ending with no more poor deck area than today", plan.sweep.holds_condition)
        )
        if figures["nhs_breach_chance"] is not None:
            goal = f"Keeping under the NHS limit with {percent(plan.options.confidence)} confidence"
            lines.append(_budget_answer(goal, plan.sweep.keeps_nhs_limit))
    return lines


def _budget_answer(goal: str, budget: float | None) -> str:
    if budget is None:
        return f"{goal} is not reached with any budget, by work that saves more than it costs."
    return f"{goal} takes about {money(budget)} a year." if budget else f"{goal} takes no work."


def planner_table(plan: "Plan") -> TextTable:
    header = ["Planner", "Expected cost", "Standard error", "Gap to bound", "Share of saving", "CVaR 95%"]
    rows = [
        [
            name,
            f"${each['expected_cost'] / 1e6:,.1f}M"
            if each["expected_cost"] >= 1e7
            else money(each["expected_cost"]),
            money(each["standard_error"]),
            money(each["gap_to_bound"]),
            percent(each["share_of_saving"], 1),
            money(each["cvar_95"]),
        ]
        for name, each in plan.planners.items()
    ]
    return TextTable(header, rows, range(1, len(header)))


def yearly_table(plan: "Plan") -> TextTable:
    """The programme's totals. Later years also pay for bridges that cannot be named until they have worn."""
    rows = []
    for year, spent in enumerate(plan.outlooks[plan.used]["spent"].head(plan.programme_years)):
        work = plan.programme[plan.programme["year"] == year]
        rows.append(
            [
                str(year + (plan.options.start_year or 0)),
                f"{(work['instalment'] == 1).sum():,}",
                money(work["cost"].sum()),
                percent(work["likelihood"].mean()) if year else "firm",
                money(spent),
            ]
        )
    return TextTable(
        ["Year", "New projects", "Cost", "Mean likelihood", "Expected spending"], rows, range(1, 5)
    )


def assumptions(plan: "Plan") -> TextTable:
    model, units = plan.portfolio.assumptions, plan.options.units
    per_area = f"a {UNIT_NAMES[units]}"

    def dollars(per_m2: float) -> str:
        return f"${per_m2 * SQUARE_METRES_IN[units]:,.2f}".removesuffix(".00")

    def by_state(values: Iterable[str]) -> str:
        return "; ".join(f"{state}: {value}" for state, value in zip(model.states, values, strict=True))

    def row(name: str, value: str, *entries: str) -> list[str]:
        return [name, value, "default assumption" if all(map(model.is_default, entries)) else "your model"]

    rows = [row("States", ", ".join(model.scale.labels), "states", "fair_from", "poor_from")]
    for name, wear in {"": model, **model.classes}.items():
        stay = by_state(f"{chance:.1%}" for chance in wear.matrix().diagonal())
        rows.append(
            row(
                f"Chance of keeping a state for a year{f' ({name})' * bool(name)}",
                stay,
                *(["classes"] if name else ["stay", "annual_matrix"]),
            )
        )
    rows.append(row(f"Loss, {per_area} a year", by_state(map(dollars, model.loss_per_m2)), "loss_per_m2"))
    for name, work in model.treatments.items():
        results = ", ".join(f"{before} to {after}" for before, after in work.result.items())
        rows.append(
            row(f"Treatment: {name}", f"{dollars(work.cost_per_m2)} {per_area}; {results}", "treatments")
        )
    weights = ", ".join(f"{share:.0%} follows {field}" for field, share in model.weights if share)
    staged = (
        "paid in yearly instalments, with interest at the discount rate"
        if model.staged_funding
        else "ruled out"
    )
    afterwards = (
        "counted: the cost of carrying on with the same budget"
        if model.terminal_value != "none"
        else "not counted"
    )
    excluded = plan.portfolio.excluded.any(axis=1).sum()
    rows += [
        row("Weights on the loss", weights or "none: every square metre counts the same", "weights"),
        row("Discount rate", f"{model.discount_rate:.2%} a year", "discount_rate"),
        row("Cost inflation", f"{model.cost_inflation:.2%} a year above prices in general", "cost_inflation"),
        row("Work dearer than a year's budget", staged, "staged_funding"),
        row("Years after the horizon", afterwards, "terminal_value"),
        ["Budget", f"{budget_text(plan)}; unspent money lapses", "your input"],
        [
            "Projects already decided",
            f"{len(plan.portfolio.committed):,} committed; {excluded:,} bridges with exclusions",
            "your input",
        ],
        ["Simulation", f"{plan.simulations:,} futures, seed {plan.options.seed}", ""],
    ]
    return TextTable(["Assumption", "Value", "Source"], rows)
