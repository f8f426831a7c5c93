"""Sorts a CSV file with Polars: number|text INPUT OUTPUT COLUMN..."""

import sys

import polars as pl

kind, source, output, *keys = sys.argv[1:]
# The other columns stay text, which keeps their spelling and spares parsing them.
types = dict.fromkeys(keys, pl.Int64() if kind == "number" else pl.String())
pl.scan_csv(source, infer_schema=False, schema_overrides=types).sort(keys).sink_csv(output)
