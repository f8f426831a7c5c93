"""Digests of outputs, alike however the bytes are split into parts."""

import hashlib
import subprocess
import tempfile
from pathlib import Path

from benchmark import process
from benchmark.process import BenchError, Command, Environment

CHUNK_BYTES = 256 * 1024


def of_path(path: Path) -> str:
    """The digest of a file, or of a folder's `part-*` files in name order."""
    if not path.exists():
        raise BenchError(f"no output was written to {path}")
    digest = hashlib.sha256()
    for part in sorted(path.glob("part-*")) if path.is_dir() else [path]:
        with part.open("rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                digest.update(chunk)
    return digest.hexdigest()


def of_stdout(command: Command, env: Environment) -> str:
    """The digest of what a command prints."""
    digest = hashlib.sha256()
    with (
        tempfile.TemporaryFile() as stderr,
        process.spawned(command, stdout=subprocess.PIPE, stderr=stderr, env=env) as child,
    ):
        assert child.stdout
        while chunk := child.stdout.read(CHUNK_BYTES):
            digest.update(chunk)
        process.check_exit(command, child.wait(), stderr)
    return digest.hexdigest()
