"""What all of sortd's jobs share: one input, one output, and a run on a cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmark import cluster
from benchmark.cluster import Cluster
from benchmark.model import Contender, Sample, Task
from benchmark.workspace import Input, Workspace


@dataclass(frozen=True)
class Job(Task):
    """A task that `sortd run` does."""

    source: Input

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (self.source,)

    def data(self, workspace: Workspace) -> Path:
        """The file or folder that the job reads."""
        return workspace.input(self.source)

    def arguments(self, source: str, output: str) -> list[str]:
        """What follows `sortd run`."""
        raise NotImplementedError

    def digest_in(self, ours: Cluster, parts: str) -> str:
        return ours.digest(parts)


class SolvedJob(Job):
    """A job whose peers may never finish, so that its input's maker works out the answer.

    The input is a folder that holds `data`, and the digest of the right output in `answer`.
    """

    known_from = "the computed answer"

    def data(self, workspace: Workspace) -> Path:
        return workspace.input(self.source) / "data"

    def known_digest(self, workspace: Workspace) -> str:
        return (workspace.input(self.source) / "answer").read_text()


@dataclass(frozen=True)
class InCluster:
    """The job on a running cluster that holds the input, with options for each command."""

    start: tuple[str, ...] = ()
    put: tuple[str, ...] = ()
    run: tuple[str, ...] = ()

    @contextmanager
    def __call__(self, workspace: Workspace, task: Job) -> Iterator[Contender]:
        with cluster.running(workspace, *self.start) as ours:
            ours.dfs("put", *self.put, task.data(workspace), "/in")
            stored_bytes = ours.stored_bytes()
            job = ["run", *task.arguments("/in", "/out"), *self.run, "--json"]

            def run(limit_seconds: float) -> Sample:
                finished = ours.sortd(*job, limit_seconds=limit_seconds)
                counters = cluster.json_object(finished, "counters")
                return Sample(finished.seconds, ours.peak_bytes("worker"), counters=counters)

            yield Contender(
                run,
                lambda: task.digest_in(ours, "/out/part-*"),
                lambda: ours.delete("/out", stored_bytes),
            )


ONE_REPLICA = InCluster(run=("--replication", "1"))
