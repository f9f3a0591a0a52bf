"""`bowstring train`."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bowstring.agents.catalogue import AGENTS, agent_name
from bowstring.api.runs import train, with_config
from bowstring.cli.flags import describe_settings, named_object, split_flags
from bowstring.cli.output import HELP_FLAGS, Result
from bowstring.cli.summaries import run_result
from bowstring.core.errors import UsageError
from bowstring.training.options import RunOptions

USAGE = """usage: bowstring train AGENT ENV [settings]

AGENT is a name from `bowstring list`, or module:name for your own.
ENV is a Gymnasium id, module:Name-v0 for one that a package registers, or module:function.

  --out DIR                       The run folder. By default a new one under runs/.
  --config FILE                   A YAML file of settings; flags override it.
  --no-preset                     Skip the settings tuned for this agent and environment.
  --watch-every STEPS             Show an episode this often: in a window, or else as GIFs in the run folder.
  --no-progress                   Show no progress."""


def main(arguments: Sequence[str]) -> Result:
    names, settings = split_flags([word for word in arguments if word not in HELP_FLAGS])
    if HELP_FLAGS & set(arguments):
        text = _help(names[0] if names else None)
        return Result({"help": text}, text)
    if len(names) > 2:
        raise UsageError(f"train takes an agent, an environment and then flags; '{names[2]}' is extra.")
    agent: Any
    env: Any
    agent, env = [*names, None, None][:2]
    agent, env, config = settings.pop("agent", agent), settings.pop("env", env), settings.pop("config", None)
    settings |= {name: named_object(settings[name]) for name in ("encoder", "bonus") if name in settings}
    agent, env, settings = with_config(named_object(agent), named_object(env), config, settings)
    settings["out"] = settings.get("out") or _unused_folder(agent, env)
    return run_result(train(agent, env, **settings), env)


def _help(agent: str | None) -> str:
    text = f"{USAGE}\n{describe_settings(RunOptions)}\n\n"
    if agent is None:
        return text + "For an agent's own settings: bowstring train AGENT --help"
    entry = AGENTS[agent_name(agent)]
    return (
        text + f"Settings of {agent}, with their defaults:\n{describe_settings(entry.load(), entry.switches)}"
    )


def _unused_folder(*names: Any) -> Path:
    words = (
        name if isinstance(name, str) else getattr(name, "__name__", type(name).__name__) for name in names
    )
    stem = re.sub(r"[^\w.-]+", "-", "-".join(words))
    return next(
        path for number in itertools.count(1) if not (path := Path("runs", f"{stem}-{number}")).exists()
    )
