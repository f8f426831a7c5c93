"""A warm Spark session that sorts a file on request: KEY INPUT OUTPUT CORES.

When it is warm it prints its JVM's process id. Then, for each line on stdin, it sorts the input
and prints the seconds that took.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

WARM_UP_JOBS = 20
SMALL_INPUT_BYTES = 1_000_000

key, source, output, cores = sys.argv[1:]
scratch = Path(tempfile.gettempdir())
# The default of 200 is meant for a cluster, and a single partition needs no sampling.
partitions = "1" if Path(source).stat().st_size < SMALL_INPUT_BYTES else cores
spark = (
    SparkSession.builder.master(f"local[{cores}]")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.driver.bindAddress", "127.0.0.1")
    .config("spark.driver.memory", "8g")
    .config("spark.driver.extraJavaOptions", f'-XX:-UsePerfData "-Djava.io.tmpdir={scratch}"')
    .config("spark.local.dir", str(scratch))
    .config("spark.sql.warehouse.dir", str(scratch / "warehouse"))
    .config("spark.sql.shuffle.partitions", partitions)
    .config("spark.sql.adaptive.enabled", "false")
    .config("spark.ui.enabled", "false")
    .config("spark.ui.showConsoleProgress", "false")
    .getOrCreate()
)


def sort(path: str) -> None:
    if key == "text":
        spark.read.text(path).orderBy("value").write.text(output)
    else:
        schema = "value " + {"int32": "int", "int64": "bigint", "decimal": "double"}[key]
        spark.read.csv(path, schema=schema).orderBy("value").write.csv(output)


warm_up = scratch / "warm-up.txt"
warm_up.write_text("3\n1\n2\n")
for _ in range(WARM_UP_JOBS):
    sort(str(warm_up))
    shutil.rmtree(output)
jvm: Any = spark.sparkContext._jvm
print(jvm.java.lang.ProcessHandle.current().pid(), flush=True)

for _request in sys.stdin:
    started = time.perf_counter()
    sort(source)
    print(time.perf_counter() - started, flush=True)
