"""Runs the contenders of one task in turn, and holds their outputs to one answer."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass

from benchmark.model import Contender, Result, Sample
from benchmark.process import HANG_SECONDS, BenchError, CutOffError
from benchmark.workspace import log

#: A peer this many times slower than the peer to beat is not run again: after one run, which
#: may have been unlucky, and after two or more.
BEHIND_AFTER_ONE = 2.0
BEHIND_AFTER_TWO = 1.3
#: Dropping a peer this quick would save nothing.
MIN_DROPPED_SECONDS = 1.0
#: A peer's first run is ended at this many times the peer to beat, but not before the minimum.
CUT_OFF = 3.0
MIN_CUT_OFF_SECONDS = 5.0
#: A slow peer runs this much longer than its target needs, so that noise does not decide.
PROOF_MARGIN = 1.1
#: A first run this long gains nothing from a warm-up, so it counts.
NO_WARM_UP_SECONDS = 30.0


@dataclass
class Entrant:
    """A contender that is not set up yet, and the place for its result."""

    result: Result
    start: Callable[[], AbstractContextManager[Contender]]
    is_peer: bool


@dataclass
class Answer:
    """The first digest seen for a task, which all later ones must equal."""

    digest: str | None = None
    source: str | None = None

    def check(self, result: Result, digest: str | None) -> None:
        if digest is None:
            return
        if self.digest is None:
            self.digest, self.source = digest, result.name
        elif digest != self.digest:
            whose = "its first run" if self.source == result.name else self.source
            raise BenchError(f"its output differs from that of {whose}")
        elif self.source != result.name:
            result.checked_against = self.source


class Pace:
    """The best time of each peer so far, and which peers that leaves with no chance."""

    def __init__(self, rivals: Sequence[Sequence[str]]) -> None:
        self._rivals = [names for names in rivals if names]
        self._best_seconds: defaultdict[str, float] = defaultdict(lambda: math.inf)

    def record(self, entrant: Entrant, sample: Sample) -> None:
        name = entrant.result.name
        self._best_seconds[name] = min(self._best_seconds[name], sample.seconds)

    def seconds_to_beat(self) -> float:
        """The time past which a peer is not the fastest rival of any case."""
        return max(min(self._best_seconds[name] for name in names) for names in self._rivals)

    def is_behind(self, entrant: Entrant, times: float) -> bool:
        limit = max(MIN_DROPPED_SECONDS, times * self.seconds_to_beat())
        return entrant.is_peer and self._best_seconds[entrant.result.name] > limit


def run_once(entrant: Entrant, answer: Answer) -> None:
    """One checked run, for a result that is not about speed."""
    with _failing(entrant.result), entrant.start() as contender:
        entrant.result.samples.append(_attempt(entrant, contender, HANG_SECONDS, answer))


def run_slow_peer(entrant: Entrant, seconds_to_prove: float, answer: Answer) -> None:
    """One run, which is ended when it has taken long enough."""
    limit = max(MIN_CUT_OFF_SECONDS, PROOF_MARGIN * seconds_to_prove)
    with _failing(entrant.result), entrant.start() as contender:
        if sample := _attempt_within(entrant, contender, limit, answer):
            entrant.result.samples.append(sample)


def race(
    entrants: Sequence[Entrant], rivals: Sequence[Sequence[str]], runs: int, answer: Answer
) -> None:
    """A round to warm up, then `runs` timed rounds. `rivals` has each case's peers to beat."""
    pace = Pace(rivals)
    with ExitStack() as running:
        warmed: list[tuple[Entrant, Contender, Sample]] = []
        for entrant in entrants:
            # Entered first, so that a failure to stop lands on this entrant too.
            running.enter_context(_failing(entrant.result))
            with _failing(entrant.result):
                contender = running.enter_context(entrant.start())
                if first := _first_run(entrant, contender, pace, answer):
                    warmed.append((entrant, contender, first))

        field = []
        for entrant, contender, first in warmed:
            dropped = pace.is_behind(entrant, BEHIND_AFTER_ONE)
            if dropped or first.seconds >= NO_WARM_UP_SECONDS:
                entrant.result.samples.append(first)
            if not dropped:
                field.append((entrant, contender))

        for _ in range(runs):
            for entrant, contender in field:
                if entrant.result.error is None and len(entrant.result.samples) < runs:
                    _timed_run(entrant, contender, pace, answer)
            field = [each for each in field if not pace.is_behind(each[0], BEHIND_AFTER_TWO)]


def _first_run(entrant: Entrant, contender: Contender, pace: Pace, answer: Answer) -> Sample | None:
    limit = math.inf
    if entrant.is_peer:
        limit = max(MIN_CUT_OFF_SECONDS, CUT_OFF * pace.seconds_to_beat())
    if sample := _attempt_within(entrant, contender, limit, answer):
        pace.record(entrant, sample)
    return sample


def _attempt_within(
    entrant: Entrant, contender: Contender, limit_seconds: float, answer: Answer
) -> Sample | None:
    """None if the run was cut off. A run that hangs is a failure."""
    try:
        return _attempt(entrant, contender, min(limit_seconds, HANG_SECONDS), answer)
    except CutOffError:
        if limit_seconds >= HANG_SECONDS:
            raise
        entrant.result.cut_off_seconds = limit_seconds
        log(f"  {entrant.result.name}: cut off after {limit_seconds:.1f} s")
        contender.discard()
        return None


def _timed_run(entrant: Entrant, contender: Contender, pace: Pace, answer: Answer) -> None:
    with _failing(entrant.result):
        # A peer's output was checked in its first run; ours is checked every time.
        sample = _attempt(entrant, contender, HANG_SECONDS, None if entrant.is_peer else answer)
        entrant.result.samples.append(sample)
        pace.record(entrant, sample)


def _attempt(
    entrant: Entrant, contender: Contender, limit_seconds: float, answer: Answer | None
) -> Sample:
    os.sync()
    sample = contender.run(limit_seconds)
    log(f"  {entrant.result.name}: {sample.seconds:.3f} s")
    if answer:
        answer.check(entrant.result, contender.digest())
    contender.discard()
    return sample


@contextmanager
def _failing(result: Result) -> Iterator[None]:
    """Records a failure in its result, so that the other contenders carry on."""
    try:
        yield
    except BenchError as error:
        result.error = result.error or str(error)
        log(f"  {result.name}: FAILED: {error}")
