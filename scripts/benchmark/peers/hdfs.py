"""A real HDFS, through each of its clients."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from benchmark import digest, java_client, process, session, space
from benchmark.model import Contender, Peer, Sample
from benchmark.session import Session
from benchmark.tasks import namespace, start, transfer
from benchmark.tasks.namespace import Namespace
from benchmark.tasks.start import Start
from benchmark.tasks.transfer import Put, Read
from benchmark.workspace import Program, Workspace
from hadoop import hdfs, jars
from hadoop.hdfs import Hdfs

Client = Callable[[Workspace, Hdfs], AbstractContextManager[Session]]

NATIVE = Program("hdfs_native_copy.py", ("hdfs-native",))
#: Deleted blocks go in two seconds and not six, which shortens the pauses between runs.
PROMPT_DELETES = {"dfs.heartbeat.interval": 1, "dfs.namenode.redundancy.interval.seconds": 1}
#: The only way round TCP that needs no native library.
LOCAL_READS = {
    "dfs.client.read.shortcircuit": "true",
    "dfs.client.use.legacy.blockreader.local": "true",
}


class SharedServers:
    """One HDFS for all the clients of a task, so that they all warm the same servers."""

    def __init__(self) -> None:
        self._running: Hdfs | None = None

    @contextmanager
    def __call__(self, workspace: Workspace, stored: Path | None = None) -> Iterator[Hdfs]:
        """The first caller, who is the last to leave, starts it and puts `stored` at /file."""
        with ExitStack() as stack:
            if self._running is None:
                folder = stack.enter_context(workspace.scratch())
                launch = hdfs.running(jars.install(), folder, settings=PROMPT_DELETES)
                real = stack.enter_context(launch)
                if stored:
                    process.run(shell(real, "-put", stored, "/file"))
                self._running = real
                stack.callback(setattr, self, "_running", None)
            yield self._running


servers = SharedServers()


def shell(real: Hdfs, *arguments: str | Path) -> list[str]:
    # `hadoop fs` copies through a buffer of 4 KiB unless told otherwise.
    return jars.install().shell(real.url, "-Dio.file.buffer.size=1048576", *arguments)


def java(workspace: Workspace, real: Hdfs) -> AbstractContextManager[Session]:
    return java_client.started(real.url)


def java_local(workspace: Workspace, real: Hdfs) -> AbstractContextManager[Session]:
    return java_client.started(real.url, LOCAL_READS)


def native(workspace: Workspace, real: Hdfs) -> AbstractContextManager[Session]:
    return session.started("hdfs-native", [*workspace.command(NATIVE), real.url])


def stored_file(real: Hdfs) -> tuple[Callable[[], str], Callable[[], None]]:
    """How to check /file, and how to delete it, whatever has become of its writer."""
    stored_bytes = space.stored_bytes(real.folder)

    def delete() -> None:
        real.delete("/file")
        space.wait_for_return(real.folder, stored_bytes)

    return lambda: digest.of_stdout(shell(real, "-cat", "/file"), {}), delete


@contextmanager
def put(client: Client, workspace: Workspace, task: Put) -> Iterator[Contender]:
    with servers(workspace) as real, client(workspace, real) as writer:
        yield transfer.writing_session(workspace.input(task.source), writer, *stored_file(real))


@contextmanager
def shell_put(workspace: Workspace, task: Put) -> Iterator[Contender]:
    with servers(workspace) as real:
        command = shell(real, "-put", "-d", workspace.input(task.source), "/file")

        def run(limit_seconds: float) -> Sample:
            finished = process.run(command, limit_seconds)
            return Sample(finished.seconds, finished.peak_bytes)

        yield Contender(run, *stored_file(real))


@contextmanager
def read(client: Client, workspace: Workspace, task: Read) -> Iterator[Contender]:
    with (
        servers(workspace, workspace.input(task.source)) as real,
        client(workspace, real) as reader,
    ):
        yield transfer.reading_session(workspace, reader)


@contextmanager
def shell_cat(workspace: Workspace, task: Read) -> Iterator[Contender]:
    with servers(workspace, workspace.input(task.source)) as real:
        yield transfer.reading_command(shell(real, "-cat", "/file"), {})


@contextmanager
def namespace_load(workspace: Workspace, task: Namespace) -> Iterator[Contender]:
    with servers(workspace) as real, java(workspace, real) as load:
        yield namespace.contender(workspace, task, load)


def first_write(workspace: Workspace, task: Start) -> AbstractContextManager[Contender]:
    """Neither the formatting of the namenode nor the start of a client is held against HDFS."""

    def launch(source: Path) -> Sample:
        with workspace.scratch() as folder, hdfs.running(jars.install(), folder) as real:
            seconds = time.perf_counter() - real.launched_at
            with native(workspace, real) as writer:
                seconds += writer.timed("put", source, "/file").seconds
            return Sample(seconds, start.idle_bytes(real.pids))

    return start.contender(workspace, launch)


PEERS: list[Peer[Any]] = [
    Peer("hdfs-java", Put, partial(put, java), order=10),
    Peer("hdfs-native", Put, partial(put, native), order=20),
    Peer("hdfs-shell", Put, shell_put),
    Peer("hdfs-java", Read, partial(read, java), order=10),
    Peer("hdfs-java-local", Read, partial(read, java_local), order=20),
    Peer("hdfs-native", Read, partial(read, native), order=20),
    Peer("hdfs-shell", Read, shell_cat),
    Peer("hdfs-java", Namespace, namespace_load),
    Peer("hdfs", Start, first_write),
]
