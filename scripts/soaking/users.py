"""What runs on the cluster during a soak. Each user knows what its folder must hold."""

import random
import threading
import time
from collections import Counter

from soaking.cluster import MIB, Cluster, SoakError, feed, finish, take

MOST_FILES = 25
LARGEST_BYTES = 3 * MIB
PIECE_BYTES = MIB // 2


class FileUser:
    """Puts, appends, renames, deletes and reads, slowly, so that faults land in mid-transfer."""

    def __init__(self, cluster: Cluster, folder: str, seed: int) -> None:
        self.cluster, self.folder = cluster, folder
        self.random = random.Random(f"{seed} {folder}")
        self.files: dict[str, bytes] = {}
        self.done: Counter[str] = Counter()
        cluster.run(f"dfs mkdir {folder}")

    def step(self) -> None:
        actions = [self.put, self.put, self.append, self.append, self.rename, self.read, self.read]
        if len(self.files) >= MOST_FILES:
            action = self.delete
        else:
            action = self.random.choice([*actions, self.delete] if self.files else [self.put])
        action()
        self.done[action.__name__] += 1
        self.pause()

    def pause(self) -> None:
        time.sleep(self.random.uniform(0, 0.4))

    def new_name(self) -> str:
        return f"{self.folder}/{self.done.total()}"

    def old_name(self) -> str:
        return self.random.choice(list(self.files))

    def send(self, line: str) -> bytes:
        most_bytes = self.random.choice([600, 300_000, LARGEST_BYTES])
        content = self.random.randbytes(self.random.randrange(most_bytes))
        process = self.cluster.spawn(line)
        for start in range(0, len(content), PIECE_BYTES):
            feed(process, content[start : start + PIECE_BYTES])
            self.pause()
        finish(process)
        return content

    def put(self) -> None:
        name = self.old_name() if self.files and self.random.random() < 0.2 else self.new_name()
        self.files[name] = self.send(f"dfs put -f - {name}")

    def append(self) -> None:
        name = self.old_name()
        self.files[name] += self.send(f"dfs appendToFile - {name}")

    def rename(self) -> None:
        old, new = self.old_name(), self.new_name()
        self.cluster.run(f"dfs mv {old} {new}")
        self.files[new] = self.files.pop(old)

    def delete(self) -> None:
        name = self.old_name()
        self.cluster.run(f"dfs rm -skipTrash {name}")
        del self.files[name]

    def read(self) -> None:
        name = self.old_name()
        process, found = self.cluster.spawn(f"dfs cat {name}"), b""
        while piece := take(process, MIB):
            found += piece
            self.pause()
        if found + finish(process) != self.files[name]:
            raise SoakError(f"a read of {name} was wrong")

    def check(self) -> None:
        listed = self.cluster.run(f"dfs ls -C {self.folder}").decode().split()
        if strays := set(listed) ^ set(self.files):
            raise SoakError(f"these are lost, or should have gone: {sorted(strays)}")
        for name, content in self.files.items():
            self.cluster.expect(name, content)


class SortUser:
    """Sorts one input again and again. Equal numbers are spelled apart, so their order shows."""

    def __init__(self, cluster: Cluster, seed: int) -> None:
        self.cluster, self.random = cluster, random.Random(seed)
        self.done: Counter[str] = Counter()
        self.has_begun = threading.Event()
        lines = [
            b"%0*d\n" % (self.random.randrange(1, 20), self.random.randrange(-9999, 9999))
            for _ in range(300_000)
        ]
        cluster.run("dfs put - /numbers", b"".join(lines))
        self.expected = b"".join(sorted(lines, key=int))
        self.step()

    def step(self) -> None:
        time.sleep(self.random.uniform(0, 4))
        self.cluster.run("dfs rm -f -r -skipTrash /sorted")
        job = self.cluster.spawn("sortd run sort /numbers /sorted --parts 6")
        self.has_begun.set()
        finish(job)
        self.cluster.expect("/sorted/part-*", self.expected)
        self.done["sort"] += 1

    def check(self) -> None:
        self.step()
        if left := self.cluster.run("dfs ls -C /.sortd/running"):
            raise SoakError(f"jobs have left files behind: {left.decode()}")
