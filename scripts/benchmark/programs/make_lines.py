"""Writes one of the seeded inputs of the sort cases: NAME SCALE DESTINATION."""

import string
import sys
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[Any]

MILLION = 1_000_000
CHUNK_LINES = MILLION
FEW_KEYS = 16
ALPHABET = np.frombuffer((string.digits + string.ascii_letters).encode(), np.uint8)
URL_PREFIX = "https://static.example.com/archive/collections/photographs/original/"

name, scale, destination = sys.argv[1:]
random = np.random.default_rng(zlib.crc32(name.encode()))


def int32s(count: int) -> Array:
    return random.integers(-(2**31), 2**31, count, np.int32)


def int64s(count: int) -> Array:
    return random.integers(-(2**63), 2**63, count, np.int64)


def log_uniform(count: int) -> Array:
    return int64s(count) >> random.integers(0, 63, count)


def clustered(count: int) -> Array:
    """One second of nanosecond timestamps, with one line in 10,000 anywhere at all."""
    values = 1_700_000_000 * 10**9 + random.integers(0, 10**9, count)
    outliers = random.random(count) < 1e-4
    values[outliers] = int64s(int(outliers.sum()))
    return values


def zipf(count: int) -> Array:
    """Ranks of exponent 1.2, spread over all 64 bits: the commonest key is 18% of the lines."""
    ranks = random.zipf(1.2, count).astype(np.uint64)
    return (ranks * np.uint64(0x9E3779B97F4A7C15)).view(np.int64)


def decimals(count: int) -> Array:
    """Up to three places, in the shortest spelling, which a peer prints again from a float."""
    return random.integers(-(10**10) + 1, 10**10, count) / 1000


def characters(count: int, width: int) -> Array:
    return ALPHABET.take(random.integers(0, len(ALPHABET), (count, width), np.uint8))


def records(count: int) -> Array:
    """Rows of 100 bytes: ten random characters, 89 of filler, and the line's end."""
    fillers = np.hstack([characters(1024, 99), np.full((1024, 1), ord("\n"), np.uint8)])
    rows = fillers[random.integers(0, len(fillers), count)]
    rows[:, :10] = characters(count, 10)
    return rows


def urls(count: int) -> pl.Series:
    columns = {
        "year": random.integers(1990, 2030, count),
        "album": random.integers(0, 5000, count),
        "image": random.integers(0, 10**11, count),
    }
    url = pl.format(URL_PREFIX + "{}/album-{}/{}.jpg", *columns)
    return pl.DataFrame(columns).select(url).to_series()


def drawn_from(keys: Array) -> Callable[[int], Array]:
    return lambda count: keys[random.integers(0, len(keys), count)]


#: For each input: its lines at scale 1, and what makes a given number of them.
INPUTS: dict[str, tuple[int, Callable[[int], Array | pl.Series]]] = {
    "ints": (100 * MILLION, int32s),
    "records": (10 * MILLION, records),
    "decimals": (82 * MILLION, decimals),
    "int64-uniform": (50 * MILLION, int64s),
    "int64-skewed": (90 * MILLION, log_uniform),
    "int64-clustered": (50 * MILLION, clustered),
    "int64-zipf": (50 * MILLION, zipf),
    "shape-few-ints": (100 * MILLION, drawn_from(int32s(FEW_KEYS))),
    "shape-few-text": (10 * MILLION, drawn_from(records(FEW_KEYS))),
    "shape-urls": (10 * MILLION, urls),
}


def scaled(lines: int) -> int:
    return max(1, round(lines * float(scale)))


def chunks() -> Iterable[Array | pl.Series]:
    if name == "six":
        return [np.array([5, 1, 9, 3, 7, 2])]
    if name in ("shape-sorted", "shape-reversed"):
        values = int32s(scaled(100 * MILLION))
        values.sort()
        return [values if name == "shape-sorted" else values[::-1]]
    lines, make = INPUTS[name]
    total = scaled(lines)
    return (make(min(CHUNK_LINES, total - done)) for done in range(0, total, CHUNK_LINES))


with Path(destination).open("wb", buffering=0) as file:
    for chunk in chunks():
        if isinstance(chunk, np.ndarray) and chunk.ndim == 2:
            chunk.tofile(file)
        else:
            pl.DataFrame({"line": chunk}).write_csv(file, include_header=False, quote_style="never")
