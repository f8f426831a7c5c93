"""Starting a new cluster, writing one small file, and then doing nothing."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmark import cluster, process
from benchmark.model import Contender, Sample, Task
from benchmark.workspace import Workspace

IDLE_SECONDS = 3.0


class Start(Task):
    """A sample has the seconds to the first closed file, and the idle memory in place of a peak."""


def idle_bytes(pids: Sequence[int]) -> int:
    time.sleep(IDLE_SECONDS)
    return sum(map(process.proportional_bytes_of, pids))


@contextmanager
def contender(workspace: Workspace, start: Callable[[Path], Sample]) -> Iterator[Contender]:
    """`start` brings a cluster up, stores the file that it is given, and stops the cluster."""
    with workspace.scratch() as folder:
        source = folder / "small"
        source.write_text("first\n")
        yield Contender(lambda _: start(source), lambda: None, lambda: None)


@contextmanager
def dfs_cluster_start(workspace: Workspace, task: Start) -> Iterator[Contender]:
    def start(source: Path) -> Sample:
        started = time.perf_counter()
        with cluster.running(workspace) as ours:
            ours.dfs("put", source, "/file")
            return Sample(time.perf_counter() - started, idle_bytes(ours.pids()))

    with contender(workspace, start) as ready:
        yield ready
