"""Sorts the lines of a file with DuckDB: KEY INPUT OUTPUT [MEMORY]."""

import sys
import tempfile

import duckdb

key, source, output, *memory = sys.argv[1:]
column_type = {"int32": "INTEGER", "int64": "BIGINT", "decimal": "DOUBLE", "text": "VARCHAR"}[key]
database = duckdb.connect(config={"temp_directory": tempfile.gettempdir()})
if memory:
    database.execute("SET memory_limit = ?", memory)
database.execute(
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
