"""The command line of `scripts/bench`."""

import argparse
import json
import math
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from benchmark import cluster, discovery, report
from benchmark.model import Outcome
from benchmark.process import STOP_SIGNALS, BenchError
from benchmark.schedule import Schedule
from benchmark.workspace import CHECKOUT, TARGET, Workspace, log

INTERRUPTED = 130


def main() -> int:
    options = _parse_options()
    for number in STOP_SIGNALS:
        # An ignored signal, as under nohup, stays ignored.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        return _run(options)
    except (BenchError, OSError) as error:
        log(f"bench: {error}")
        return 1
    except KeyboardInterrupt:
        log("bench: interrupted")
        return INTERRUPTED


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description="Benchmarks dfs and sortd against their peers."
    )
    add = parser.add_argument
    add("globs", nargs="*", metavar="CASE-GLOB", help="the cases to run (default: all)")
    add("--list", action="store_true", help="show the cases and peers, and run nothing")
    add("--runs", type=int, default=3, metavar="N", help="timed runs of each (default: 3)")
    add("--peers", metavar="NAMES", help="all, none, or a,b (default: those the targets need)")
    add("--scale", type=float, default=1.0, metavar="F", help="multiply the inputs' sizes")
    add("--json", type=Path, metavar="FILE", help="also write every sample to FILE")
    add("--work", type=Path, default=TARGET / "bench", metavar="DIR", help="the work folder")
    add("--no-build", action="store_true", help="use the release programs as they are")
    add("--keep-inputs", action="store_true", help="keep the inputs for the next run")
    add("--let-finish", action="store_true", help="do not cut off the peers that take minutes")
    options = parser.parse_intermixed_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if not 0 < options.scale < math.inf:
        parser.error("--scale must be above 0")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: the folder {options.json.parent} does not exist")
    return options


def _run(options: argparse.Namespace) -> int:
    cases = discovery.select_cases(discovery.all_cases(), options.globs)
    peers = discovery.all_peers()
    peer_names = discovery.select_peers(peers, options.peers)
    if options.list:
        rows = ([case.name, case.title, case.goal.target()] for case in cases)
        print(report.table(["Case", "What", "Target"], rows))
        print(f"\nPeers: {', '.join(dict.fromkeys(peer.name for peer in peers))}")
        return 0

    workspace = Workspace(options.work.resolve(), options.scale)
    schedule = Schedule(
        workspace, peers, peer_names, options.runs, options.keep_inputs, options.let_finish
    )
    outcomes: list[Outcome] = []
    with workspace.claimed():
        examples = sorted({name for case in cases for name in case.task.examples})
        if not options.no_build:
            _build()
            # Apart, so that the examples' dependencies cannot change the programs under test.
            for name in examples:
                _build("--workspace", "--example", name)
        for program in (workspace.dfs, workspace.sortd, *map(workspace.example, examples)):
            if not program.exists():
                raise BenchError(f"{program} does not exist; run without --no-build")
        cluster.clear_leftovers(workspace)
        started = time.monotonic()
        try:
            for outcome in schedule.outcomes(cases):
                outcomes.append(outcome)
        finally:
            # What was measured before an interruption is still worth having.
            outcomes.sort(key=lambda outcome: cases.index(outcome.case))
            _publish(outcomes, options)
    log(f"\nfinished in {time.monotonic() - started:.0f} s")

    failures = {f"{f.name}: {f.error}": None for outcome in outcomes for f in outcome.failures}
    for failure in failures:
        log(f"bench: {failure}")
    return 1 if failures else 0


def _build(*targets: str) -> None:
    if not shutil.which("cargo"):
        raise BenchError("cargo was not found; install Rust from https://rustup.rs")
    command = ["cargo", "build", "--release", "--locked", "--target-dir", str(TARGET), *targets]
    if subprocess.run(command, cwd=CHECKOUT, stdout=sys.stderr).returncode != 0:
        raise BenchError("the build failed")


def _publish(outcomes: Sequence[Outcome], options: argparse.Namespace) -> None:
    if not outcomes:
        return
    print(report.markdown(outcomes, options.scale), flush=True)
    if options.json:
        document = report.as_json(outcomes, options.scale)
        options.json.write_text(json.dumps(document, indent=2) + "\n")
