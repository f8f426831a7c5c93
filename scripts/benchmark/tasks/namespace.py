"""Many clients that create, look up or rename empty files, and our two ways to serve them."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

from benchmark import cluster, java_client, session
from benchmark.model import Contender, Sample, Task
from benchmark.process import HANG_SECONDS
from benchmark.session import Session
from benchmark.workspace import Workspace

Operation = Literal["create", "stat", "rename"]

CLIENTS = 32
FILES_PER_CLIENT = 1000
#: Before the round that warms up every contender: a JVM needs many calls to compile its code.
WARM_UP_RUNS = 3
ROOT = "/load"
EXAMPLE = "namespace_load"


@dataclass(frozen=True)
class Namespace(Task):
    """Each client, on its own connection, works through its own folder one call at a time."""

    operation: Operation

    unit = "files"
    known_from = "the expected names"
    examples = (EXAMPLE,)

    def known_digest(self, workspace: Workspace) -> str:
        stem = "renamed" if self.operation == "rename" else "file"
        files = range(_files_per_client(workspace))
        return _digest([f"{ROOT}/{client}/{stem}-{n}" for client in range(CLIENTS) for n in files])


def _files_per_client(workspace: Workspace) -> int:
    return max(1, round(FILES_PER_CLIENT * workspace.scale))


def _digest(paths: list[str]) -> str:
    return hashlib.sha256("\n".join(sorted(paths)).encode()).hexdigest()


def contender(workspace: Workspace, task: Namespace, load: Session) -> Contender:
    """Drives `HdfsLoad.java` or `namespace_load.rs`, which take the same requests."""
    files = _files_per_client(workspace)
    where = (ROOT, CLIENTS, files)
    stems = ("file", "renamed") if task.operation == "rename" else ("file",)

    def run(limit_seconds: float) -> Sample:
        sample = load.timed(task.operation, *where, *stems, limit_seconds=limit_seconds)
        return replace(sample, amount=CLIENTS * files)

    def undo() -> None:
        if task.operation == "create":
            load.timed("delete", ROOT)
        elif task.operation == "rename":
            load.timed("rename", *where, *reversed(stems))

    if task.operation != "create":
        load.timed("create", *where, "file")
    for _ in range(WARM_UP_RUNS):
        run(HANG_SECONDS)
        undo()
    return Contender(run, lambda: _digest(load.ask("list", ROOT).split()), undo)


@contextmanager
def own_library(workspace: Workspace, task: Namespace) -> Iterator[Contender]:
    with (
        cluster.running(workspace) as ours,
        session.started(EXAMPLE, [workspace.example(EXAMPLE)], ours.env) as load,
    ):
        yield contender(workspace, task, load)


@contextmanager
def java_library(workspace: Workspace, task: Namespace) -> Iterator[Contender]:
    with java_client.against_ours(workspace) as (_, load):
        yield contender(workspace, task, load)
