"""Measures how long a fault holds up a running command, and how soon a bad replica is replaced."""

import random
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from signal import SIGKILL, SIGSTOP

from soaking.cluster import MIB, Cluster, SoakError, feed, finish, flip_byte, take, wait_until

DATANODES = ("datanode-1", "datanode-2", "datanode-3")
DELAY_LIMITS_SECONDS = {SIGKILL: 5.0, SIGSTOP: 30.0}
REPAIR_LIMIT_SECONDS = 30.0
FILE_BYTES = 64 * MIB

Fault = AbstractContextManager[None]


class Delays:
    """Each command returns the seconds from the fault to its end."""

    def __init__(self, cluster: Cluster, seed: int) -> None:
        self.cluster, generator = cluster, random.Random(seed)
        self.content = generator.randbytes(FILE_BYTES)
        lines = [b"%d\n" % generator.getrandbits(50) for _ in range(FILE_BYTES // 16)]
        self.sorted = b"".join(sorted(lines, key=int))
        cluster.run("dfs put - /file", self.content)
        cluster.run("dfs put - /numbers", b"".join(lines))
        self.misses: list[str] = []

    def put(self, fault: Fault) -> float:
        process = self.cluster.spawn("dfs put - /new")
        feed(process, self.content[: FILE_BYTES // 2])
        seconds = timed(fault, lambda: finish(process, self.content[FILE_BYTES // 2 :]))
        self.cluster.expect("/new", self.content)
        return seconds

    def cat(self, fault: Fault) -> float:
        process = self.cluster.spawn("dfs cat /file")
        pieces = [take(process, MIB)]
        seconds = timed(fault, lambda: pieces.append(finish(process)))
        if b"".join(pieces) != self.content:
            raise SoakError("a read was wrong")
        return seconds

    def sort(self, fault: Fault) -> float:
        process = self.cluster.spawn("sortd run sort /numbers /new")
        seconds = timed(fault, lambda: finish(process))
        self.cluster.expect("/new/part-*", self.sorted)
        return seconds

    def afresh(self, command: Callable[[Fault], float], fault: Fault) -> float:
        """After a restart, no worker remembers which datanode failed last time."""
        for line in ("rm -f -r -skipTrash /new", "cluster stop", "cluster start"):
            self.cluster.run(f"dfs {line}")
        return command(fault)

    def report(self, what: str, seconds: list[float], limit_seconds: float) -> None:
        each = " ".join(f"{it:5.1f}" for it in seconds)
        print(f"{what:<44} {each}   (limit {limit_seconds:.0f} s)", flush=True)
        if max(seconds) >= limit_seconds:
            self.misses.append(what)

    def replace(self, node: str, spoil: Callable[[str], None]) -> float:
        spoil(node)

        def is_replaced() -> bool:
            files = self.cluster.replica_files(node)
            try:
                return any(file.read_bytes() == self.content for file in files)
            except FileNotFoundError:
                return False

        return wait_until("it is replaced", lambda: is_replaced() and not self.cluster.ailments())

    def corrupt_and_read(self, node: str) -> None:
        """Which replica a read takes is not ours to choose, so it is repeated."""
        (file,) = self.cluster.replica_files(node)
        flip_byte(file, FILE_BYTES - 1)

        def is_met() -> bool:
            self.cluster.expect("/file", self.content)
            return bool(self.cluster.ailments()) or not file.exists()

        wait_until("a read meets the corrupt replica", is_met)

    def remove_and_restart(self, node: str) -> None:
        with self.cluster.outage(SIGKILL, node):
            for file in self.cluster.replica_files(node):
                file.unlink()
                file.with_suffix(".meta").unlink()

    def measure(self) -> None:
        print("Seconds, with each of the three datanodes as the victim:")
        for command in (self.put, self.cat, self.sort):
            usual = self.afresh(command, nullcontext())
            for how, limit_seconds in DELAY_LIMITS_SECONDS.items():
                faults = [self.cluster.outage(how, node) for node in DATANODES]
                delays = [max(0, self.afresh(command, fault) - usual) for fault in faults]
                state = "killed" if how == SIGKILL else "frozen"
                self.report(f"a {state} datanode delays {command.__name__}", delays, limit_seconds)

        self.cluster.run("dfs rm -r -skipTrash /new /numbers")
        wait_until("one block is left", lambda: len(self.cluster.replica_files()) == len(DATANODES))
        for what, spoil in (
            ("a corrupt replica is replaced after a read", self.corrupt_and_read),
            ("a lost replica is replaced after a restart", self.remove_and_restart),
        ):
            seconds = [self.replace(node, spoil) for node in DATANODES]
            self.report(what, seconds, REPAIR_LIMIT_SECONDS)
        if self.misses:
            raise SoakError(f"over the limit: {'; '.join(self.misses)}")


def timed(fault: Fault, work: Callable[[], object]) -> float:
    with fault:
        began = time.monotonic()
        work()
        return time.monotonic() - began
