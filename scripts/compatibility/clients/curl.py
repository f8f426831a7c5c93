"""curl, over WebHDFS."""

import getpass
from dataclasses import dataclass
from pathlib import Path

from benchmark import process
from compatibility.client import Client, Files
from compatibility.rig import Rig


@dataclass(frozen=True)
class Curl:
    http_url: str

    def write(self, files: Files) -> None:
        for path, local in files.items():
            self._run(path, "CREATE", "--upload-file", local)

    def append(self, files: Files) -> None:
        for path, local in files.items():
            self._run(path, "APPEND", "--request", "POST", "--upload-file", local)

    def read(self, files: Files) -> None:
        for path, local in files.items():
            self._run(path, "OPEN", "--output", local)

    def _run(self, path: str, operation: str, *options: str | Path) -> None:
        url = f"{self.http_url}/webhdfs/v1{path}?op={operation}&user.name={getpass.getuser()}"
        process.run(["curl", "--silent", "--show-error", "--fail", "--location", *options, url])


def connect(rig: Rig) -> Client:
    return Curl(rig.http_url)
