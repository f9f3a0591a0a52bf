"""How a run, and a policy's exact value, are put into words."""

from typing import Any

from bowstring.cli.output import Result
from bowstring.studies.appraisal import exact_value
from bowstring.training.recipe import source_of
from bowstring.training.run import Run


def run_result(run: Run, env: Any) -> Result:
    data, recent = run.summary(), run.history.recent_return
    lines = [
        f"{run.spec.agent} on {run.spec.env}: {run.steps:,} steps, {data['episodes']:,} episodes and "
        f"{run.updates:,} updates in {run.seconds:.1f} s",
        f"Return in the latest training episodes: {'none' if recent is None else f'{recent:,.1f}'}",
    ]
    if episode := run.solved_at_episode:
        lines.append(f"The 100-episode mean reached {run.spec.options.threshold:g} at episode {episode:,}")
    if not (run.spec.custom_env or ":" in run.spec.env):
        data["exact"] = exact_value(run.policy, source_of(run.spec, env))
        lines += describe_exact(data["exact"])
    return Result(data, "\n".join([*lines, *run.notes, f"Saved in {run.folder}"]))


def describe_exact(exact: dict[str, Any] | None) -> list[str]:
    if exact is None:
        return []
    if "do_nothing" not in exact:
        return [f"Exact expected return: {exact['value']:,.4g} (optimum {exact['optimum']['value']:,.4g})"]
    rows = {"This policy": exact, "Optimal": exact["optimum"], "Doing nothing": exact["do_nothing"]}
    return [
        "",
        f"{'':<15}{'Exact value':>13}{'Of optimum':>12}{'30-year cost':>15}",
        *(
            f"{name:<15}{row['value']:>13,.1f}{row['value'] / exact['optimum']['value']:>12.2%}"
            + f"${row['cost'] / 1000:,.1f}M".rjust(15)
            for name, row in rows.items()
        ),
        "",
    ]
