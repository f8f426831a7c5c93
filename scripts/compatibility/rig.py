"""What the suites share. Each costly part starts at its first use, and lasts to the run's end."""

from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmark import cluster, session
from benchmark.cluster import Cluster
from benchmark.process import Command
from benchmark.workspace import Workspace
from compatibility.driver import Driver
from hadoop import hdfs, jars

PROGRAMS = Path(__file__).resolve().parent / "programs"
#: The Java client must be told: it ignores the server's default.
BLOCK_BYTES = 2**20
#: For a JVM that ends before the optimising compiler would pay.
QUICK_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


@dataclass
class Rig:
    workspace: Workspace
    #: Whatever is entered here is closed when the run ends.
    stack: ExitStack

    def folder(self) -> Path:
        """A new local folder."""
        return self.stack.enter_context(self.workspace.scratch())

    def new_cluster(self, *options: str) -> AbstractContextManager[Cluster]:
        """For a suite that harms a cluster or needs other flags. It is shut to HDFS's clients."""
        return cluster.running(
            self.workspace, "--random-ports", "--block-size", str(BLOCK_BYTES), *options
        )

    @cached_property
    def cluster(self) -> Cluster:
        """Three datanodes, open to loopback. A suite keeps to a folder named after itself."""
        return self.stack.enter_context(self.new_cluster("--hdfs-allow", "127.0.0.1/32"))

    @cached_property
    def url(self) -> str:
        return self.cluster.hdfs_url()

    @cached_property
    def http_url(self) -> str:
        return str(self.cluster.status("http_url"))

    @cached_property
    def hadoop(self) -> jars.Hadoop:
        return jars.install()

    @cached_property
    def real_hdfs(self) -> hdfs.Hdfs:
        """Hadoop's own servers, with one datanode."""
        settings = {"dfs.blocksize": BLOCK_BYTES, "dfs.replication": 1}
        settings["dfs.namenode.fs-limits.min-block-size"] = 0
        return self.stack.enter_context(hdfs.running(self.hadoop, self.folder(), 1, settings))

    @cached_property
    def java(self) -> Driver:
        """Hadoop's client and tools, in one JVM; `programs/Driver.java` lists the requests."""
        jvm = [*QUICK_JVM, f"-Djava.io.tmpdir={self.folder()}"]
        settings = jars.defines({"dfs.blocksize": BLOCK_BYTES})
        command = self.hadoop.compiled(PROGRAMS / "Driver.java").java("Driver", *settings, jvm=jvm)
        return self.driver("Java", command, self.url)

    def driver(self, name: str, command: Command, url: str) -> Driver:
        return Driver(self.stack.enter_context(session.started(name, command)), url)

    def python(self, program: str, *requirements: Path) -> list[str | Path]:
        """The command that runs a file of `programs/`, with these requirements installed."""
        return [self.workspace.python(*requirements), PROGRAMS / program]
