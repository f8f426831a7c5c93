"""Runs the contenders of one task in turn, and holds their outputs to one answer."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass

from benchmark.model import Contender, Result, Sample
from benchmark.process import HANG_SECONDS, BenchError, CutOffError
from benchmark.workspace import log

#: A peer this many times slower than the peer to beat is not run again...
FAR_BEHIND = 2.0
#: ...and at this many times it is ended, though never before the minimum.
CUT_OFF = 3.0
MIN_CUT_OFF_SECONDS = 5.0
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


def run_once(entrant: Entrant, answer: Answer) -> None:
    """One checked run, for a result that is not about speed."""
    with _failing(entrant.result), entrant.start() as contender:
        entrant.result.samples.append(_attempt(entrant, contender, HANG_SECONDS, answer))


def race(
    entrants: Sequence[Entrant], rivals: Sequence[Sequence[str]], runs: int, answer: Answer
) -> None:
    """A round to warm up, then `runs` timed rounds. `rivals` has each case's peers to beat."""
    with ExitStack() as running:
        first_seconds: dict[str, float] = {}
        warmed: list[tuple[Entrant, Contender, Sample]] = []
        for entrant in entrants:
            limit = HANG_SECONDS
            if entrant.is_peer:
                pace = _seconds_to_beat(rivals, first_seconds)
                limit = min(limit, max(MIN_CUT_OFF_SECONDS, CUT_OFF * pace))
            # Entered first, so that a failure to stop lands on this entrant too.
            running.enter_context(_failing(entrant.result))
            with _failing(entrant.result):
                contender = running.enter_context(entrant.start())
                try:
                    sample = _attempt(entrant, contender, limit, answer)
                except CutOffError:
                    if limit == HANG_SECONDS:
                        raise
                    entrant.result.cut_off_seconds = limit
                    log(f"  {entrant.result.name}: cut off after {limit:.1f} s")
                    contender.discard()
                else:
                    first_seconds[entrant.result.name] = sample.seconds
                    warmed.append((entrant, contender, sample))

        pace = _seconds_to_beat(rivals, first_seconds)
        field = []
        for entrant, contender, first in warmed:
            far_behind = entrant.is_peer and first.seconds > max(1.0, FAR_BEHIND * pace)
            if far_behind or first.seconds >= NO_WARM_UP_SECONDS:
                entrant.result.samples.append(first)
            if not far_behind:
                field.append((entrant, contender))
        _timed_rounds(field, runs, answer)


def _timed_rounds(field: Sequence[tuple[Entrant, Contender]], runs: int, answer: Answer) -> None:
    for _ in range(runs):
        for entrant, contender in field:
            if entrant.result.error is None and len(entrant.result.samples) < runs:
                with _failing(entrant.result):
                    # A peer's output was checked in its first run; ours is checked every time.
                    check = None if entrant.is_peer else answer
                    entrant.result.samples.append(_attempt(entrant, contender, HANG_SECONDS, check))


def _seconds_to_beat(rivals: Sequence[Sequence[str]], seconds: dict[str, float]) -> float:
    """The time past which a peer can no longer be any case's fastest rival."""
    best_of_each = (min(seconds.get(name, math.inf) for name in names) for names in rivals if names)
    return max(best_of_each, default=math.inf)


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
