"""The file system against a real HDFS, with three replicas."""

from functools import partial
from typing import Any

from benchmark.goals import Faster, LessMemory
from benchmark.model import Case
from benchmark.tasks.namespace import CLIENTS, Namespace, Operation, java_library, own_library
from benchmark.tasks.sort import RECORDS
from benchmark.tasks.start import Start, dfs_cluster_start
from benchmark.tasks.transfer import Put, Read, dfs_cat_to_null, dfs_put, java_put, java_read

PUT, READ = Put(RECORDS.source), Read(RECORDS.source)
JAVA = ("hdfs-java",)
OVER_TCP = ("hdfs-native", "hdfs-java", "hdfs-shell")
AHEAD = Faster(1, than=JAVA)
RATES: dict[Operation, int] = {"create": 3, "stat": 3, "rename": 2}

CASES: list[Case[Any]] = [
    Case("hdfs-put", "`dfs put` of 1 GB", PUT, dfs_put, Faster(2.5)),
    Case("hdfs-cat", "`dfs cat` of 1 GB on the same host", READ, dfs_cat_to_null, Faster(3)),
    Case(
        "hdfs-cat-tcp",
        "`dfs cat` of 1 GB over TCP",
        READ,
        partial(dfs_cat_to_null, short_circuit=False),
        Faster(2, than=OVER_TCP),
    ),
    *(
        Case(
            f"hdfs-{operation}",
            f"{operation}, {CLIENTS} clients, each system's own library",
            Namespace(operation),
            own_library,
            Faster(times, than=JAVA),
        )
        for operation, times in RATES.items()
    ),
    *(
        Case(
            f"hdfs-java-{operation}",
            f"{operation}, {CLIENTS} Java clients",
            Namespace(operation),
            java_library,
            AHEAD,
        )
        for operation in RATES
    ),
    Case("hdfs-java-write", "a Java client writes 1 GB", PUT, java_put, AHEAD),
    Case("hdfs-java-read", "a Java client reads 1 GB", READ, java_read, AHEAD),
    Case("hdfs-idle", "idle memory of all processes", Start(), dfs_cluster_start, LessMemory(10)),
    Case("hdfs-start", "from start to first write", Start(), dfs_cluster_start, Faster(10)),
]
