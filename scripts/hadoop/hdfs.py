"""A real HDFS on loopback, one JVM for each server, that is always stopped."""

import getpass
import http.client
import json
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote
from xml.etree import ElementTree

from benchmark import process
from benchmark.process import BenchError
from hadoop.jars import Hadoop, Settings

HOST = "127.0.0.1"
NAMENODE = "org.apache.hadoop.hdfs.server.namenode.NameNode"
DATANODE = "org.apache.hadoop.hdfs.server.datanode.DataNode"
START_SECONDS = 180.0
POLL_SECONDS = 0.05
#: Ends a server even if the script that started it is killed outright.
DIE_WITH_PARENT = ("setpriv", "--pdeathsig", "KILL")


@dataclass(frozen=True)
class Server:
    """One running JVM."""

    name: str
    child: subprocess.Popen[bytes]
    log: IO[bytes]


@dataclass(frozen=True)
class Hdfs:
    """A running cluster. The first server is the namenode."""

    folder: Path
    rpc_port: int
    http_port: int
    servers: tuple[Server, ...]
    #: `time.perf_counter()` when the servers were launched, which is after formatting.
    launched_at: float

    @property
    def url(self) -> str:
        return f"hdfs://{HOST}:{self.rpc_port}"

    @property
    def http_url(self) -> str:
        return f"http://{HOST}:{self.http_port}"

    @property
    def pids(self) -> list[int]:
        return [server.child.pid for server in self.servers]

    def state(self) -> dict[str, Any]:
        """The namenode's `FSNamesystemState`, or nothing if it does not answer yet."""
        with closing(http.client.HTTPConnection(HOST, self.http_port, timeout=10)) as connection:
            try:
                connection.request("GET", "/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState")
                return dict(json.load(connection.getresponse())["beans"][0])
            except (OSError, http.client.HTTPException, ValueError, LookupError):
                return {}

    def delete(self, path: str) -> None:
        """Deletes a path, if it exists, through WebHDFS, which spares the start of a JVM."""
        query = f"op=DELETE&recursive=true&user.name={quote(getpass.getuser())}"
        with closing(http.client.HTTPConnection(HOST, self.http_port, timeout=60)) as connection:
            connection.request("DELETE", f"/webhdfs/v1{quote(path)}?{query}")
            response = connection.getresponse()
            if response.status != http.client.OK:
                raise BenchError(f"HDFS did not delete {path}: {response.read(500)!r}")

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        ready = {"FSState": "Operational", "NumLiveDataNodes": len(self.servers) - 1}
        while not ready.items() <= self.state().items():
            for server in self.servers:
                if server.child.poll() is not None:
                    raise BenchError(
                        f"HDFS's {server.name} ended: {process.last_lines(server.log)}"
                    )
            if time.monotonic() > deadline:
                raise BenchError(f"HDFS was not ready in {START_SECONDS:.0f} s")
            time.sleep(POLL_SECONDS)


@contextmanager
def running(
    hadoop: Hadoop, folder: Path, datanodes: int = 3, settings: Settings | None = None
) -> Iterator[Hdfs]:
    """A new cluster in an empty folder, which the caller removes. `settings` go to every server."""
    rpc_port, http_port = _free_ports()
    shared: Settings = {
        "fs.defaultFS": f"hdfs://{HOST}:{rpc_port}",
        "dfs.namenode.http-address": f"{HOST}:{http_port}",
        "dfs.datanode.hostname": HOST,
        "dfs.datanode.address": f"{HOST}:0",
        "dfs.datanode.ipc.address": f"{HOST}:0",
        "dfs.datanode.http.address": f"{HOST}:0",
        "dfs.datanode.synconclose": "true",
        # Lets a client that asks for it read local replicas without Hadoop's native library.
        "dfs.block.local-path-access.user": getpass.getuser(),
        **(settings or {}),
    }
    roles = {"namenode": NAMENODE} | {f"datanode-{n}": DATANODE for n in range(1, datanodes + 1)}
    commands = {name: _prepare(hadoop, role, folder / name, shared) for name, role in roles.items()}
    process.run([*commands["namenode"], "-format", "-nonInteractive"])

    with ExitStack() as stack:
        launched_at = time.perf_counter()
        servers = []
        for name, command in commands.items():
            log = stack.enter_context((folder / name / "log").open("a+b"))
            launch = process.spawned([*DIE_WITH_PARENT, *command], stdout=log, stderr=log)
            servers.append(Server(name, stack.enter_context(launch), log))
        cluster = Hdfs(folder, rpc_port, http_port, tuple(servers), launched_at)
        cluster.wait_until_ready()
        yield cluster


def _prepare(hadoop: Hadoop, main_class: str, home: Path, settings: Settings) -> list[str]:
    """Writes a server's settings, and gives the command that runs it."""
    root = ElementTree.Element("configuration")
    for name, value in {**settings, "hadoop.tmp.dir": home}.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = str(value)
    # The jars lack the web pages, whose folders a server wants. WebHDFS and JMX need no pages.
    for pages in ("hdfs", "datanode", "static"):
        (home / "conf" / "webapps" / pages).mkdir(parents=True)
    ElementTree.ElementTree(root).write(home / "conf" / "hdfs-site.xml")
    return hadoop.with_first(home / "conf").java(main_class, jvm=[f"-Djava.io.tmpdir={home}"])


def _free_ports() -> tuple[int, int]:
    with socket.create_server((HOST, 0)) as first, socket.create_server((HOST, 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]
