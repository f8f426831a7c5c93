"""Spark in local mode, timed inside a session that is already warm."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from benchmark import digest, process
from benchmark.model import Contender, Peer, Sample
from benchmark.process import CORES, HANG_SECONDS, BenchError, CutOffError
from benchmark.tasks.sort import Sort
from benchmark.workspace import Program, Workspace, remove

SESSION = Program("spark_sort.py", ("pyspark",))


@contextmanager
def sort(workspace: Workspace, task: Sort) -> Iterator[Contender]:
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        raise BenchError("Spark needs Java 17 or later; install it, or name others in --peers")
    with workspace.scratch() as folder, tempfile.TemporaryFile() as stderr:
        output = folder / "output"
        source = workspace.input(task.source)
        with process.spawned(
            [*workspace.command(SESSION), task.key, source, output, str(CORES)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env={"SPARK_LOCAL_IP": "127.0.0.1", "TMPDIR": str(folder)},
        ) as session:

            def reply(limit_seconds: float) -> float:
                assert session.stdout
                try:
                    process.wait_readable(session.stdout.fileno(), limit_seconds, "spark")
                    return float(session.stdout.readline())
                except CutOffError:
                    process.kill_group(session)
                    raise
                except ValueError:
                    raise BenchError(f"Spark failed: {process.last_lines(stderr)}") from None

            jvm_pid = int(reply(HANG_SECONDS))

            def run(limit_seconds: float) -> Sample:
                assert session.stdin
                # The reply says why a session has ended.
                with suppress(BrokenPipeError):
                    os.write(session.stdin.fileno(), b"\n")
                return Sample(reply(limit_seconds), process.peak_bytes_of(jvm_pid))

            yield Contender(run, lambda: digest.of_path(output), lambda: remove(output))


PEERS = [Peer("spark", Sort, sort, order=200, only_by_name=True)]
