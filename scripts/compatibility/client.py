"""What a client must be able to do to join the `matrix` suite."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

#: From an absolute path in the cluster to a local file. One call can so serve many files.
Files = Mapping[str, Path]


class Client(Protocol):
    def write(self, files: Files) -> None:
        """Creates each path, in a folder that exists, with blocks of `rig.BLOCK_BYTES`."""

    def append(self, files: Files) -> None:
        """Adds the local bytes to the end of each path."""

    def read(self, files: Files) -> None:
        """Copies each path to its local file, which does not exist yet."""
