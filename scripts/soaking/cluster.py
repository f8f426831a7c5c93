"""A cluster of real processes with default timings, and the means to break it."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

MIB = 1 << 20
HANG_SECONDS = 180.0
POLL_SECONDS = 0.2
AILMENTS = (
    "missing_blocks",
    "corrupt_replicas",
    "under_replicated_blocks",
    "over_replicated_blocks",
    "open_files",
)

Process = subprocess.Popen[bytes]


class SoakError(Exception):
    """A promise was broken."""


class NoClusterError(SoakError):
    """A command that starts while its server is down says so at once, and changes nothing."""


def wait_until(what: str, holds: Callable[[], bool], limit_seconds: float = HANG_SECONDS) -> float:
    """Returns how many seconds it took."""
    began = time.monotonic()
    while not holds():
        if time.monotonic() - began > limit_seconds:
            raise SoakError(f"gave up after {limit_seconds:.0f} s of waiting until {what}")
        time.sleep(POLL_SECONDS)
    return time.monotonic() - began


def finish(process: Process, rest: bytes = b"") -> bytes:
    """Feeds a command the rest of its input, and returns its output. It must succeed."""
    try:
        output, complaint = process.communicate(rest, HANG_SECONDS)
    except subprocess.TimeoutExpired as error:
        process.kill()
        raise SoakError(f"{process.args!r} hangs") from error
    if process.returncode != 0:
        kind = NoClusterError if b"no cluster is running" in complaint else SoakError
        raise kind(f"{process.args!r} exited with {process.returncode}: {complaint.decode()}")
    return output


def feed(process: Process, piece: bytes) -> None:
    assert process.stdin
    # If it has failed, `finish` says why.
    with suppress(BrokenPipeError):
        process.stdin.write(piece)


def take(process: Process, length: int) -> bytes:
    """The next bytes of a command's output; fewer only at its end."""
    assert process.stdout
    taken = bytearray()
    while len(taken) < length and (piece := process.stdout.read(length - len(taken))):
        taken += piece
    return bytes(taken)


def flip_byte(file: Path, offset: int) -> None:
    with file.open("r+b") as stream:
        if byte := os.pread(stream.fileno(), 1, offset):
            os.pwrite(stream.fileno(), bytes([byte[0] ^ 0x55]), offset)


class Cluster:
    def __init__(self, programs: Path, home: Path, over_tcp: bool) -> None:
        self.programs, self.home = programs, home
        self.env = os.environ | {"DFS_HOME": str(home), "DFS_SHORT_CIRCUIT": str(int(not over_tcp))}

    def spawn(self, line: str) -> Process:
        """`line` starts with dfs or sortd, and is split at spaces."""
        program, *arguments = line.split()
        pipe = subprocess.PIPE
        return subprocess.Popen(
            [str(self.programs / program), *arguments],
            bufsize=0,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=self.env,
        )

    def run(self, line: str, given: bytes = b"") -> bytes:
        return finish(self.spawn(line), given)

    def expect(self, path: str, content: bytes) -> None:
        if self.run(f"dfs cat {path}") != content:
            raise SoakError(f"{path} has the wrong content")

    def pids(self) -> dict[str, int]:
        """Of the nodes that are running."""
        nodes = json.loads(self.run("dfs cluster status --json"))["nodes"]
        return {node["name"]: node["pid"] for node in nodes if node["pid"]}

    @contextmanager
    def outage(self, how: signal.Signals, *nodes: str) -> Iterator[None]:
        """The nodes are killed or paused while it lasts."""
        pids = [pid for name, pid in self.pids().items() if name in nodes]
        if len(pids) < len(nodes):
            raise SoakError(f"one of {nodes} has stopped by itself")
        for pid in pids:
            os.kill(pid, how)
        try:
            yield
        finally:
            if how == signal.SIGSTOP:
                for pid in pids:
                    os.kill(pid, signal.SIGCONT)
            else:
                self.run("dfs cluster start")

    def ailments(self) -> dict[str, int]:
        """What fsck finds wrong."""
        output, complaint = self.spawn("dfs fsck --json").communicate(timeout=HANG_SECONDS)
        if not output:
            raise SoakError(f"fsck failed: {complaint.decode()}")
        totals: dict[str, Any] = json.loads(output)
        return {name: totals[name] for name in AILMENTS if totals[name]}

    def replica_files(self, node: str = "datanode-*", block: str = "blk") -> list[Path]:
        """The files of the large replicas, which hold a block's bytes and nothing else."""
        return sorted(self.home.glob(f"{node}/blocks/{block}_*.data"))


@contextmanager
def running(programs: Path, home: Path, flags: str, over_tcp: bool) -> Iterator[Cluster]:
    cluster = Cluster(programs, home, over_tcp)
    try:
        cluster.run(f"dfs cluster start --random-ports {flags}")
        yield cluster
    finally:
        cluster.run("dfs cluster stop")
