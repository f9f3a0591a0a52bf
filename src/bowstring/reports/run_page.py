"""A run as one HTML page."""

from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from bowstring.core.actions import Choices
from bowstring.core.errors import UsageError
from bowstring.envs.maintenance import MaintenanceEnv
from bowstring.reports.experience import Experience, gather_experience
from bowstring.reports.fleet_section import fleet_section
from bowstring.reports.names import Names, names_for
from bowstring.reports.page import write_page
from bowstring.reports.run_figures import MOST_POINTS, run_figures
from bowstring.reports.value_figures import showcases, value_figures
from bowstring.reports.wording import TextTable, number, percent, settings_in_words
from bowstring.training.evaluation import DEFAULT_MAX_STEPS
from bowstring.training.history import RECENT_EPISODES
from bowstring.training.recipe import source_of
from bowstring.training.run import Run
from bowstring.training.sources import EnvLike


def write_run_page(
    run: Run, path: Path, figure_folder: Path, level: float, env: EnvLike | None = None
) -> tuple[list[str], list[str]]:
    """The names of the figures, and why any section is left out."""
    gamma, left_out = run.spec.settings["gamma"], []
    policy = experience = fleet = None
    try:
        policy, source = run.policy, source_of(run.spec, env)
        experience = gather_experience(policy, source, gamma)
    except UsageError as error:
        if policy is not None and env is not None:
            raise  # the user named this environment, and it does not fit
        left_out.append(f"The sections that play the policy are left out. {error}")
    else:
        with source.opened() as (opened,):
            compiled = getattr(opened.unwrapped, "compiled", None)
        fleet = compiled if isinstance(compiled, MaintenanceEnv) else None

    codec = run.spec.codec()
    names = names_for(codec, run.spec.env, fleet)
    figures = run_figures(run, names)
    sections: dict[str, Any] = {"values": None, "fleet": None}
    if experience is not None and experience.states is not None:
        figures |= value_figures(experience, names, level)
        sections["values"] = _values(experience, names, level)
    if experience is not None and fleet is not None:
        is_distributional = experience.states is not None and experience.states.predicted.returns is not None
        sections["fleet"], drawn = fleet_section(run, fleet, is_distributional, level)
        figures |= drawn
    write_page(
        path,
        "run.html",
        figures,
        figure_folder,
        run=run,
        discounted="undiscounted" if gamma == 1 else f"discounted by {gamma:g}",
        most_points=MOST_POINTS,
        level=percent(level),
        headlines=_headlines(run, experience),
        left_out=left_out,
        has_bonus=run.spec.settings.get("bonus") is not None,
        has_branches=isinstance(codec.action.actions, Choices) and len(codec.action.actions.sizes) > 1,
        settings=_settings(run),
        **sections,
    )
    return list(figures), left_out


def _headlines(run: Run, experience: Experience | None) -> list[tuple[str, str]]:
    recent = min(RECENT_EPISODES, len(run.episodes))
    cards = [
        (number(run.history.recent_return), f"mean return of the last {recent} training episodes")
    ] * bool(recent)
    if experience is not None:
        returns = experience.returns
        words = "greedy return in one episode"
        if len(returns) > 1:
            error = float(f"{returns.std(ddof=1) / np.sqrt(len(returns)):.2g}")
            words = f"mean greedy return of {len(returns)} episodes, standard error {number(error)}"
        words += f", stopped at {DEFAULT_MAX_STEPS:,} steps" * experience.is_capped
        cards.append((number(returns.mean()), words))
    cards.append((f"{run.steps:,}", f"steps, in {len(run.episodes):,} episodes with {run.updates:,} updates"))
    cards.append((f"{run.seconds:,.1f} s", "of training, compilation included"))
    if episode := run.solved_at_episode:
        cards.append(
            (f"{episode:,}", f"episodes until 100 in a row averaged {number(run.spec.options.threshold)}")
        )
    return cards


def _values(experience: Experience, names: Names, level: float) -> dict[str, Any]:
    states, episode, comparable = experience.states, experience.first_episode, experience.comparable
    assert states is not None and episode is not None and comparable is not None
    facts = {
        "states": len(states.step),
        "episodes": len(experience.returns),
        "compared": int(np.sum(comparable)),
        "predicted": number(states.predicted.value[comparable].mean()),
        "realised": number(states.realised[comparable].mean()),
        "estimated_share": states.estimated_share[comparable].mean(),
        "actions": None,
    }
    if states.predicted.returns is None:
        return facts
    rows = [
        [
            case.title if action == next(iter(case.returns)) else "",
            names.actions[action] + " (taken)" * (action == case.taken),
            *map(
                number,
                (returns.mean, returns.std, *map(returns.var, (0.25, 0.5, 0.75, level)), returns.cvar(level)),
            ),
        ]
        for case in showcases(states, episode)
        for action, returns in case.returns.items()
    ]
    header = [
        "State",
        "Action",
        "Mean",
        "SD",
        "25%",
        "Median",
        "75%",
        f"VaR {percent(level)}",
        f"CVaR {percent(level)}",
    ]
    return facts | {"actions": TextTable(header, rows, range(2, len(header)))}


def _settings(run: Run) -> TextTable:
    """In two columns."""
    pairs = settings_in_words(run.settings)
    half = -(-len(pairs) // 2)
    rows = zip_longest(pairs[:half], pairs[half:], fillvalue=("", ""))
    return TextTable(["Setting", "Value"] * 2, [[*left, *right] for left, right in rows])
