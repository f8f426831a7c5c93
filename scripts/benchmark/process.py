"""Runs commands, measures their time and memory, and leaves none of them behind."""

import os
import select
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

Command = Sequence[str | Path]
Environment = Mapping[str, str]

CORES = len(os.sched_getaffinity(0))
HANG_SECONDS = 1800.0
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class BenchError(Exception):
    """A failure whose message is meant for the user."""


class CutOffError(BenchError):
    """A command was ended at its time limit."""


@dataclass(frozen=True)
class Finished:
    """A command that succeeded."""

    seconds: float
    peak_bytes: int
    stdout: str


def describe(command: Command) -> str:
    return shlex.join([Path(command[0]).name, *map(str, command[1:])])


def last_lines(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - 4096))
    return "\n".join(log.read().decode(errors="replace").strip().splitlines()[-8:])


@contextmanager
def spawned(
    command: Command,
    *,
    stdout: IO[bytes] | int,
    stderr: IO[bytes],
    stdin: int = subprocess.DEVNULL,
    env: Environment | None = None,
) -> Iterator[subprocess.Popen[bytes]]:
    """Starts a command in its own process group, which is killed unless it was waited for."""
    try:
        child = subprocess.Popen(
            command,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            env={**os.environ, **(env or {})},
            start_new_session=True,
        )
    except OSError as error:
        raise BenchError(f"cannot run {command[0]}: {error.strerror}") from error
    with child:
        try:
            yield child
        finally:
            kill_group(child)


def kill_group(child: subprocess.Popen[bytes]) -> None:
    if child.returncode is None:
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def run(
    command: Command,
    limit_seconds: float = HANG_SECONDS,
    *,
    env: Environment | None = None,
    stdout_path: Path | None = None,
) -> Finished:
    """Runs a command to its end. Its output is returned, unless it goes to `stdout_path`."""
    with (
        stdout_path.open("wb") if stdout_path else tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
    ):
        started = time.perf_counter()
        with spawned(command, stdout=stdout, stderr=stderr, env=env) as child:
            # Popen.wait polls when it has a time limit, which would round short times up.
            with os.fdopen(os.pidfd_open(child.pid)) as exit_event:
                wait_readable(exit_event.fileno(), limit_seconds, describe(command))
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - started
            child.returncode = os.waitstatus_to_exitcode(status)
        check_exit(command, child.returncode, stderr)
        stdout.seek(0)
        text = "" if stdout_path else stdout.read().decode(errors="replace")
        return Finished(seconds, usage.ru_maxrss * 1024, text)


def wait_readable(descriptor: int, limit_seconds: float, what: str) -> None:
    if not select.select([descriptor], [], [], limit_seconds)[0]:
        raise CutOffError(f"`{what}` did not finish in {limit_seconds:.0f} s")


def check_exit(command: Command, exit_code: int, stderr: IO[bytes]) -> None:
    if exit_code != 0:
        raise BenchError(f"`{describe(command)}` exited with {exit_code}: {last_lines(stderr)}")


def peak_bytes_of(pid: int) -> int:
    """The most memory that a running process has had resident."""
    return _memory_bytes(pid, "status", "VmHWM:")


def proportional_bytes_of(pid: int) -> int:
    """A process's resident memory, with each shared page divided among those that map it."""
    return _memory_bytes(pid, "smaps_rollup", "Pss:")


def _memory_bytes(pid: int, file_name: str, label: str) -> int:
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/{file_name}").read_text().splitlines():
            if line.startswith(label):
                return int(line.split()[1]) * 1024
    raise BenchError(f"process {pid} ended before its memory could be read")


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds Ctrl-C back until the block is over, for steps that must not be left half done."""
    received: list[int] = []
    # Handlers, not a signal mask: children would inherit the mask.
    previous = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in STOP_SIGNALS
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if received:
            raise KeyboardInterrupt
