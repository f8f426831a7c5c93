"""Our own shell."""

from dataclasses import dataclass

from benchmark.cluster import Cluster
from compatibility.client import Client, Files
from compatibility.rig import Rig


@dataclass(frozen=True)
class Shell:
    cluster: Cluster

    def write(self, files: Files) -> None:
        for path, local in files.items():
            self.cluster.dfs("put", local, path)

    def append(self, files: Files) -> None:
        for path, local in files.items():
            self.cluster.dfs("appendToFile", local, path)

    def read(self, files: Files) -> None:
        for path, local in files.items():
            self.cluster.dfs("get", path, local)


def connect(rig: Rig) -> Client:
    return Shell(rig.cluster)
