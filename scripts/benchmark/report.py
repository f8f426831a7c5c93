"""Presents outcomes, as Markdown and as JSON."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmark.model import MB, Outcome, Result, Task
from benchmark.process import CORES


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def machine() -> str:
    lines = (Path("/proc/cpuinfo").read_text() + Path("/proc/meminfo").read_text()).splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    memory_gib = int(facts["MemTotal"].split()[0]) / 2**20
    return f"{CORES} cores ({facts.get('model name', 'unknown model')}), {memory_gib:.0f} GiB"


def markdown(outcomes: Sequence[Outcome], scale: float) -> str:
    heading = f"Measured on {machine()}."
    if scale != 1:
        heading += f" Inputs are {scale:g} times their full size, for which the targets are set."
    case_header = ["Case", "Ours", "Peer", "Result", "Target", "Verdict", "Peak memory", "Output"]
    sections = [heading, table(case_header, map(_case_row, outcomes))]

    by_task = {outcome.case.task: outcome for outcome in reversed(outcomes)}
    peer_rows = [
        [f"`{outcome.case.name}`", peer.name, _speed(peer, task), _memory(peer)]
        for outcome in outcomes
        if by_task[task := outcome.case.task] is outcome
        for peer in outcome.peers
    ]
    if peer_rows:
        sections.append(table(["Task of", "Peer", "Measured", "Peak memory"], peer_rows))
    return "\n\n".join(sections)


def as_json(outcomes: Sequence[Outcome], scale: float) -> dict[str, Any]:
    cases = [
        {
            "name": outcome.case.name,
            "title": outcome.case.title,
            "unit": outcome.case.task.unit,
            "target": outcome.case.goal.target(),
            "value": outcome.verdict.value,
            "verdict": _verdict(outcome),
            "against": outcome.verdict.peer.name if outcome.verdict.peer else None,
            "ours": asdict(outcome.ours),
            "peers": [asdict(peer) for peer in outcome.peers],
        }
        for outcome in outcomes
    ]
    return {"machine": machine(), "scale": scale, "cases": cases}


def _case_row(outcome: Outcome) -> list[str]:
    case, peer = outcome.case, outcome.verdict.peer
    return [
        f"`{case.name}`: {case.title}",
        _speed(outcome.ours, case.task),
        f"{peer.name} {_speed(peer, case.task)}" if peer else "",
        outcome.verdict.text,
        case.goal.target(),
        _verdict(outcome),
        _memory(outcome.ours),
        _check(outcome.ours),
    ]


def _verdict(outcome: Outcome) -> str:
    if outcome.failures:
        return "failed"
    return {True: "met", False: "missed", None: "not judged"}[outcome.verdict.met]


def _speed(result: Result, task: Task) -> str:
    if result.error:
        return "failed"
    if result.cut_off_seconds:
        return f"cut off at {result.cut_off_seconds:.1f} s"
    if task.unit:
        text = f"{result.rate:,.0f} {task.unit}/s"
    else:
        text = f"{result.seconds:.{3 if result.seconds < 1 else 2}f} s"
    return text + (" (1 run)" if len(result.samples) == 1 else "")


def _memory(result: Result) -> str:
    return f"{result.peak_bytes / MB:,.0f} MB" if result.measured else ""


def _check(result: Result) -> str:
    if not result.measured:
        return ""
    return f"same as {result.checked_against}" if result.checked_against else "not compared"
