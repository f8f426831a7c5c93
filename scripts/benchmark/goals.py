"""The goals that a case can have: a ratio to peers, a memory limit, or a share."""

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
            return self._judge_cut_offs(ours, rivals)
        fastest = max(measured, key=lambda rival: rival.rate)
        ratio = ours.rate / fastest.rate
        met = ratio >= self.times and ratio != 1
        all_known = all(
            rival.measured or (rival.cut_off_seconds or 0) >= fastest.seconds for rival in rivals
        )
        # A rival that did not run can turn a win into a loss, but never the other way.
        return Verdict(ratio, f"{ratio:.2f}x", None if met and not all_known else met, fastest)

    def seconds_to_prove(self, ours: Result, rival: str) -> float:
        return self.times * ours.seconds

    def _judge_cut_offs(self, ours: Result, rivals: Sequence[Result]) -> Verdict:
        first = min(rivals, key=lambda rival: rival.cut_off_seconds or 0, default=None)
        if first is None or not first.cut_off_seconds:
            return Verdict(None, "", None)
        ratio = first.cut_off_seconds / ours.seconds
        return Verdict(ratio, f"at least {ratio:.2f}x", ratio >= self.times or None, first)


@dataclass(frozen=True)
class FasterThanEach(Goal):
    """Several ratios, each to peers that it names. The value is the one nearest to failing."""

    goals: tuple[Faster, ...]

    def target(self) -> str:
        return "; ".join(goal.target() for goal in self.goals)

    def rivals(self, peers: Sequence[Peer[Any]]) -> list[str]:
        return [name for goal in self.goals for name in goal.than]

    def seconds_to_prove(self, ours: Result, rival: str) -> float:
        return max(goal.seconds_to_prove(ours, rival) for goal in self.goals if rival in goal.than)

    def judge(self, ours: Result, rivals: Sequence[Result]) -> Verdict:
        verdicts = {
            goal: goal.judge(ours, [rival for rival in rivals if rival.name in goal.than])
            for goal in self.goals
        }
        judged = [goal for goal in self.goals if verdicts[goal].value]
        if not judged:
            return Verdict(None, "", None)
        worst = verdicts[min(judged, key=lambda goal: (verdicts[goal].value or 0) / goal.times)]
        text = "; ".join(f"{verdicts[goal].text} {', '.join(goal.than)}" for goal in judged)
        answers = {verdict.met for verdict in verdicts.values()}
        met = False if False in answers else None if None in answers else True
        return Verdict(worst.value, text, met, worst.peer)


@dataclass(frozen=True)
class LessMemory(Goal):
    """Our largest sample of memory is at most one part in `times` of any peer's smallest."""

    times: float

    def target(self) -> str:
        return f"≤ 1/{self.times:g} of the peer's"

    def rivals(self, peers: Sequence[Peer[Any]]) -> list[str]:
        return [peer.name for peer in peers]

    def judge(self, ours: Result, rivals: Sequence[Result]) -> Verdict:
        if not all(rival.measured for rival in rivals):
            return Verdict(None, f"{ours.peak_bytes / MB:.0f} MB", None)
        theirs = min(sample.peak_bytes for rival in rivals for sample in rival.samples)
        ratio = theirs / ours.peak_bytes
        text = f"1/{ratio:.1f}: {ours.peak_bytes / MB:.0f} MB against {theirs / MB:,.0f} MB"
        return Verdict(ratio, text, ratio >= self.times)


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
