"""Moving one large file into a cluster and out of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from benchmark import cluster, digest, process
from benchmark.model import Contender, Sample, Task
from benchmark.workspace import Input, Workspace, remove


@dataclass(frozen=True)
class Transfer(Task):
    """A task whose right output is its input."""

    source: Input

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (self.source,)

    def known_digest(self, workspace: Workspace) -> str:
        return digest.of_path(workspace.input(self.source))


class Put(Transfer):
    """Stores a local file, with three replicas."""


class Cat(Transfer):
    """Reads a stored file into a local one."""


@contextmanager
def dfs_put(workspace: Workspace, task: Put) -> Iterator[Contender]:
    with cluster.running(workspace) as ours:
        stored_bytes = ours.stored_bytes()

        def run(limit_seconds: float) -> Sample:
            source = workspace.input(task.source)
            finished = ours.dfs("put", source, "/file", limit_seconds=limit_seconds)
            return Sample(finished.seconds, finished.peak_bytes)

        yield Contender(
            run, lambda: ours.digest("/file"), lambda: ours.delete("/file", stored_bytes)
        )


@contextmanager
def dfs_cat(workspace: Workspace, task: Cat) -> Iterator[Contender]:
    with cluster.running(workspace) as ours, workspace.scratch() as folder:
        ours.dfs("put", workspace.input(task.source), "/file")
        output = folder / "output"

        def run(limit_seconds: float) -> Sample:
            command = [str(workspace.dfs), "cat", "/file"]
            finished = process.run(command, limit_seconds, env=ours.env, stdout_path=output)
            return Sample(finished.seconds, finished.peak_bytes)

        yield Contender(run, lambda: digest.of_path(output), lambda: remove(output))
