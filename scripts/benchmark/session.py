"""A program that stays running, and so warm, and answers each line on stdin with one line."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from benchmark import process
from benchmark.model import Sample
from benchmark.process import HANG_SECONDS, BenchError, Command, CutOffError, Environment


@dataclass(frozen=True)
class Session:
    """A running program. A request's words are separated by tabs."""

    name: str
    child: subprocess.Popen[bytes]
    stderr: IO[bytes]

    def reply(self, limit_seconds: float = HANG_SECONDS) -> str:
        """The next line. A program that is cut off is ended."""
        assert self.child.stdout
        try:
            process.wait_readable(self.child.stdout.fileno(), limit_seconds, self.name)
        except CutOffError:
            process.kill_group(self.child)
            raise
        if line := self.child.stdout.readline():
            return line.decode().rstrip("\n")
        raise BenchError(f"{self.name} failed: {process.last_lines(self.stderr)}")

    def ask(self, *words: str | int | Path, limit_seconds: float = HANG_SECONDS) -> str:
        assert self.child.stdin
        # The reply says why a session has ended.
        with suppress(BrokenPipeError):
            os.write(self.child.stdin.fileno(), ("\t".join(map(str, words)) + "\n").encode())
        return self.reply(limit_seconds)

    def timed(self, *words: str | int | Path, limit_seconds: float = HANG_SECONDS) -> Sample:
        """A request that is answered with the seconds that it took."""
        reply = self.ask(*words, limit_seconds=limit_seconds)
        try:
            return Sample(float(reply), process.peak_bytes_of(self.child.pid))
        except ValueError:
            raise BenchError(f"{self.name} answered {reply[:200]!r}, not seconds") from None


@contextmanager
def started(name: str, command: Command, env: Environment | None = None) -> Iterator[Session]:
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile() as stderr,
        process.spawned(command, stdin=pipe, stdout=pipe, stderr=stderr, env=env) as child,
    ):
        yield Session(name, child, stderr)
