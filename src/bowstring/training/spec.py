"""The description of a run that is saved with it: enough to rebuild its agent and its policy."""

import functools
import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bowstring.agents.catalogue import AGENTS
from bowstring.core.agent import Agent
from bowstring.core.errors import UsageError
from bowstring.core.task import Codec, Interface
from bowstring.core.validation import CUSTOM, Settings, validated
from bowstring.training.options import RunOptions

FORMAT = 1
LIBRARIES = ("bowstring", "jax", "jaxlib", "equinox", "optax", "gymnasium", "numpy")
OWN_CODE = ("encoder", "bonus")


class RunSpec(Settings):
    format: int = FORMAT
    agent: str
    """A name from the catalogue, or that of the user's own class."""
    env: str
    """A Gymnasium id, or a name for the user's own environment."""
    custom_agent: bool = False
    custom_env: bool = False
    settings: dict[str, Any]
    options: RunOptions
    interface: Interface
    versions: dict[str, str]

    @staticmethod
    def parse(text: str | bytes, source: Path) -> "RunSpec":
        try:
            values = json.loads(text)
            found = int(values["format"])
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise UsageError(f"{source} is damaged, or does not describe a Bowstring run.") from error
        if found > FORMAT:
            raise UsageError(
                f"{source} has format {found}, and this Bowstring reads up to format {FORMAT}. Upgrade it."
            )
        return validated(RunSpec, values, str(source))

    def to_json(self) -> str:
        return json.dumps(self.model_dump(), indent=1, default=lambda _: CUSTOM)

    def build_agent(self, own: Agent | type[Agent] | None = None, to_learn: bool = True) -> Agent:
        """The agent with its saved settings. The user's own code comes from `own`, never from a file."""
        settings = dict(self.settings) if to_learn else {**self.settings, "bonus": None}
        own_parts = {name: getattr(own, name, None) for name, value in settings.items() if value == CUSTOM}
        needs = [name for name, part in own_parts.items() if part is None and name in OWN_CODE]
        if self.custom_agent and not (
            isinstance(own, Agent) or (isinstance(own, type) and issubclass(own, Agent))
        ):
            needs.insert(0, "agent")
        if needs:
            raise UsageError(
                f"This run has its own {needs[0]}, and loading imports nothing. Pass the agent that it was "
                "trained with: agent=... in Python, or --agent module:name."
            )
        if not self.custom_agent and self.agent not in AGENTS:
            raise UsageError(f"This run's agent, '{self.agent}', is not one that this Bowstring has.")
        given = own if isinstance(own, type) else type(own)
        kind = given if self.custom_agent else AGENTS[self.agent].load()
        settings |= own_parts
        return validated(kind, settings, self.agent)  # type: ignore[type-var,return-value]

    def codec(self) -> Codec:
        return Codec(self.interface, self.settings.get("frame_stack", 1))

    def update(self, **options: Any) -> "RunSpec":
        merged = validated(RunOptions, self.options.model_dump() | options, "options")
        return self.model_copy(update={"options": merged})


@functools.cache
def library_versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}}
