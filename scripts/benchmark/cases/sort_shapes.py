"""Sorts of inputs whose keys are not uniform: about 1 GB each, with one replica of output."""

from benchmark.goals import Faster
from benchmark.model import Case
from benchmark.tasks.job import ONE_REPLICA
from benchmark.tasks.sort import Key, Sort, lines

TWICE_POLARS = Faster(2, than=("polars",))
AHEAD = Faster(1)

SHAPES: list[tuple[str, str, Key, Faster]] = [
    ("int64-uniform", "uniform signed 64-bit integers", "int64", TWICE_POLARS),
    ("int64-skewed", "log-uniform integers of both signs", "int64", TWICE_POLARS),
    ("int64-clustered", "a narrow range at a large offset, with outliers", "int64", TWICE_POLARS),
    ("int64-zipf", "64-bit keys with Zipf frequencies", "int64", TWICE_POLARS),
    ("shape-sorted", "integers already in order", "int32", AHEAD),
    ("shape-reversed", "integers in falling order", "int32", AHEAD),
    ("shape-few-ints", "16 distinct integers", "int32", AHEAD),
    ("shape-few-text", "16 distinct 100-byte lines", "text", AHEAD),
    ("shape-urls", "URLs that share their first 68 bytes", "text", AHEAD),
]

CASES = [
    Case(name, title, Sort(lines(name), key), ONE_REPLICA, goal)
    for name, title, key, goal in SHAPES
]
