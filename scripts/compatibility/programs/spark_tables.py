"""Writes, overwrites and reads text and partitioned Parquet, and prints what it read: URL."""

import json
import sys

from pyspark.sql import SparkSession

ROWS = 200_000

url = sys.argv[1]
spark = (
    SparkSession.builder.master("local[2]")
    .config("spark.ui.enabled", "false")
    .config("spark.sql.shuffle.partitions", "2")
    # Small blocks and splits, so that readers start in the middle of both.
    .config("spark.hadoop.dfs.blocksize", "1m")
    .config("spark.sql.files.maxPartitionBytes", "700k")
    .getOrCreate()
)
for first, kinds in ((ROWS, 5), (0, 3)):
    rows = spark.range(first, first + ROWS, numPartitions=2)
    rows.selectExpr("format_string('%020d', id)").write.mode("overwrite").text(f"{url}/text")
    table = rows.selectExpr("id", f"id % {kinds} AS kind", "md5(string(id)) AS digest")
    table.write.mode("overwrite").partitionBy("kind").parquet(f"{url}/table")

text = spark.read.text(f"{url}/text").selectExpr("count(*)", "sum(bigint(value))").first()
table = spark.read.parquet(f"{url}/table").where("digest = md5(string(id))")
print(json.dumps({"text": text, "table": sorted(table.groupBy("kind").sum("id").collect())}))
spark.stop()
