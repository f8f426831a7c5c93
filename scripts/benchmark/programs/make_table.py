"""Writes a seeded CSV file of orders, about 1 GB at scale 1: NAME SCALE DESTINATION.

No two rows have the same `invoice` or the same `email`. One product in twenty needs quotes.
"""

import string
import sys
import zlib
from pathlib import Path

import numpy as np
import polars as pl

ROWS = 11_800_000
CHUNK_ROWS = 1_000_000
INVOICE_STEP = 150

name, scale, destination = sys.argv[1:]
random = np.random.default_rng(zlib.crc32(name.encode()))
rows = max(1, round(ROWS * float(scale)))


def words(count: int) -> list[str]:
    letters = list(string.ascii_lowercase)
    return ["".join(random.choice(letters, length)) for length in random.integers(4, 11, count)]


def drawn(choices: list[str], count: int) -> pl.Series:
    return pl.Series(choices).gather(random.integers(0, len(choices), count))


cities = [word.title() for word in words(2000)]
surnames = words(20_000)
products = [f"{word}, boxed" if n % 20 == 0 else word for n, word in enumerate(words(5000))]
invoices = random.permutation(rows) * INVOICE_STEP + random.integers(0, INVOICE_STEP, rows)
customers = random.permutation(rows)

with Path(destination).open("wb", buffering=0) as file:
    for first in range(0, rows, CHUNK_ROWS):
        count = min(CHUNK_ROWS, rows - first)
        columns = {
            "id": np.arange(first, first + count) + 1,
            "day": random.integers(16_000, 20_000, count, np.int32),
            "invoice": invoices[first : first + count],
            "surname": drawn(surnames, count),
            "customer": customers[first : first + count],
            "city": drawn(cities, count),
            "product": drawn(products, count),
            "quantity": random.integers(1, 100, count),
            "price": random.integers(1, 1_000_000, count) / 100,
        }
        pl.DataFrame(columns).select(
            "id",
            pl.col("day").cast(pl.Date),
            "invoice",
            pl.format("{}.{}@example.com", "surname", "customer").alias("email"),
            "city",
            "product",
            "quantity",
            "price",
        ).write_csv(file, include_header=first == 0, float_precision=2)
