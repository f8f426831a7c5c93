"""The goals that a case can have: a ratio to a peer, a memory limit, or a share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from benchmark.model import MB, Goal, Peer, Result, Verdict


@dataclass(frozen=True)
class Faster(Goal):
    """At least `times` as fast as the fastest of `than`, or of every peer if none is named."""

    times: float
    than: tuple[str, ...] = ()

    def target(self) -> str:
        ratio = "> 1x" if self.times == 1 else f"≥ {self.times:g}x"
        return f"{ratio} {', '.join(self.than) or 'the fastest peer'}"

    def rivals(self, peers: Sequence[Peer[Any]]) -> list[str]:
        return list(self.than) or [peer.name for peer in peers if not peer.only_by_name]

    def judge(self, ours: Result, rivals: Sequence[Result]) -> Verdict:
        measured = [rival for rival in rivals if rival.measured]
        if not measured:
            return Verdict(None, "", None)
        fastest = max(measured, key=lambda rival: rival.rate)
        ratio = ours.rate / fastest.rate
        met = ratio >= self.times and ratio != 1
        all_known = all(
            rival.measured or (rival.cut_off_seconds or 0) >= fastest.seconds for rival in rivals
        )
        # A rival that did not run can turn a win into a loss, but never the other way.
        return Verdict(ratio, f"{ratio:.2f}x", None if met and not all_known else met, fastest)


@dataclass(frozen=True)
class MemoryUnder(Goal):
    """Peak memory below a limit, in every run."""

    limit_bytes: float

    def target(self) -> str:
        return f"< {self.limit_bytes / MB:.0f} MB"

    def judge(self, ours: Result, rivals: Sequence[Result]) -> Verdict:
        peak = ours.peak_bytes
        return Verdict(peak, f"{peak / MB:.0f} MB", peak < self.limit_bytes)


@dataclass(frozen=True)
class ShareAtLeast(Goal):
    """One counter is at least a share of another, in every run."""

    share: float
    part: str
    whole: str

    def target(self) -> str:
        return f"≥ {self.share:.0%}"

    def judge(self, ours: Result, rivals: Sequence[Result]) -> Verdict:
        runs = [sample.counters for sample in ours.samples]
        if not all(self.part in counters and counters.get(self.whole) for counters in runs):
            return Verdict(None, f"no count of {self.part} in {self.whole}", False)
        worst = min(counters[self.part] / counters[self.whole] for counters in runs)
        return Verdict(worst, f"{worst:.1%}", worst >= self.share)
