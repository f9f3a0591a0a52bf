"""`bowstring tune`."""

import shlex
from collections.abc import Sequence

from bowstring.cli.compare import WHERE, default_folder, describe_study, notes_withheld, with_own_code
from bowstring.cli.flags import named_object, split_flags
from bowstring.cli.output import HELP_FLAGS, Result
from bowstring.core.errors import UsageError

USAGE = f"""usage: bowstring tune AGENT ENV [settings]

Search for an agent's best settings, test the winner against the defaults on fresh seeds, and write it as a
file for `bowstring train --config`.

  --trials N            How many settings to try in all. [30]
  --steps N             Steps in each trial. Any other flag of `bowstring train` is held fixed too.
  --finalists N         The best trials are run on three more seeds, which decide the winner. [3]
  --seeds N             Fresh seeds for the winner and for the defaults. [5]
  --space FILE          A YAML file of what to search, in place of the agent's own space.
  --no-prune            Let trials that fall behind run to their end.
  --seed S              The search's own seed. [0]
  --config FILE         A YAML file of settings to hold fixed.
{WHERE}"""


def main(arguments: Sequence[str]) -> Result:
    if HELP_FLAGS & set(arguments):
        return Result({"help": USAGE}, USAGE)
    from bowstring.api.studies import tune

    names, settings = split_flags(arguments)
    if len(names) > 2:
        raise UsageError(f"tune takes an agent, an environment and then flags; '{names[2]}' is extra.")
    settings.setdefault("out", default_folder(["tune", *names], settings))
    agent, env = [*names, None, None][:2]
    agent, env = named_object(settings.pop("agent", agent)), named_object(settings.pop("env", env))
    with notes_withheld():
        tuning = tune(agent, env, **with_own_code(settings))
    counts = ", ".join(f"{count:,} {state}" for state, count in tuning.trials["state"].value_counts().items())
    tuned, defaults = tuning.rescored.summary["mean"]
    advice = "The defaults did no worse. To train it all the same" if defaults >= tuned else "Train it with"
    text = [
        f"The best of {len(tuning.trials):,} trials ({counts}):",
        *(f"  {name}: {value}" for name, value in tuning.best.items()),
        f"\nOn fresh seeds:\n{describe_study(tuning.rescored)}",
        f"\n{advice}: bowstring train --config {shlex.quote(str(tuning.config))}",
    ]
    data = {
        "out": settings["out"],
        "best": tuning.best,
        "config": tuning.config,
        "verdict": tuning.verdict,
        "trials": tuning.trials.to_dict("records"),
        "rescored": tuning.rescored.to_dict(),
    }
    return Result(data, "\n".join(text), status=int(len(tuning.rescored.failures) > 0))
