"""Java flushes, reads open files, and finishes its writes while datanodes are killed."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmark.cluster import Cluster
from compatibility.checks import expect, expect_equal, seeded_file
from compatibility.driver import Driver
from compatibility.rig import BLOCK_BYTES, Rig

#: More than Java buffers, so that the block's pipeline exists.
SOME_BYTES = 300_001


@dataclass
class Writer:
    """A file that Java is writing, and the bytes that it has been given."""

    java: Driver
    cluster: Cluster
    folder: Path
    path: str
    content: bytes = b""

    def do(self, request: str, *rest: Path) -> str:
        return self.java.do(request, self.cluster.hdfs_url() + self.path, *rest)

    def feed(self, size_bytes: int) -> None:
        piece = seeded_file(self.folder / f"piece-{len(self.content)}", size_bytes)
        self.do("feed", piece)
        self.content += piece.read_bytes()

    def kill_datanode(self, place: int) -> None:
        """By its place in the pipeline."""
        address = self.do("pipeline").split()[place]
        node = next(node for node in self.cluster.status("nodes") if node["address"] == address)
        os.kill(node["pid"], signal.SIGKILL)

    def expect_readable(self) -> None:
        by_java, by_dfs = self.folder / "by-java", self.folder / "by-dfs"
        self.do("read", by_java)
        self.cluster.dfs("get", self.path, by_dfs)
        for copy in (by_java, by_dfs):
            expect(copy.read_bytes() == self.content, f"{self.path} read {copy.name} differs")
            copy.unlink()


@contextmanager
def _writing(rig: Rig, cluster: Cluster, name: str) -> Iterator[Writer]:
    """Starts whatever datanode is down, and ends by closing and reading the file."""
    cluster.dfs("cluster", "start")
    writer = Writer(rig.java, cluster, rig.folder(), f"/{name}")
    writer.do("create")
    yield writer
    writer.do("close")
    writer.expect_readable()


def run(rig: Rig) -> None:
    with rig.new_cluster("--hdfs-allow", "127.0.0.1") as cluster:
        _flushes(rig, cluster)
        _takeover(rig, cluster)
        _append_with_a_node_down(rig, cluster)
        _kills(rig, cluster, "no-spare", nodes_after=2)
        cluster.dfs("cluster", "start", "--datanodes", "4")
        _kills(rig, cluster, "spare", nodes_after=3)
        cluster.dfs("fsck")


def _flushes(rig: Rig, cluster: Cluster) -> None:
    with _writing(rig, cluster, "flushed") as writer:
        writer.expect_readable()
        for size_bytes in (1, 510, 1, 700, SOME_BYTES, BLOCK_BYTES):
            writer.feed(size_bytes)
            writer.do("hsync" if size_bytes == SOME_BYTES else "hflush")
            writer.expect_readable()


def _takeover(rig: Rig, cluster: Cluster) -> None:
    writer = Writer(rig.java, cluster, rig.folder(), "/taken")
    url = cluster.hdfs_url() + writer.path
    writer.do("create")
    for size_bytes in (100, 1000):
        writer.feed(size_bytes)
        writer.do("hflush")
    rig.java.refuses("AlreadyBeingCreatedException", "append", url, os.devnull)
    writer.do("recover")
    writer.expect_readable()
    rig.java.refuses("", "close", url)
    writer.expect_readable()


def _append_with_a_node_down(rig: Rig, cluster: Cluster) -> None:
    with _writing(rig, cluster, "appended") as writer:
        writer.feed(700)
        writer.do("hflush")
        writer.kill_datanode(1)
        writer.do("close")
        writer.do("reopen")
        writer.feed(700)


def _kills(rig: Rig, cluster: Cluster, name: str, nodes_after: int) -> None:
    """Java wants a replacement for a node only once it has flushed."""
    for place in range(3):
        with _writing(rig, cluster, f"{name}-{place}") as writer:
            writer.feed(BLOCK_BYTES + SOME_BYTES)
            writer.do("hflush")
            writer.kill_datanode(place)
            writer.feed(SOME_BYTES)
            writer.do("hflush")
            expect_equal("nodes in the pipeline", len(writer.do("pipeline").split()), nodes_after)
            writer.expect_readable()
            writer.feed(BLOCK_BYTES)
    with _writing(rig, cluster, f"{name}-unflushed") as writer:
        # Java holds at most 5 MiB back, so most of this is sent by the time it returns.
        writer.feed(8 * BLOCK_BYTES + SOME_BYTES)
        victim = next(node for node in cluster.status("nodes") if node["role"] == "datanode")
        os.kill(victim["pid"], signal.SIGKILL)
        writer.feed(2 * BLOCK_BYTES)
