"""How a worker process behaves toward the process that started it."""

import os
import signal
import threading
import time

import psutil


def exit_with_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it, even if it is killed outright."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while parent in [each.pid for each in psutil.Process().parents()]:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
