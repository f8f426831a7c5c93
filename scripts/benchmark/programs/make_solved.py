"""Writes an input as `data`, and the right output's digest as `answer`: NAME SCALE DESTINATION.

Each answer is worked out with NumPy, in a fraction of the time that a peer would take.
"""

import hashlib
import os
import string
import subprocess
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[Any]

CHUNK_ROWS = 100_000
RECORD_BYTES = 100
#: 64 characters in byte order, so that keys sort as the numbers that they spell.
DIGITS = np.frombuffer(bytes(sorted(f"{string.digits}{string.ascii_letters}+/".encode())), np.uint8)
VOCABULARY = 100_000
WORDS_PER_LINE = 12

name, scale, destination = sys.argv[1:]
random = np.random.default_rng(zlib.crc32(name.encode()))
data = Path(destination, "data")


def scaled(count: int) -> int:
    return max(1, round(count * float(scale)))


def chunks(values: Array) -> Iterator[Array]:
    return (values[first : first + CHUNK_ROWS] for first in range(0, len(values), CHUNK_ROWS))


def teragen() -> Iterator[bytes]:
    rows = scaled(50_000_000)
    subprocess.run([os.environ["SORTD"], "run", "teragen", str(rows), f"file:{data}"], check=True)
    parts = [part for part in sorted(data.glob("part-*")) if part.stat().st_size]
    records = np.concatenate([np.memmap(part, np.uint8, "r") for part in parts])
    records = records.reshape(rows, RECORD_BYTES)
    prefixes = records[:, :8].copy().view(">u8").ravel().astype(np.uint64)
    order = prefixes.argsort()
    if not np.diff(prefixes[order]).all():
        order = np.lexsort((records[:, 9], records[:, 8], prefixes))
    return (records.take(chunk, axis=0).tobytes() for chunk in chunks(order))


def many_records() -> Iterator[bytes]:
    """Lines of ten random characters and filler. The key decides the whole line."""
    fillers = DIGITS[random.integers(0, len(DIGITS), (1021, RECORD_BYTES))]
    fillers[:, -1] = ord("\n")
    pairs = DIGITS[np.indices((64, 64)).reshape(2, -1).T].copy().view(np.uint16).ravel()

    def lines(keys: Array) -> bytes:
        rows = fillers.take(keys % len(fillers), axis=0)
        for column, shift in enumerate(range(48, -1, -12)):
            rows.view(np.uint16)[:, column] = pairs.take((keys >> shift) & 0xFFF)
        return bytes(rows.data)

    keys = random.integers(0, 2**60, scaled(100_000_000))
    with data.open("wb") as file:
        file.writelines(map(lines, chunks(keys)))
    keys.sort()
    return map(lines, chunks(keys))


def words() -> Iterator[bytes]:
    """Text in which a word's frequency falls with its rank, by Zipf's law."""
    letters = random.integers(ord("a"), ord("z") + 1, (VOCABULARY, 8), np.uint8)
    lengths = random.integers(2, 9, VOCABULARY)
    spelled = (
        row[:length].tobytes().decode() for row, length in zip(letters, lengths, strict=True)
    )
    vocabulary = pl.Series(list(dict.fromkeys(spelled)))
    counts = np.zeros(len(vocabulary), np.int64)
    with data.open("wb", buffering=0) as file:
        while data.stat().st_size < scaled(1_000_000_000):
            ranks = (len(vocabulary) ** random.random((WORDS_PER_LINE, 10_000))).astype(int) - 1
            counts += np.bincount(ranks.ravel(), minlength=len(vocabulary))
            text = pl.DataFrame({str(n): vocabulary.gather(row) for n, row in enumerate(ranks)})
            text.write_csv(file, include_header=False, separator=" ")
    totals = sorted(zip(vocabulary, counts, strict=True))
    return (f"{word}\t{count}\n".encode() for word, count in totals if count)


Path(destination).mkdir()
answer = hashlib.sha256()
for output in {"teragen": teragen, "many-records": many_records, "words": words}[name]():
    answer.update(output)
Path(destination, "answer").write_text(answer.hexdigest())
