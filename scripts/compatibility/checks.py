"""Comparisons that fail with a message for the user, and seeded test data."""

import random
from pathlib import Path

from benchmark.process import BenchError

SHOWN_CHARACTERS = 600


def expect(holds: bool, complaint: str) -> None:
    if not holds:
        raise BenchError(complaint)


def expect_equal(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        shown = [repr(value)[:SHOWN_CHARACTERS] for value in (found, wanted)]
        raise BenchError(f"{what}: found {shown[0]}, wanted {shown[1]}")


def seeded_file(path: Path, size_bytes: int) -> Path:
    """Fills a file with bytes that depend only on its name."""
    path.write_bytes(random.Random(path.name).randbytes(size_bytes))
    return path
