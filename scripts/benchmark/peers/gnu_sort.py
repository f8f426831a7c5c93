"""GNU sort, in the C locale and on every core."""

from contextlib import AbstractContextManager
from typing import Any

from benchmark.local import command_contender
from benchmark.model import Contender, Peer
from benchmark.process import CORES
from benchmark.tasks.job import Job
from benchmark.tasks.large import BoundedSort
from benchmark.tasks.sort import Sort
from benchmark.workspace import Workspace


def gnu_sort(workspace: Workspace, task: Job, *options: str) -> AbstractContextManager[Contender]:
    command = ["sort", f"--parallel={CORES}", *options, str(task.data(workspace))]
    return command_contender(workspace, lambda output: [*command, "-o", output], {"LC_ALL": "C"})


def sort(workspace: Workspace, task: Sort) -> AbstractContextManager[Contender]:
    # Stable, as ours is, which also spares it a second comparison of equal keys.
    order = [] if task.key == "text" else ["--numeric-sort", "--stable"]
    return gnu_sort(workspace, task, "--buffer-size=50%", *order)


def bounded_sort(workspace: Workspace, task: BoundedSort) -> AbstractContextManager[Contender]:
    # By default it merges 16 runs at a time, which would cost it a second pass.
    return gnu_sort(workspace, task, f"--buffer-size={task.memory_gib}G", "--batch-size=128")


PEERS: list[Peer[Any]] = [
    Peer("gnu-sort", Sort, sort),
    Peer("gnu-sort", BoundedSort, bounded_sort, slow=True),
]
