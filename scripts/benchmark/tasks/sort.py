"""Sorting the lines of a file, and our two ways to do it: with and without a cluster."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Literal

from benchmark import cluster
from benchmark.local import command_contender
from benchmark.model import Contender, Sample, Task
from benchmark.workspace import Input, Program, Workspace

Key = Literal["int32", "int64", "text"]


@dataclass(frozen=True)
class Sort(Task):
    """Lines in rising order. Peers are told the key's width; we have to find it out."""

    source: Input
    key: Key

    reference_peer = "polars"

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (self.source,)

    @property
    def options(self) -> list[str]:
        return ["--by", "text"] if self.key == "text" else []


def lines(name: str) -> Input:
    """One of the inputs of `programs/make_lines.py`."""
    return Input(name, Program("make_lines.py", ("numpy", "polars")))


INTS = Sort(lines("ints"), "int32")
RECORDS = Sort(lines("records"), "text")


def without_cluster(workspace: Workspace, task: Sort) -> AbstractContextManager[Contender]:
    source = f"file:{workspace.input(task.source)}"
    return command_contender(
        workspace,
        lambda output: [workspace.sortd, "run", "sort", source, f"file:{output}", *task.options],
    )


@dataclass(frozen=True)
class InCluster:
    """The sort on a running cluster that holds the input, with options for each command."""

    start: tuple[str, ...] = ()
    put: tuple[str, ...] = ()
    run: tuple[str, ...] = ()

    @contextmanager
    def __call__(self, workspace: Workspace, task: Sort) -> Iterator[Contender]:
        with cluster.running(workspace, *self.start) as ours:
            ours.dfs("mkdir", "-p", "/in")
            ours.dfs("put", *self.put, workspace.input(task.source), "/in")
            stored_bytes = ours.stored_bytes()
            job = ["run", "sort", "/in", "/out", *task.options, *self.run, "--json"]

            def run(limit_seconds: float) -> Sample:
                finished = ours.sortd(*job, limit_seconds=limit_seconds)
                counters = cluster.json_object(finished, "counters")
                return Sample(finished.seconds, ours.peak_bytes("worker"), counters=counters)

            yield Contender(
                run, lambda: ours.digest("/out/part-*"), lambda: ours.delete("/out", stored_bytes)
            )


ONE_REPLICA = InCluster(run=("--replication", "1"))
