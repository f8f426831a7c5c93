"""GNU sort, in the C locale, on every core and with room to sort in memory."""

from contextlib import AbstractContextManager

from benchmark.local import command_contender
from benchmark.model import Contender, Peer
from benchmark.process import CORES
from benchmark.tasks.sort import Sort
from benchmark.workspace import Workspace


def sort(workspace: Workspace, task: Sort) -> AbstractContextManager[Contender]:
    source = workspace.input(task.source)
    options = [f"--parallel={CORES}", "--buffer-size=50%"]
    if task.key != "text":
        # Stable, as ours is, which also spares it a second comparison of equal keys.
        options += ["--numeric-sort", "--stable"]
    return command_contender(
        workspace, lambda output: ["sort", *options, "-o", output, source], env={"LC_ALL": "C"}
    )


PEERS = [Peer("gnu-sort", Sort, sort)]
