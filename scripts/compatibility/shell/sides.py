"""Runs a line of `commands.txt` in either shell, and notes all that it printed and changed."""

import base64
import bz2
import getpass
import grp
import gzip
import os
import re
import shlex
import subprocess
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

from benchmark import session
from compatibility.checks import seeded_file
from compatibility.rig import BLOCK_BYTES, QUICK_JVM, Rig
from hadoop import jars

#: By part: the exit code, stdout, stderr, and what changed in the cluster and in the local folder.
Outcome = dict[str, str]

COMMAND_SECONDS = 60
#: The local files are from 2001. Any time of this year or the next is one that a command set.
THIS_YEAR = time.gmtime().tm_year
RECENT = re.compile(rf"({THIS_YEAR}|{THIS_YEAR + 1})-\d\d-\d\d \d\d:\d\d(:\d\d)?")


@dataclass(frozen=True)
class Call:
    user: str
    stdin: str
    arguments: list[str]


class Side:
    """`dfs`, with a cluster and a local folder of its own."""

    def __init__(self, rig: Rig) -> None:
        self.cluster = rig.stack.enter_context(rig.new_cluster("--hdfs-allow", "127.0.0.1/32"))
        self.url = self.cluster.hdfs_url()
        self.folder = rig.folder()
        self.names = {"$URL": self.url, "$L": str(self.folder)}
        _fill(self.folder)
        self.state = self._state()

    def run(self, line: str) -> Outcome:
        code, stdout, stderr = self._execute(self._parse(line))
        before, self.state = self.state, self._state()
        changes = [f"- {entry}" for entry in sorted(before - self.state)]
        changes += [f"+ {entry}" for entry in sorted(self.state - before)]
        printed = self._plain(stdout.decode(errors="backslashreplace"))
        if line.startswith("-df"):
            # The disk is shared with other programs, so only the layout can be compared.
            printed = re.sub(r"\d", "0", printed)
        if line.startswith("-getfattr -d"):
            # Hadoop's order is that of a hash table.
            printed = "".join(sorted(printed.splitlines(keepends=True)))
        return {
            "exit": str(code),
            "stdout": printed,
            "stderr": self._plain(stderr.decode(errors="backslashreplace")),
            "changes": "".join(f"{change}\n" for change in changes),
        }

    def _execute(self, call: Call) -> tuple[int, bytes, bytes]:
        ended = subprocess.run(
            [self.cluster.workspace.dfs, *call.arguments],
            input=call.stdin.encode(),
            capture_output=True,
            env={**os.environ, **self.cluster.env, "HADOOP_USER_NAME": call.user},
            timeout=COMMAND_SECONDS,
        )
        return ended.returncode, ended.stdout, ended.stderr

    def _parse(self, line: str) -> Call:
        line, _, stdin = line.partition(" <<< ")
        words = shlex.split(line)
        user = words.pop(0)[:-1] if words[0].endswith(":") else getpass.getuser()
        account = {"$USER": getpass.getuser(), "$GROUP": grp.getgrgid(os.getgid()).gr_name}
        for name, value in (self.names | account).items():
            words = [word.replace(name, value) for word in words]
        return Call(user, stdin, words)

    def _plain(self, text: str) -> str:
        for name, value in self.names.items():
            text = text.replace(value, name)
        return RECENT.sub("NOW", text)

    def _state(self) -> set[str]:
        listing = self._plain(self.cluster.dfs("ls", "-R", "/").stdout)
        state = {" ".join(entry.split()) for entry in listing.splitlines()}
        for path in self.folder.rglob("*"):
            content = zlib.crc32(path.read_bytes()) if path.is_file() else "folder"
            status = path.stat()
            year = min(time.gmtime(status.st_mtime).tm_year, THIS_YEAR)
            state.add(self._plain(f"{status.st_mode:o} {content} {year} {path}"))
        return state


class HadoopSide(Side):
    """Hadoop's shell, in one JVM for all commands."""

    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        settings = jars.defines({"fs.defaultFS": self.url, "dfs.blocksize": BLOCK_BYTES})
        hadoop = rig.hadoop.compiled(Path(__file__).with_name("Shells.java"))
        command = hadoop.java("Shells", *settings, jvm=QUICK_JVM)
        self.jvm = rig.stack.enter_context(session.started("Hadoop's shell", command))

    def _execute(self, call: Call) -> tuple[int, bytes, bytes]:
        answer = self.jvm.ask(call.user, call.stdin, *call.arguments, limit_seconds=COMMAND_SECONDS)
        code, stdout, stderr = answer.split(",")
        return int(code), base64.b64decode(stdout), base64.b64decode(stderr)


def _fill(folder: Path) -> None:
    lines = "".join(f"line {number}\n" for number in range(400)).encode()
    files = {
        "small": b"small\n",
        "lines": lines,
        "nothing": b"",
        "text.gz": gzip.compress(b"one\n", mtime=0) + gzip.compress(b"two\n", mtime=0),
        "text.bz2": bz2.compress(b"three\n"),
        "text.deflate": zlib.compress(b"four\n"),
        "tree/a": b"a",
        "tree/bell\a": b"bell",
        "tree/sub/Some name": b"some",
        "moved": b"moved",
        "moved-tree/sub/a": b"a",
        "out/present": b"",
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        os.utime(folder / name, (1_000_000_000, 1_000_000_000))
    seeded_file(folder / "blocks", 2 * BLOCK_BYTES + 777)
