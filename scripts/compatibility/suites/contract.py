"""Hadoop's own contract tests for HDFS, from its published jars."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from benchmark import process
from benchmark.workspace import log
from compatibility.checks import expect, expect_equal
from compatibility.rig import QUICK_JVM, Rig
from hadoop import jars

FOLDER = Path(__file__).resolve().parent.parent / "contract"
AREAS = {
    *("Append", "BulkDelete", "Concat", "Create", "Delete", "GetFileStatus", "LeaseRecovery"),
    *("Mkdir", "Open", "Rename", "RootDirectory", "Seek", "SetTimes", "Unbuffer", "VectoredRead"),
}
LIMIT_SECONDS = 400.0


@dataclass(frozen=True)
class Results:
    runs: int
    #: The cause for each test that failed or was skipped.
    unpassed: dict[str, str]


def run(rig: Rig) -> None:
    lines = (FOLDER / "exceptions.txt").read_text().splitlines()
    exceptions = dict(line.split(" ", 1) for line in lines if not line.startswith("#"))
    # Some of the tests empty the root folder.
    with rig.new_cluster("--hdfs-allow", "127.0.0.1") as cluster:
        ours = _run_tests(rig, cluster.hdfs_url(), AREAS)
    new = [f"{name}: {cause}" for name, cause in ours.unpassed.items() if name not in exceptions]
    expect(not new, "\n  ".join(["these do not pass:", *new]))
    expect_equal("exceptions that pass now", set(exceptions) - set(ours.unpassed), set())
    if exceptions:
        real = _run_tests(rig, rig.real_hdfs.url, {_area(name) for name in exceptions})
        expect_equal("exceptions that HDFS passes", set(exceptions) - set(real.unpassed), set())
    log(f"  {ours.runs} tests ran, with {len(exceptions)} exceptions")


def _area(test: str) -> str:
    return test.partition(".")[0]


def _run_tests(rig: Rig, url: str, areas: Collection[str]) -> Results:
    tests = jars.Hadoop((*rig.hadoop.entries, *jars.install(FOLDER / "pom.xml").entries))
    jvm = [*QUICK_JVM, f"-Dcontract.url={url}", f"-Djava.io.tmpdir={rig.folder()}"]
    runner = tests.compiled(*sorted(FOLDER.glob("*.java")))
    printed = process.run(runner.java("RunContract", *sorted(areas), jvm=jvm), LIMIT_SECONDS).stdout
    rows = [line.split("\t") for line in printed.splitlines()]
    expect_equal("the areas that ran", {_area(name) for name, _, _ in rows}, set(areas))
    unpassed = {name: cause for name, outcome, cause in rows if outcome != "SUCCESSFUL"}
    return Results(len(rows), unpassed)
