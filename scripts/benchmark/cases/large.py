"""The jobs that take their peers minutes, with one replica of output."""

from dataclasses import replace
from typing import Any

from benchmark.goals import Faster, FasterThanEach
from benchmark.model import Case
from benchmark.tasks.job import ONE_REPLICA
from benchmark.tasks.large import BoundedSort, TeraSort, WordCount
from benchmark.workspace import Input, Program

MEMORY_GIB = 1
#: Three copies of a large input would fit neither the disk nor the page cache.
ONE_COPY = replace(ONE_REPLICA, put=("--replication", "1"))


def solved(name: str) -> Input:
    return Input(name, Program("make_solved.py", ("numpy", "polars")))


CASES: list[Case[Any]] = [
    Case(
        "large-terasort",
        "TeraSort of 5 GB",
        TeraSort(solved("teragen")),
        ONE_COPY,
        FasterThanEach((Faster(10, than=("hadoop",)), Faster(5, than=("spark",)))),
    ),
    Case(
        "large-spill",
        f"10 GB of 100-byte lines with `--memory {MEMORY_GIB}G`",
        BoundedSort(solved("many-records"), MEMORY_GIB),
        replace(ONE_COPY, start=("--memory", f"{MEMORY_GIB}G")),
        Faster(2, than=("duckdb", "gnu-sort")),
    ),
    Case(
        "large-streaming",
        "streaming word count of 1 GB",
        WordCount(solved("words")),
        ONE_REPLICA,
        Faster(2, than=("hadoop",)),
    ),
]
