"""A local cluster of ours, in a folder of its own, that is always stopped."""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark import digest, process
from benchmark.model import MB
from benchmark.process import HANG_SECONDS, BenchError, Environment, Finished
from benchmark.workspace import Workspace, log, remove

HOME_PREFIX = "dfs-"
START_STOP_SECONDS = 120.0
RECLAIM_SECONDS = 15.0
#: What logs and journals may add to a cluster's folder without any file being stored.
BOOKKEEPING_BYTES = 200 * MB


def json_object(finished: Finished, key: str) -> Any:
    """One member of the JSON object that a command printed."""
    try:
        return json.loads(finished.stdout)[key]
    except (ValueError, KeyError, TypeError) as error:
        raise BenchError(f"expected JSON with '{key}', got {finished.stdout[:200]!r}") from error


@dataclass(frozen=True)
class Cluster:
    """Runs our two programs against one cluster."""

    workspace: Workspace
    home: Path

    @property
    def env(self) -> Environment:
        return {"DFS_HOME": str(self.home)}

    def dfs(self, *arguments: str | Path, limit_seconds: float = HANG_SECONDS) -> Finished:
        return process.run([self.workspace.dfs, *arguments], limit_seconds, env=self.env)

    def sortd(self, *arguments: str | Path, limit_seconds: float = HANG_SECONDS) -> Finished:
        return process.run([self.workspace.sortd, *arguments], limit_seconds, env=self.env)

    def digest(self, glob: str) -> str:
        return digest.of_stdout([self.workspace.dfs, "cat", glob], self.env)

    def peak_bytes(self, role: str) -> int:
        """The sum of the peaks of all processes in a role, since the cluster started."""
        nodes = json_object(self.dfs("cluster", "status", "--json"), "nodes")
        pids = [node["pid"] for node in nodes if node["role"] == role]
        if not pids or None in pids:
            raise BenchError(f"a {role} of the cluster is not running")
        return sum(map(process.peak_bytes_of, pids))

    def stored_bytes(self) -> int:
        total = 0
        # Servers delete files and folders while we look.
        for folder, _, names in os.walk(self.home):
            for name in names:
                with suppress(FileNotFoundError):
                    total += Path(folder, name).lstat().st_blocks * 512
        return total

    def delete(self, path: str, stored_bytes_before: int) -> None:
        """Deletes a path and waits for its space, so that no one is timed beside that work."""
        self.dfs("rm", "-r", "-skipTrash", path)
        deadline = time.monotonic() + RECLAIM_SECONDS
        while self.stored_bytes() > stored_bytes_before + BOOKKEEPING_BYTES:
            if time.monotonic() > deadline:
                log(f"  warning: the space of {path} was not back in {RECLAIM_SECONDS:.0f} s")
                return
            time.sleep(0.05)

    def stop_and_remove(self) -> None:
        """A cluster that will not stop keeps its folder, which the next attempt needs."""
        with process.uninterrupted():
            if any(self.home.iterdir()):
                try:
                    self.dfs("cluster", "stop", limit_seconds=START_STOP_SECONDS)
                except BenchError as error:
                    raise BenchError(
                        f"{error}\nend the processes of the cluster in {self.home}, and delete it"
                    ) from error
            remove(self.home)


@contextmanager
def running(workspace: Workspace, *start_options: str) -> Iterator[Cluster]:
    """A new cluster, started with `dfs cluster start START_OPTIONS`."""
    home = Path(tempfile.mkdtemp(prefix=HOME_PREFIX, dir=workspace.scratch_root))
    cluster = Cluster(workspace, home)
    try:
        with process.uninterrupted():
            cluster.dfs("cluster", "start", *start_options, limit_seconds=START_STOP_SECONDS)
        yield cluster
    except BenchError as error:
        # A failure to stop must not hide the failure that came first.
        log(f"  {error}")
        raise
    finally:
        cluster.stop_and_remove()


def clear_leftovers(workspace: Workspace) -> None:
    """Stops the clusters and removes the scratch files of a run that was killed."""
    for path in workspace.scratch_root.iterdir():
        if path.name.startswith(HOME_PREFIX):
            Cluster(workspace, path).stop_and_remove()
        else:
            remove(path)
