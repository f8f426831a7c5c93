"""The files that people have: about 1 GB each, with one replica of output."""

from typing import Any

from benchmark.goals import Faster
from benchmark.model import Case
from benchmark.tasks.job import ONE_REPLICA
from benchmark.tasks.sort import Sort, lines
from benchmark.tasks.table import ORDERS, SortTable

TWICE = Faster(2, than=("polars", "duckdb"))

CASES: list[Case[Any]] = [
    Case(
        "table-number",
        "a 1 GB CSV by one numeric column",
        SortTable(ORDERS, ("invoice",), numeric=True),
        ONE_REPLICA,
        TWICE,
    ),
    Case(
        "table-text",
        "a 1 GB CSV by two text columns",
        SortTable(ORDERS, ("city", "email"), numeric=False),
        ONE_REPLICA,
        TWICE,
    ),
    Case(
        "table-decimals",
        "1 GB of decimals, one a line",
        Sort(lines("decimals"), "decimal"),
        ONE_REPLICA,
        TWICE,
    ),
]
