"""Polars and DuckDB, each as a short Python program."""

from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from benchmark.local import command_contender
from benchmark.model import Contender, Peer
from benchmark.tasks.large import BoundedSort
from benchmark.tasks.sort import Sort
from benchmark.tasks.table import SortTable
from benchmark.workspace import Program, Workspace

DUCKDB_SORT = Program("duckdb_sort.py", ("duckdb",))


def sort(program: Program, workspace: Workspace, task: Sort) -> AbstractContextManager[Contender]:
    command = [*workspace.command(program), task.key, task.data(workspace)]
    return command_contender(workspace, lambda output: [*command, output])


def sort_table(
    program: Program, workspace: Workspace, task: SortTable
) -> AbstractContextManager[Contender]:
    kind = "number" if task.numeric else "text"
    command = [*workspace.command(program), kind, task.data(workspace)]
    return command_contender(workspace, lambda output: [*command, output, *task.keys])


def bounded_sort(workspace: Workspace, task: BoundedSort) -> AbstractContextManager[Contender]:
    command = [*workspace.command(DUCKDB_SORT), "text", task.data(workspace)]
    return command_contender(workspace, lambda output: [*command, output, f"{task.memory_gib}GiB"])


PEERS: list[Peer[Any]] = [
    Peer("polars", Sort, partial(sort, Program("polars_sort.py", ("polars",))), order=10),
    Peer("duckdb", Sort, partial(sort, DUCKDB_SORT), order=20),
    Peer(
        "polars", SortTable, partial(sort_table, Program("polars_table.py", ("polars",))), order=10
    ),
    Peer(
        "duckdb", SortTable, partial(sort_table, Program("duckdb_table.py", ("duckdb",))), order=20
    ),
    Peer("duckdb", BoundedSort, bounded_sort, order=20, slow=True),
]
