"""The memory that the shell needs to move a large file."""

from benchmark.goals import MemoryUnder
from benchmark.model import MB, Case
from benchmark.tasks.sort import RECORDS
from benchmark.tasks.transfer import Cat, Put, dfs_cat, dfs_put

CASES = [
    Case("memory-put", "`dfs put` of 1 GB", Put(RECORDS.source), dfs_put, MemoryUnder(100 * MB)),
    Case("memory-cat", "`dfs cat` of 1 GB", Cat(RECORDS.source), dfs_cat, MemoryUnder(100 * MB)),
]
