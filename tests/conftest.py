import os
import tempfile
from pathlib import Path

from hypothesis import settings

# One cache for all test processes and their children, and never the user's own.
os.environ.setdefault(
    "BOWSTRING_CACHE_DIR", str(Path(tempfile.gettempdir(), f"bowstring-tests-{os.getuid()}"))
)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")
