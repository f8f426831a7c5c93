"""The vocabulary of cases and peers: tasks, contenders, samples, results and goals."""

import math
import statistics
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from benchmark.workspace import Input, Workspace

MB = 1_000_000


@dataclass(frozen=True)
class Task:
    """Work that we and peers can do. Cases with equal tasks share their peers' runs."""

    #: The peer whose output is the right answer, when no case of the task is a race.
    reference_peer: ClassVar[str | None] = None
    #: What `Sample.amount` counts. A task that names it is reported in rates, not times.
    unit: ClassVar[str | None] = None
    #: Where `known_digest` comes from, in the report's words.
    known_from: ClassVar[str] = "the input"
    #: The Cargo examples that our side runs.
    examples: ClassVar[tuple[str, ...]] = ()

    @property
    def inputs(self) -> tuple[Input, ...]:
        return ()

    def known_digest(self, workspace: Workspace) -> str | None:
        """The digest of the right output, if it is known without doing the task."""
        return None


@dataclass(frozen=True)
class Sample:
    """What one run measured."""

    seconds: float
    peak_bytes: int
    amount: float = 1.0
    counters: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Contender:
    """One system, set up for one task. Only `run` is timed, by itself."""

    #: Does the task once, or raises `CutOffError` after the given seconds.
    run: Callable[[float], Sample]
    #: A digest of the last output, equal for all right answers; None if there is no output.
    digest: Callable[[], str | None]
    #: Removes the last output, whole or not.
    discard: Callable[[], None]


@dataclass
class Result:
    """All that one contender did at one task."""

    name: str
    samples: list[Sample] = field(default_factory=list)
    cut_off_seconds: float | None = None
    error: str | None = None
    #: Whose output this one's was compared with.
    checked_against: str | None = None

    @property
    def measured(self) -> bool:
        return bool(self.samples) and self.error is None

    @property
    def seconds(self) -> float:
        return statistics.median(sample.seconds for sample in self.samples)

    @property
    def rate(self) -> float:
        return 1 / statistics.median(sample.seconds / sample.amount for sample in self.samples)

    @property
    def peak_bytes(self) -> int:
        return max(sample.peak_bytes for sample in self.samples)


@dataclass(frozen=True)
class Verdict:
    """How a case did. `met` is None when what ran cannot tell."""

    value: float | None
    text: str
    met: bool | None
    peer: Result | None = None


class Goal(ABC):
    """What a case must show."""

    @abstractmethod
    def target(self) -> str:
        """The goal in a few words."""

    @abstractmethod
    def judge(self, ours: Result, rivals: Sequence[Result]) -> Verdict:
        """Judges a measured result. A rival that did not run has an empty one."""

    def rivals(self, peers: Sequence["Peer[Any]"]) -> list[str]:
        """The peers, of those that can do the task, that the case is a race against."""
        return []

    def seconds_to_prove(self, ours: Result, rival: str) -> float:
        """How long a rival must take for the goal to be met."""
        return math.inf


TaskT = TypeVar("TaskT", bound=Task)


@dataclass(frozen=True)
class Peer(Generic[TaskT]):
    """Another system's way to do one kind of task."""

    name: str
    task_type: type[TaskT]
    start: Callable[[Workspace, TaskT], AbstractContextManager[Contender]]
    #: Lower goes first. The likely winner should, so that slow peers are cut off early.
    order: int = 100
    #: Left out of "the fastest peer": it runs only where a goal or --peers names it.
    only_by_name: bool = False
    #: Takes minutes, so it runs once, after ours, and only until the goal is proved.
    slow: bool = False


@dataclass(frozen=True)
class Case(Generic[TaskT]):
    """One row of the report: a task, our way to do it, and what that must show."""

    name: str
    title: str
    task: TaskT
    start: Callable[[Workspace, TaskT], AbstractContextManager[Contender]]
    goal: Goal
    #: Multiplies --runs, for a task so short that a few runs would be noise.
    runs_factor: int = 1


@dataclass(frozen=True)
class Outcome:
    """A finished case, with the results of every peer that ran its task."""

    case: Case[Any]
    ours: Result
    peers: Sequence[Result]
    verdict: Verdict

    @property
    def failures(self) -> list[Result]:
        return [result for result in (self.ours, *self.peers) if result.error]
