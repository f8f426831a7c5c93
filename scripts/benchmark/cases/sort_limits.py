"""What a sort may use: memory within its budget, and little of the network for its input."""

from benchmark.goals import MemoryUnder, ShareAtLeast
from benchmark.model import MB, Case
from benchmark.tasks.job import InCluster
from benchmark.tasks.sort import INTS, RECORDS

BUDGET_MB = 100
SMALL_BUDGET = InCluster(start=("--memory", f"{BUDGET_MB}M"), run=("--replication", "1"))
WITHIN_BUDGET = MemoryUnder((1.25 * BUDGET_MB + 150) * MB)

CASES = [
    Case(
        "memory-ints",
        f"1.1 GB of integers with `--memory {BUDGET_MB}M`",
        INTS,
        SMALL_BUDGET,
        WITHIN_BUDGET,
    ),
    Case(
        "memory-text",
        f"1 GB of text with `--memory {BUDGET_MB}M`",
        RECORDS,
        SMALL_BUDGET,
        WITHIN_BUDGET,
    ),
    Case(
        "locality",
        "input read where it is stored, with six datanodes and two replicas",
        INTS,
        InCluster(
            start=("--datanodes", "6"), put=("--replication", "2"), run=("--replication", "1")
        ),
        ShareAtLeast(0.95, "local_input_bytes", "input_bytes"),
    ),
]
