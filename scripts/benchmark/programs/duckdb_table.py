"""Sorts a CSV file with DuckDB: number|text INPUT OUTPUT COLUMN..."""

import sys
import tempfile
from pathlib import Path

import duckdb

kind, source, output, *keys = sys.argv[1:]
with Path(source).open() as table:
    names = table.readline().rstrip("\n").split(",")
# The other columns stay text, which keeps their spelling and spares parsing them.
types = {name: "BIGINT" if kind == "number" and name in keys else "VARCHAR" for name in names}
duckdb.connect(config={"temp_directory": tempfile.gettempdir()}).execute(
    f"""
    COPY (
        FROM read_csv($source, columns = {types}, header = true, auto_detect = false)
        ORDER BY {", ".join(keys)}
    ) TO $output (FORMAT csv, HEADER true)
    """,
    {"source": source, "output": output},
)
