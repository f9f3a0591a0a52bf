"""The JAX set-up that makes training fast, kept from leaking into the host program where JAX allows."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jax
import platformdirs
from jaxtyping import PyTree

from bowstring.core.calls import on_cpu
from bowstring.core.errors import UsageError
from bowstring.training.regrouping import regrouped

CACHE_BYTES = 2**30
# A layer with more weights than this gains more from threads than from fewer kernels.
WIDE_LAYER = 200_000

SKIPPED_PASSES = [
    "cse_barrier_expander",  # it would remove optimization barriers before the fusion that they are to stop
    "transpose-folding",  # products with a transposed side miss the fast matrix library
    # Older versions cannot compile a barrier inside a loop that they have hoisted.
    *(["small-while-loop-hoisting"] if jax.__version_info__ < (0, 12, 2) else []),
]
SKIPPED_IF_REGROUPED = [
    "cpu-parallel-task-assigner",  # a whole-call kernel cannot be split among threads
    "constant_folding",  # it would leave such a kernel with inputs that it never reads
]
# Given to each program, so that the host's own JAX code is not affected.
CPU_OPTIONS = {
    # The default analysis copies a buffer that nested loops both update, such as the priorities.
    "xla_cpu_copy_insertion_use_region_analysis": True,
    # The matrix library is fast at products, and slow at the small reductions that it also takes by default.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    # Sums then have one order however many cores there are, so a seed gives the same run in a pinned worker.
    "xla_cpu_multi_thread_eigen": False,
    "xla_cpu_prefer_vector_width": 512,
}

# Handing each small program to another thread costs more than running it. JAX reads this once, at start-up.
jax.config.update("jax_cpu_enable_async_dispatch", False)


@contextmanager
def running_on(device: str) -> Iterator[None]:
    _use_compile_cache()
    worth_caching = jax.config.jax_persistent_cache_min_compile_time_secs  # type: ignore[attr-defined]
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    try:
        with (
            jax.default_device(find_device(device)),
            jax.enable_x64(False),
            jax.numpy_rank_promotion("allow"),
        ):
            yield
    finally:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", worth_caching)


def tuned_jit(function: Callable[..., Any], weights: PyTree = None, **options: Any) -> Any:
    """`jax.jit` for the device that `running_on` chose, and for networks of the size of `weights`."""
    if not on_cpu():
        return jax.jit(function, **options)
    is_wide = any(leaf.size > WIDE_LAYER for leaf in jax.tree.leaves(weights))
    return _cpu_jit(function, is_wide, **options)


@functools.lru_cache(maxsize=128)
def _cpu_jit(function: Callable[..., Any], is_wide: bool, **options: Any) -> Any:
    skipped = SKIPPED_PASSES if is_wide else SKIPPED_PASSES + SKIPPED_IF_REGROUPED
    return jax.jit(
        function if is_wide else regrouped(function),
        compiler_options=CPU_OPTIONS | {"xla_disable_hlo_passes": ",".join(skipped)},
        keep_unused=True,
        **options,
    )


def find_device(name: str) -> jax.Device:  # type: ignore[name-defined]
    try:
        return jax.devices(name)[0]
    except RuntimeError:
        raise UsageError(
            f"JAX finds no {name} device here. Use --device cpu or, with an NVIDIA GPU, install the "
            'driver and run this in the Bowstring folder: pip install ".[cuda]"'
        ) from None


@functools.cache
def _use_compile_cache() -> None:
    """Keep compiled programs between runs. They are executable, so only a private folder will do."""
    if jax.config.jax_compilation_cache_dir is not None:  # type: ignore[attr-defined]
        return
    folder = (
        Path(os.environ.get("BOWSTRING_CACHE_DIR") or platformdirs.user_cache_dir("bowstring")) / "compiled"
    )
    with suppress(OSError):  # without a cache, runs only start more slowly
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        is_private = not hasattr(os, "getuid") or (
            status.st_uid == os.getuid() and not status.st_mode & 0o022
        )
        if is_private and os.access(folder, os.W_OK):
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
