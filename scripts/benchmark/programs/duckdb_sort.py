"""Sorts the lines of a file with DuckDB: KEY INPUT OUTPUT."""

import sys
import tempfile

import duckdb

key, source, output = sys.argv[1:]
column_type = {"int32": "INTEGER", "int64": "BIGINT", "text": "VARCHAR"}[key]
duckdb.connect(config={"temp_directory": tempfile.gettempdir()}).execute(
    f"""
    COPY (
        FROM read_csv(
            $source, columns = {{'line': '{column_type}'}},
            header = false, auto_detect = false, quote = '', escape = ''
        )
        ORDER BY line
    ) TO $output (FORMAT csv, HEADER false, QUOTE '')
    """,
    {"source": source, "output": output},
)
