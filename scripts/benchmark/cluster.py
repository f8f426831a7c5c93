"""A local cluster of ours, in a folder of its own, that is always stopped."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark import digest, process, space
from benchmark.process import HANG_SECONDS, BenchError, Environment, Finished
from benchmark.workspace import Workspace, log, remove

HOME_PREFIX = "dfs-"
START_STOP_SECONDS = 120.0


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

    def status(self, key: str) -> Any:
        return json_object(self.dfs("cluster", "status", "--json"), key)

    def hdfs_url(self) -> str:
        if url := self.status("hdfs_url"):
            return str(url)
        raise BenchError("`dfs cluster status` gives no address for HDFS clients")

    def pids(self, role: str | None = None) -> list[int]:
        """The processes in a role, or all of them."""
        pids = [node["pid"] for node in self.status("nodes") if role in (None, node["role"])]
        if not pids or None in pids:
            raise BenchError(f"a {role or 'node'} of the cluster is not running")
        return sorted(set(pids))

    def peak_bytes(self, role: str) -> int:
        """The sum of the peaks of all processes in a role, since the cluster started."""
        return sum(map(process.peak_bytes_of, self.pids(role)))

    def stored_bytes(self) -> int:
        return space.stored_bytes(self.home)

    def delete(self, path: str, stored_bytes_before: int) -> None:
        """Deletes a path and waits for its space."""
        self.dfs("rm", "-r", "-skipTrash", path)
        space.wait_for_return(self.home, stored_bytes_before)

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
