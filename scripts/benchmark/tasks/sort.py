"""Sorting the lines of a file, and our way to do it without a cluster."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal

from benchmark.local import command_contender
from benchmark.model import Contender
from benchmark.tasks.job import Job
from benchmark.workspace import Input, Program, Workspace

Key = Literal["int32", "int64", "decimal", "text"]


@dataclass(frozen=True)
class Sort(Job):
    """Lines in rising order. Peers are told the key's width; we have to find it out."""

    key: Key

    reference_peer = "polars"

    def arguments(self, source: str, output: str) -> list[str]:
        return ["sort", source, output, *(["--by", "text"] if self.key == "text" else [])]


def lines(name: str) -> Input:
    """One of the inputs of `programs/make_lines.py`."""
    return Input(name, Program("make_lines.py", ("numpy", "polars")))


INTS = Sort(lines("ints"), "int32")
RECORDS = Sort(lines("records"), "text")


def without_cluster(workspace: Workspace, task: Sort) -> AbstractContextManager[Contender]:
    source = f"file:{task.data(workspace)}"
    return command_contender(
        workspace,
        lambda output: [workspace.sortd, "run", *task.arguments(source, f"file:{output}")],
    )
