"""Installs Hadoop from Maven Central, and makes the commands that run it."""

import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmark import process
from benchmark.process import BenchError
from benchmark.workspace import TARGET, log

Settings = Mapping[str, str | int | Path]

PACKAGE = Path(__file__).resolve().parent
CACHE = TARGET / "hadoop"
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
#: What Hadoop's own launcher passes, and no files in /tmp/hsperfdata for a killed JVM to leave.
JVM_OPTIONS = (
    "-Djava.net.preferIPv4Stack=true",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "-XX:-UsePerfData",
)

SHELL = "org.apache.hadoop.fs.FsShell"
STREAMING = "org.apache.hadoop.streaming.HadoopStreaming"
EXAMPLES = "org.apache.hadoop.examples.ExampleDriver"


def defines(settings: Settings) -> list[str]:
    """Settings as `-D` options, which Hadoop's tools take before their other arguments."""
    return [f"-D{name}={value}" for name, value in settings.items()]


def local_runner(folder: Path) -> Settings:
    """The settings for MapReduce inside the client's JVM, on every core, with files in `folder`."""
    return {
        "mapreduce.framework.name": "local",
        "mapreduce.local.map.tasks.maximum": process.CORES,
        "mapreduce.local.reduce.tasks.maximum": process.CORES,
        "mapreduce.client.completion.pollinterval": 50,
        "mapreduce.jobtracker.staging.root.dir": folder / "staging",
        "hadoop.tmp.dir": folder,
    }


@dataclass(frozen=True)
class Hadoop:
    """A class path with Hadoop on it."""

    entries: tuple[Path, ...]

    @property
    def class_path(self) -> str:
        return os.pathsep.join(map(str, self.entries))

    def with_first(self, entry: Path) -> "Hadoop":
        """With a jar or a folder, such as one that holds `hdfs-site.xml`, ahead of the rest."""
        return replace(self, entries=(entry, *self.entries))

    def java(self, main_class: str, *arguments: str | Path, jvm: Sequence[str] = ()) -> list[str]:
        """The command that runs a class, with `jvm` as further options of the JVM."""
        launcher = [_tool("java"), *JVM_OPTIONS, *jvm, "-cp", self.class_path]
        return [*launcher, main_class, *map(str, arguments)]

    def shell(self, url: str, *arguments: str | Path) -> list[str]:
        """`hadoop fs -fs URL ARGUMENTS`."""
        return self.java(SHELL, "-fs", url, *arguments)

    def compiled(self, *sources: Path) -> "Hadoop":
        """Compiles Java sources against this class path, and adds their classes to it."""
        javac = [_tool("javac"), "-proc:none", "-cp", self.class_path]
        key = b"\0".join([self.class_path.encode(), *(source.read_bytes() for source in sources)])
        return self.with_first(
            _cached("classes", key, lambda draft: process.run([*javac, "-d", draft, *sources]))
        )


def install(pom: Path = PACKAGE / "pom.xml") -> Hadoop:
    """The jars that a Maven project depends on, fetched on first use."""

    def fetch(draft: Path) -> None:
        log("installing Hadoop")
        options = ["--batch-mode", "--quiet", "--strict-checksums", "-DincludeScope=runtime"]
        maven = [_tool("mvn"), *options, "-f", str(pom), f"-DoutputDirectory={draft}", COPY_JARS]
        # Maven reports its errors on stdout.
        process.run(["sh", "-c", 'exec "$@" >&2', "sh", *maven])

    return Hadoop((PACKAGE / "conf", _cached("jars", pom.read_bytes(), fetch) / "*"))


def _tool(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise BenchError(f"{name} was not found; Hadoop needs Maven and a JDK, 17 or later")


def _cached(kind: str, key: bytes, fill: Callable[[Path], object]) -> Path:
    """A folder that appears whole, and is made again whenever `key` changes."""
    folder = CACHE / f"{kind}-{hashlib.sha256(key).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as parent:
                draft = Path(parent, kind)
                draft.mkdir()
                fill(draft)
                draft.rename(folder)
    return folder
