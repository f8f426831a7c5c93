"""The one Java program that runs against both HDFS and our servers."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from benchmark import cluster, session
from benchmark.cluster import Cluster
from benchmark.session import Session
from benchmark.workspace import Program, Workspace
from hadoop import jars

LOAD = Program("HdfsLoad.java")


def started(url: str, settings: jars.Settings | None = None) -> AbstractContextManager[Session]:
    arguments = [*jars.defines(settings or {}), url]
    command = jars.install().compiled(LOAD.path).java(LOAD.path.stem, *arguments)
    return session.started("the Java client", command)


@contextmanager
def against_ours(workspace: Workspace) -> Iterator[tuple[Cluster, Session]]:
    with (
        cluster.running(workspace, "--hdfs-allow", "127.0.0.1/32") as ours,
        started(ours.hdfs_url()) as client,
    ):
        yield ours, client
