"""Moving one large file into a cluster and out of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmark import cluster, digest, java_client, process
from benchmark.model import Contender, Sample, Task
from benchmark.process import HANG_SECONDS, Command, Environment
from benchmark.session import Session
from benchmark.workspace import Input, Workspace, remove

NULL = Path("/dev/null")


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


class Read(Transfer):
    """Reads a stored file into /dev/null. The check reads it again, off the clock."""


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


@contextmanager
def dfs_cat_to_null(
    workspace: Workspace, task: Read, short_circuit: bool = True
) -> Iterator[Contender]:
    with cluster.running(workspace) as ours:
        ours.dfs("put", workspace.input(task.source), "/file")
        env = {**ours.env, "DFS_SHORT_CIRCUIT": str(int(short_circuit))}
        yield reading_command([workspace.dfs, "cat", "/file"], env)


def reading_command(command: Command, env: Environment) -> Contender:
    """Times a command that prints the file."""

    def run(limit_seconds: float) -> Sample:
        finished = process.run(command, limit_seconds, env=env, stdout_path=NULL)
        return Sample(finished.seconds, finished.peak_bytes)

    return Contender(run, lambda: digest.of_stdout(command, env), lambda: None)


def reading_session(workspace: Workspace, client: Session) -> Contender:
    """Times a running client's `get` of /file."""

    def checked_copy() -> str:
        with workspace.scratch() as folder:
            client.timed("get", "/file", folder / "copy")
            return digest.of_path(folder / "copy")

    def run(limit_seconds: float) -> Sample:
        return client.timed("get", "/file", NULL, limit_seconds=limit_seconds)

    return _warmed(Contender(run, checked_copy, lambda: None))


def writing_session(
    source: Path, client: Session, stored_digest: Callable[[], str], delete: Callable[[], None]
) -> Contender:
    """Times a running client's `put` of /file."""

    def run(limit_seconds: float) -> Sample:
        return client.timed("put", source, "/file", limit_seconds=limit_seconds)

    return _warmed(Contender(run, stored_digest, delete))


def _warmed(contender: Contender) -> Contender:
    """One run more than others get before the timed ones, for the JVMs to compile their code."""
    contender.run(HANG_SECONDS)
    contender.discard()
    return contender


@contextmanager
def java_put(workspace: Workspace, task: Put) -> Iterator[Contender]:
    with java_client.against_ours(workspace) as (ours, client):
        delete = partial(ours.delete, "/file", ours.stored_bytes())
        source = workspace.input(task.source)
        yield writing_session(source, client, lambda: ours.digest("/file"), delete)


@contextmanager
def java_read(workspace: Workspace, task: Read) -> Iterator[Contender]:
    with java_client.against_ours(workspace) as (ours, client):
        ours.dfs("put", workspace.input(task.source), "/file")
        yield reading_session(workspace, client)
