"""The work folder: the virtual environment, the inputs, and scratch space."""

import fcntl
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmark import process
from benchmark.process import BenchError, Command

PACKAGE = Path(__file__).resolve().parent
CHECKOUT = PACKAGE.parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR") or CHECKOUT / "target").resolve()


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def requirements(name: str) -> Path:
    return PACKAGE / "requirements" / f"{name}.txt"


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@dataclass(frozen=True)
class Program:
    """A file in `programs/`, with the names of the files in `requirements/` that it needs."""

    file_name: str
    requirements: tuple[str, ...] = ()

    @property
    def path(self) -> Path:
        return PACKAGE / "programs" / self.file_name


@dataclass(frozen=True)
class Input:
    """A seeded file or folder, which `MAKER NAME SCALE DESTINATION` writes, given $SORTD."""

    name: str
    maker: Program


@dataclass(frozen=True)
class Workspace:
    """Where a run keeps its files, and where it finds our programs."""

    root: Path
    scale: float
    dfs: Path = TARGET / "release" / "dfs"
    sortd: Path = TARGET / "release" / "sortd"

    @property
    def scratch_root(self) -> Path:
        return self.root / "scratch"

    def example(self, name: str) -> Path:
        return self.dfs.parent / "examples" / name

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps other runs out, and refuses a folder that holds someone else's files."""
        lock_path = self.root / "bench.lock"
        self.root.mkdir(parents=True, exist_ok=True)
        if not lock_path.exists() and any(self.root.iterdir()):
            raise BenchError(f"{self.root} holds other files; give --work a new or empty folder")
        with lock_path.open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BenchError(f"another run is using {self.root}; wait for it") from None
            self.scratch_root.mkdir(exist_ok=True)
            yield

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A new folder that lasts as long as the block."""
        with tempfile.TemporaryDirectory(dir=self.scratch_root) as folder:
            yield Path(folder)

    def command(self, program: Program) -> Command:
        """The command that runs a program, whose requirements are installed by then."""
        return [self.python(*map(requirements, program.requirements)), program.path]

    def python(self, *requirement_files: Path) -> Path:
        """The virtual environment's interpreter, once it has what these files ask for."""
        venv = self.root / "venv"
        python = venv / "bin" / "python"
        if not (venv / "bin" / "pip").exists():
            process.run([sys.executable, "-m", "venv", venv])
        for wanted in requirement_files:
            installed = venv / f"installed-{wanted.name}"
            if not installed.exists() or installed.read_text() != wanted.read_text():
                log(f"installing {wanted.stem}")
                process.run([python, "-m", "pip", "install", "--quiet", "-r", wanted])
                shutil.copyfile(wanted, installed)
        return python

    def input_folder(self, source: Input) -> Path:
        """Named after the maker's text too, so that a kept input is never out of date."""
        version = hashlib.sha256(source.maker.path.read_bytes()).hexdigest()[:8]
        return self.root / "inputs" / f"{source.name}-x{self.scale:g}-{version}"

    def input(self, source: Input) -> Path:
        """The path of an input, which is made on first use."""
        path = self.input_folder(source) / source.name
        if not path.exists():
            with self.scratch() as folder:
                draft = folder / source.name
                command = [*self.command(source.maker), source.name, str(self.scale), draft]
                made = process.run(command, env={"SORTD": str(self.sortd)})
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.rename(path)
            log(f"  made {source.name} in {made.seconds:.1f} s")
        return path

    def read_into_cache(self, sources: Sequence[Input]) -> None:
        """For inputs so large that the runs before may have pushed them out."""
        for source in sources:
            command = ["find", str(self.input(source)), "-type", "f", "-exec", "cat", "{}", "+"]
            process.run(command, stdout_path=Path(os.devnull))

    def remove_inputs(self, sources: Sequence[Input]) -> None:
        for source in sources:
            remove(self.input_folder(source))
