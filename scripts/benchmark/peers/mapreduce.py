"""Hadoop MapReduce in its local runner, on local files, with every core and ample memory."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from benchmark.local import command_contender
from benchmark.model import Contender, Peer
from benchmark.process import CORES, Command
from benchmark.tasks.large import TeraSort, WordCount
from benchmark.workspace import Workspace
from hadoop import jars

MIB = 2**20
#: The defaults suit small containers. With these, a TeraSort map sorts its split in one go.
TUNING = {
    "fs.local.block.size": 128 * MIB,
    "io.file.buffer.size": 128 * 1024,
    "mapreduce.task.io.sort.mb": 256,
    "mapreduce.task.io.sort.factor": 100,
    "mapreduce.reduce.memory.totalbytes": 1024 * MIB,
}
HEAP = f"-Xmx{2 + 2 * CORES}g"


def job(
    workspace: Workspace, tool: Sequence[str], arguments_for: Callable[[str], Sequence[str]]
) -> AbstractContextManager[Contender]:
    hadoop = jars.install()

    def command_for(output: Path) -> Command:
        folder = output.parent
        settings = jars.defines({**jars.local_runner(folder), **TUNING})
        jvm = [HEAP, "-XX:+UseParallelGC", f"-Djava.io.tmpdir={folder}"]
        java = hadoop.java(*tool, *settings, *arguments_for(f"file:{output}"), jvm=jvm)
        # The local runner links a job's shipped files into the working folder.
        return ["env", "--chdir", folder, *java]

    return command_contender(workspace, command_for)


def terasort(workspace: Workspace, task: TeraSort) -> AbstractContextManager[Contender]:
    first = [f"-Dmapreduce.job.reduces={CORES}", f"file:{task.data(workspace)}"]
    return job(workspace, [jars.EXAMPLES, "terasort"], lambda output: [*first, output])


def word_count(workspace: Workspace, task: WordCount) -> AbstractContextManager[Contender]:
    source = f"file:{task.data(workspace)}"
    return job(workspace, [jars.STREAMING], lambda output: task.streaming_flags(source, output))


PEERS: list[Peer[Any]] = [
    Peer("hadoop", TeraSort, terasort, slow=True),
    Peer("hadoop", WordCount, word_count, slow=True),
]
