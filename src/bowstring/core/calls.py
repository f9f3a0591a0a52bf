"""Calls that XLA does not inline, and so cannot fuse with what surrounds them."""

import functools

import jax
from jax.experimental.scheduling_groups import xla_metadata_call

set_apart = functools.partial(xla_metadata_call, inlineable="false")


def on_cpu() -> bool:
    """Whether the programs that are traced now will run on the CPU."""
    device = jax.config.jax_default_device  # type: ignore[attr-defined]
    return getattr(device, "platform", device or jax.default_backend()) == "cpu"
