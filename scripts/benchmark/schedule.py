"""Takes cases through their runs, task by task, keeping each input only while it is needed."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmark.model import Case, Outcome, Peer, Result, Task, Verdict
from benchmark.race import Answer, Entrant, race, run_once, run_slow_peer
from benchmark.workspace import Input, Workspace, log


def group_by_task(cases: Sequence[Case[Any]]) -> list[list[Case[Any]]]:
    """Cases with equal tasks together, and groups with the same inputs next to each other."""
    groups: dict[Task, list[Case[Any]]] = {}
    for case in cases:
        groups.setdefault(case.task, []).append(case)
    inputs = [task.inputs for task in groups]
    return sorted(groups.values(), key=lambda group: inputs.index(group[0].task.inputs))


@dataclass(frozen=True)
class Schedule:
    """The settings of one run."""

    workspace: Workspace
    peers: Sequence[Peer[Any]]
    #: The peers asked for; None means those that the goals need.
    peer_names: set[str] | None
    runs: int
    keep_inputs: bool
    slow_peers_finish: bool = False

    def outcomes(self, cases: Sequence[Case[Any]]) -> Iterator[Outcome]:
        groups = group_by_task(cases)
        for done, group in enumerate(groups, start=1):
            log(f"[{done}/{len(groups)}] {', '.join(case.name for case in group)}")
            needed = {source for later in groups[done:] for source in later[0].task.inputs}
            try:
                outcomes = self._run_group(group)
            except BaseException:
                self._release(cases, keep=set())
                raise
            self._release(group, keep=needed)
            yield from outcomes

    def _release(self, cases: Sequence[Case[Any]], keep: set[Input]) -> None:
        if not self.keep_inputs:
            sources = {source for case in cases for source in case.task.inputs}
            self.workspace.remove_inputs(list(sources - keep))

    def _run_group(self, cases: Sequence[Case[Any]]) -> list[Outcome]:
        task = cases[0].task
        for source in task.inputs:
            self.workspace.input(source)
        able = [peer for peer in self.peers if isinstance(task, peer.task_type)]
        rivals = {case.name: case.goal.rivals(able) for case in cases}
        racing = [case for case in cases if rivals[case.name]]
        ours = {case.name: self._entrant(case, task) for case in cases}
        answer = self._recall(task)

        wanted = self.peer_names
        if wanted is None:
            wanted = {name for names in rivals.values() for name in names}
            if not racing and answer.digest is None:
                wanted = {task.reference_peer}
        chosen = [peer for peer in able if peer.name in wanted]
        peers = [self._entrant(peer, task) for peer in chosen if not peer.slow]
        slow_peers = [self._entrant(peer, task) for peer in chosen if peer.slow]

        if racing:
            entrants = peers + [ours[case.name] for case in racing]
            runs = self.runs * max(case.runs_factor for case in racing)
            race(entrants, list(rivals.values()), runs, answer)
        # One at a time, after the race: each may hold a cluster and its copies of the input.
        others = [ours[case.name] for case in cases if not rivals[case.name]]
        for entrant in others if racing else peers + others:
            run_once(entrant, answer)

        for peer in slow_peers:
            name = peer.result.name
            proofs = [
                case.goal.seconds_to_prove(result, name) if name in rivals[case.name] else math.inf
                for case in cases
                if (result := ours[case.name].result).measured
            ]
            # With no time of ours, the peer's minutes would show nothing.
            if proofs:
                self.workspace.read_into_cache(task.inputs)
                run_slow_peer(peer, math.inf if self.slow_peers_finish else max(proofs), answer)
                peers.append(peer)

        peer_results = [peer.result for peer in peers]
        self._remember(task, answer, peer_results)
        return [
            _outcome(case, ours[case.name].result, peer_results, rivals[case.name])
            for case in cases
        ]

    def _entrant(self, who: Case[Any] | Peer[Any], task: Task) -> Entrant:
        start = partial(who.start, self.workspace, task)
        return Entrant(Result(who.name), start, is_peer=isinstance(who, Peer))

    def _answer_path(self, task: Task) -> Path:
        """A peer's answer stays with a kept input, so that runs without peers are checked too."""
        key = hashlib.sha256(repr(task).encode()).hexdigest()[:16]
        return self.workspace.input_folder(task.inputs[0]) / f"answer-{key}"

    def _recall(self, task: Task) -> Answer:
        if known := task.known_digest(self.workspace):
            return Answer(known, task.known_from)
        if not task.inputs or not self._answer_path(task).exists():
            return Answer()
        digest, peer = self._answer_path(task).read_text().split()
        return Answer(digest, f"{peer} (kept)")

    def _remember(self, task: Task, answer: Answer, peers: Sequence[Result]) -> None:
        from_peer = any(peer.name == answer.source for peer in peers)
        if task.inputs and from_peer and not any(peer.error for peer in peers):
            self._answer_path(task).write_text(f"{answer.digest} {answer.source}\n")


def _outcome(
    case: Case[Any], ours: Result, peers: Sequence[Result], rivals: Sequence[str]
) -> Outcome:
    if not ours.measured:
        return Outcome(case, ours, peers, Verdict(None, "", None))
    by_name = {peer.name: peer for peer in peers}
    verdict = case.goal.judge(ours, [by_name.get(name, Result(name)) for name in rivals])
    return Outcome(case, ours, peers, verdict)
