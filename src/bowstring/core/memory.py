"""How much memory a run may plan to use."""

import psutil


def memory_allowance() -> int:
    """Half the machine's memory, because writing a checkpoint holds a second copy for a moment."""
    return psutil.virtual_memory().total // 2


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"
