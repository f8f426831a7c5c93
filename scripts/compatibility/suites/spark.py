"""PySpark writes, overwrites and reads text and partitioned Parquet."""

import json
from pathlib import PurePosixPath

from benchmark import process
from benchmark.peers.spark import LOOPBACK
from benchmark.workspace import requirements
from compatibility.checks import expect_equal
from compatibility.rig import QUICK_JVM, Rig

#: What the program's second, overwriting round writes.
ROWS = range(200_000)
KINDS = 3
LIMIT_SECONDS = 400.0


def run(rig: Rig) -> None:
    folder = rig.folder()
    command = [*rig.python("spark_tables.py", requirements("pyspark")), f"{rig.url}/spark"]
    options = " ".join([*QUICK_JVM, f"-Djava.io.tmpdir={folder}"])
    env = {**LOOPBACK, "TMPDIR": str(folder), "JAVA_TOOL_OPTIONS": options}
    seen = json.loads(process.run(["env", "-C", folder, *command], LIMIT_SECONDS, env=env).stdout)
    expect_equal("the lines and their sum", seen["text"], [len(ROWS), sum(ROWS)])
    sums = [[kind, sum(ROWS[kind::KINDS])] for kind in range(KINDS)]
    expect_equal("the sum of each partition", seen["table"], sums)

    lines = rig.cluster.dfs("cat", "/spark/text/part-*").stdout.split()
    expect_equal("the lines that dfs reads", list(map(int, lines)), list(ROWS))
    paths = rig.cluster.dfs("ls", "-C", "/spark/table").stdout.split()
    names = ["_SUCCESS", *(f"kind={kind}" for kind in range(KINDS))]
    expect_equal("the table's folder", [PurePosixPath(path).name for path in paths], names)
