"""Sorting a CSV file by named columns."""

from dataclasses import dataclass

from benchmark import digest
from benchmark.cluster import Cluster
from benchmark.tasks.job import Job
from benchmark.workspace import Input, Program

ORDERS = Input("orders", Program("make_table.py", ("numpy", "polars")))
KEEP_FIRST_HEADER = "NR == 1 { header = $0; print } $0 != header"


@dataclass(frozen=True)
class SortTable(Job):
    """The header, then the rows in order. No two rows tie, so no peer needs a stable sort."""

    keys: tuple[str, ...]
    #: What the peers are told; we have to find it out.
    numeric: bool

    reference_peer = "polars"

    def arguments(self, source: str, output: str) -> list[str]:
        return ["sort", source, output, "--csv", *(f"--key={key}" for key in self.keys)]

    def digest_in(self, ours: Cluster, parts: str) -> str:
        pipe = ["bash", "-o", "pipefail", "-c", '"$0" cat "$1" | LC_ALL=C awk "$2"']
        return digest.of_stdout([*pipe, ours.workspace.dfs, parts, KEEP_FIRST_HEADER], ours.env)
