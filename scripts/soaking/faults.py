"""What goes wrong during a soak: never so much that a block has no sound replica in reach."""

import random
import threading
from collections import Counter
from contextlib import suppress
from signal import SIGKILL, SIGSTOP, Signals

from soaking.cluster import Cluster, flip_byte, wait_until

DATANODES = 5
# Rot can lie unseen for a long time, so it is kept to one node, and one other at most is down.
ROTTEN_NODE = "datanode-1"
# Some outages end before they are noticed, and some outlast the grace before repair.
OUTAGE_SECONDS = (0, 0, 1, 1, 3, 7, 13, 35)


class Vandal:
    def __init__(
        self, cluster: Cluster, seed: int, sort_began: threading.Event, is_over: threading.Event
    ) -> None:
        self.cluster, self.random = cluster, random.Random(f"{seed} faults")
        self.sort_began, self.is_over = sort_began, is_over
        self.done: Counter[str] = Counter()

    def step(self) -> None:
        # A sort is brief, so each fault is aimed at one.
        self.sort_began.clear()
        self.sort_began.wait(10)
        self.is_over.wait(self.random.uniform(0, 0.15))
        number = self.random.randint(1, DATANODES)
        datanode, worker = f"datanode-{number}", f"worker-{number}"
        targets = [[datanode]] * 3 + [[datanode, worker], [worker], ["namenode"], ["coordinator"]]
        match self.random.randrange(10):
            case 0:
                self.remove_replica()
            case 1 | 2:
                self.corrupt_replicas()
            case _:
                self.strike(self.random.choice([SIGKILL, SIGSTOP]), self.random.choice(targets))
        wait_until(
            "the repairs are done",
            lambda: (
                not {"missing_blocks", "under_replicated_blocks"} & set(self.cluster.ailments())
            ),
        )

    def note(self, kind: str, detail: str) -> None:
        self.done[kind] += 1
        print(f"{kind}: {detail}", flush=True)

    def strike(self, how: Signals, nodes: list[str]) -> None:
        seconds = self.random.choice(OUTAGE_SECONDS)
        self.note("kill" if how == SIGKILL else "pause", f"{' and '.join(nodes)} for {seconds} s")
        with self.cluster.outage(how, *nodes):
            self.is_over.wait(seconds)

    def corrupt_replicas(self) -> None:
        folder = self.cluster.home / ROTTEN_NODE
        files = sorted([*folder.glob("blocks/*"), *folder.glob("journal/*.small")])
        files = self.random.sample(files, min(len(files), 8))
        self.note("corruption", f"a byte in each of {len(files)} files")
        for file in files:
            with suppress(FileNotFoundError):
                flip_byte(file, int(self.random.random() * file.stat().st_size))

    def remove_replica(self) -> None:
        with self.cluster.outage(SIGKILL, ROTTEN_NODE):
            if files := self.cluster.replica_files(ROTTEN_NODE):
                self.note("loss", f"one of {len(files)} replicas, while its node is down")
                self.random.choice(files).unlink()

    def check(self) -> None:
        """The restart sets the scrubber going, and it must find whatever no read has met."""
        with self.cluster.outage(SIGKILL, ROTTEN_NODE):
            pass
        wait_until("all replicas of each block are alike", self.replicas_agree)
        wait_until("fsck is clean", lambda: not self.cluster.ailments())

    def replicas_agree(self) -> bool:
        try:
            versions = {
                (file.name.split("_")[1], hash(file.read_bytes()))
                for file in self.cluster.replica_files()
            }
        except FileNotFoundError:
            return False
        return len(versions) == len(dict(versions))
