"""Sorts the lines of a file with Polars: KEY INPUT OUTPUT."""

import sys

import polars as pl

key, source, output = sys.argv[1:]
column_type = {
    "int32": pl.Int32(),
    "int64": pl.Int64(),
    "decimal": pl.Float64(),
    "text": pl.String(),
}[key]
lines = pl.scan_csv(source, has_header=False, schema={"line": column_type}, quote_char=None)
lines.sort("line").sink_csv(output, include_header=False, quote_style="never")
