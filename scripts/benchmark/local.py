"""The commonest contender: one command that writes a local file or a folder of parts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmark import digest, process
from benchmark.model import Contender, Sample
from benchmark.process import Command, Environment
from benchmark.workspace import Workspace, remove


@contextmanager
def command_contender(
    workspace: Workspace, command_for: Callable[[Path], Command], env: Environment | None = None
) -> Iterator[Contender]:
    """Times `command_for(output)` whole, with its temporary files on the output's disk."""
    with workspace.scratch() as folder:
        output = folder / "output"
        command = command_for(output)
        environment = {"TMPDIR": str(folder), **(env or {})}

        def run(limit_seconds: float) -> Sample:
            finished = process.run(command, limit_seconds, env=environment)
            return Sample(finished.seconds, finished.peak_bytes)

        yield Contender(run, lambda: digest.of_path(output), lambda: remove(output))
