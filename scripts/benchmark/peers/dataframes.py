"""Polars and DuckDB, each as a short Python program."""

from contextlib import AbstractContextManager
from functools import partial

from benchmark.local import command_contender
from benchmark.model import Contender, Peer
from benchmark.tasks.sort import Sort
from benchmark.workspace import Program, Workspace


def sort(program: Program, workspace: Workspace, task: Sort) -> AbstractContextManager[Contender]:
    command = [*workspace.command(program), task.key, workspace.input(task.source)]
    return command_contender(workspace, lambda output: [*command, output])


PEERS = [
    Peer("polars", Sort, partial(sort, Program("polars_sort.py", ("polars",))), order=10),
    Peer("duckdb", Sort, partial(sort, Program("duckdb_sort.py", ("duckdb",))), order=20),
]
