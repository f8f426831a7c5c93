"""Spark in local mode, timed inside a session that is already warm."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmark import digest, process, session
from benchmark.model import Contender, Peer, Sample
from benchmark.process import CORES, BenchError
from benchmark.tasks.large import TeraSort
from benchmark.tasks.sort import Sort
from benchmark.workspace import Program, Workspace, remove
from hadoop.jars import Hadoop

LINE_SORT = Program("spark_sort.py", ("pyspark",))
TERASORT = Program("SparkTeraSort.java", ("pyspark",))
LOOPBACK = {"SPARK_LOCAL_IP": "127.0.0.1"}
#: What Spark's launcher opens, as far as a sort needs it.
OPENED = ("java.lang.invoke", "java.nio", "java.util", "sun.nio.ch")
WARM_UP_JOBS = 5
WARM_UP_BYTES = 20_000_000
PARTITION_BYTES = 128 * 2**20


@contextmanager
def sort(workspace: Workspace, task: Sort) -> Iterator[Contender]:
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        raise BenchError("Spark needs Java 17 or later; install it, or name others in --peers")
    with workspace.scratch() as folder:
        output = folder / "output"
        arguments = [task.key, str(task.data(workspace)), str(output), str(CORES)]
        command = [*workspace.command(LINE_SORT), *arguments]
        with session.started("Spark", command, {**LOOPBACK, "TMPDIR": str(folder)}) as spark:
            jvm_pid = int(spark.reply())

            def run(limit_seconds: float) -> Sample:
                sample = spark.timed(limit_seconds=limit_seconds)
                return replace(sample, peak_bytes=process.peak_bytes_of(jvm_pid))

            yield Contender(run, lambda: digest.of_path(output), lambda: remove(output))


@contextmanager
def terasort(workspace: Workspace, task: TeraSort) -> Iterator[Contender]:
    """In Java, since PySpark would pass every binary record through Python."""
    python = workspace.command(TERASORT)[0]
    home = process.run([python, "-c", "import pyspark; print(*pyspark.__path__)"]).stdout.strip()
    classes = Hadoop((Path(home, "jars", "*"),)).compiled(TERASORT.path)
    parts = sorted(task.data(workspace).glob("part-*"))
    partitions = max(CORES, sum(part.stat().st_size for part in parts) // PARTITION_BYTES)

    with workspace.scratch() as folder:
        output, warm_up = folder / "output", folder / "warm-up"
        with parts[0].open("rb") as part:
            warm_up.write_bytes(part.read(WARM_UP_BYTES))
        jvm = ["-Xmx8g", "-XX:+UseParallelGC", f"-Djava.io.tmpdir={folder}"]
        jvm += [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED]
        command = classes.java(TERASORT.path.stem, str(CORES), folder, jvm=jvm)
        with session.started("Spark", command, LOOPBACK) as spark:
            for _ in range(WARM_UP_JOBS):
                spark.timed(warm_up, output, CORES)
                remove(output)

            def run(limit_seconds: float) -> Sample:
                source = task.data(workspace)
                return spark.timed(source, output, partitions, limit_seconds=limit_seconds)

            yield Contender(run, lambda: digest.of_path(output), lambda: remove(output))


PEERS: list[Peer[Any]] = [
    Peer("spark", Sort, sort, order=200, only_by_name=True),
    Peer("spark", TeraSort, terasort, order=200, slow=True),
]
