"""The jobs that take their peers minutes: TeraSort, a sort beyond memory, and word count."""

import shlex
from dataclasses import dataclass

from benchmark.tasks.job import SolvedJob
from benchmark.workspace import Program


class TeraSort(SolvedJob):
    """TeraGen's 100-byte records, by their first ten bytes."""

    def arguments(self, source: str, output: str) -> list[str]:
        return ["terasort", source, output]


@dataclass(frozen=True)
class BoundedSort(SolvedJob):
    """Lines as text, with each system's own memory setting at the same limit."""

    memory_gib: int

    def arguments(self, source: str, output: str) -> list[str]:
        return ["sort", source, output, "--by", "text"]


class WordCount(SolvedJob):
    """The classic streaming job: a record for each word, and the reducer as the combiner."""

    def arguments(self, source: str, output: str) -> list[str]:
        return ["streaming", *self.streaming_flags(source, output)]

    def streaming_flags(self, source: str, output: str) -> list[str]:
        mapper, reducer = (
            shlex.join(["awk", "-f", str(Program(name).path)])
            for name in ("emit_words.awk", "sum_counts.awk")
        )
        programs = ["-mapper", mapper, "-combiner", reducer, "-reducer", reducer]
        return ["-input", source, "-output", output, *programs]
