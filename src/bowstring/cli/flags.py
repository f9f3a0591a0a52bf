"""Flags for settings. Which exist depends on the agent, so they are gathered here and validated by it."""

import os
import re
import sys
import textwrap
from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from bowstring.core.errors import UsageError
from bowstring.core.files import parse_yaml


def split_flags(words: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """The words before the first flag, and the flags as settings.

    `--n-step 3`, `--n-step=3`, `--double`, `--no-double`, `--hidden 64 64`, `--bonus count --bonus.beta 0.1`
    and `--env-kwargs size=10` all work. Values are read as YAML.
    """
    leading: list[str] = []
    flags: dict[str, list[str]] = {}
    values = leading
    for word in words:
        if word.startswith("--"):
            name, *inline = word[2:].split("=", 1)
            name = name.replace("-", "_")
            # A repeated flag replaces the earlier one, except that environment arguments add up.
            values = flags[name] = flags.get(name, []) + inline if name == "env_kwargs" else inline
        else:
            values.append(word)
    settings: dict[str, Any] = {}
    for name, texts in sorted(flags.items()):
        outer, _, inner = name.partition(".")
        if inner:
            group = settings.get(outer, {})
            settings[outer] = {
                **(group if isinstance(group, dict) else {"name": group}),
                inner: _value(name, texts),
            }
        elif name.startswith("no_") and not texts:
            settings[name.removeprefix("no_")] = False
        else:
            settings[name] = _value(name, texts)
    return leading, settings


def named_object(text: Any) -> Any:
    """`module:name` as the object that it names; anything else, such as `module:Name-v0`, as it is."""
    if not isinstance(text, str) or ":" not in text:
        return text
    if os.getcwd() not in sys.path:  # noqa: PTH109
        sys.path.append(os.getcwd())  # noqa: PTH109
    if not re.fullmatch(r"[\w.]+:[\w.]+", text):
        return text
    module, name = text.split(":")
    try:
        return resolve_name(text)
    except ModuleNotFoundError as error:
        if not module.startswith(error.name or "?"):
            raise
        raise UsageError(f"There is no module '{module}', installed or in this folder.") from error
    except AttributeError as error:
        if error.name != name.rpartition(".")[2]:
            raise
        return text  # a Gymnasium id with no version, now registered by the import


def describe_settings(model: type[BaseModel], values: Mapping[str, Any] | None = None) -> str:
    """Help text: each flag with its default, or its entry in `values`, and its meaning."""
    lines = []
    for name, field in model.model_fields.items():
        default = shown((values or {}).get(name, field.default))
        flag = f"  --{name.replace('_', '-')}" + (f" [{default}]" if default else "")
        lines += textwrap.wrap(f"{flag:<33} {meaning(model, name)}", 110, subsequent_indent=" " * 34)
    return "\n".join(lines)


def shown(default: Any) -> str:
    if default is None or default == {}:
        return ""
    return " ".join(map(str, default)) if isinstance(default, tuple) else str(default)


def meaning(model: type[BaseModel], name: str) -> str:
    """A field's docstring, which a subclass that only changes the default does not repeat."""
    fields: list[FieldInfo | None] = [getattr(base, "model_fields", {}).get(name) for base in model.__mro__]
    return next((field.description for field in fields if field and field.description), "")


def _value(name: str, texts: list[str]) -> Any:
    if name in ("out", "config", "env", "agent"):
        if len(texts) != 1:
            raise UsageError(f"--{name} takes one value.")
        return texts[0]
    if not texts:
        return True
    if all(re.match(r"\w+=", text) for text in texts):
        return {key: _scalar(name, value) for key, value in (text.split("=", 1) for text in texts)}
    return _scalar(name, texts[0]) if len(texts) == 1 else [_scalar(name, text) for text in texts]


def _scalar(name: str, text: str) -> Any:
    return None if text.lower() == "none" else parse_yaml(text.encode(), f"--{name.replace('_', '-')}")
