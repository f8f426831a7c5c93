"""The headline sorts."""

from benchmark.goals import Faster
from benchmark.model import Case
from benchmark.tasks.job import ONE_REPLICA, InCluster
from benchmark.tasks.sort import INTS, RECORDS, Sort, lines, without_cluster

CASES = [
    Case(
        "ints-file",
        "100 million 32-bit integers, `file:` to `file:`",
        INTS,
        without_cluster,
        Faster(3, than=("polars",)),
    ),
    Case(
        "ints-r1",
        "100 million 32-bit integers, one synced replica",
        INTS,
        ONE_REPLICA,
        Faster(2.5, than=("polars",)),
    ),
    Case(
        "ints-r3",
        "100 million 32-bit integers, three synced replicas",
        INTS,
        InCluster(),
        Faster(1.5, than=("polars",)),
    ),
    Case(
        "text-r1",
        "10 million 100-byte lines, one synced replica",
        RECORDS,
        ONE_REPLICA,
        Faster(2),
    ),
    Case(
        "six-lines",
        "six lines, on a running cluster",
        Sort(lines("six"), "int32"),
        InCluster(),
        Faster(5, than=("spark",)),
        runs_factor=5,
    ),
]
