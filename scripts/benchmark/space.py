"""Waits for servers to give back the disk space of what was deleted."""

import os
import time
from contextlib import suppress
from pathlib import Path

from benchmark.model import MB
from benchmark.workspace import log

RECLAIM_SECONDS = 15.0
#: What logs and journals may add to a cluster's folder without any file being stored.
BOOKKEEPING_BYTES = 200 * MB


def stored_bytes(root: Path) -> int:
    total = 0
    # Servers delete files and folders while we look.
    for folder, _, names in os.walk(root):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(folder, name).lstat().st_blocks * 512
    return total


def wait_for_return(root: Path, stored_bytes_before: int) -> None:
    """So that no one is timed beside that work."""
    deadline = time.monotonic() + RECLAIM_SECONDS
    while stored_bytes(root) > stored_bytes_before + BOOKKEEPING_BYTES:
        if time.monotonic() > deadline:
            log(f"  warning: the space of a deleted file was not back in {RECLAIM_SECONDS:.0f} s")
            return
        time.sleep(0.05)
