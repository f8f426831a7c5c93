"""The command line of `scripts/interop`."""

import argparse
import signal
import subprocess
import time
from contextlib import ExitStack
from types import ModuleType

from benchmark.process import STOP_SIGNALS, BenchError
from benchmark.workspace import CHECKOUT, TARGET, Workspace, log
from compatibility import discovery, suites
from compatibility.rig import Rig

INTERRUPTED = 130


def main() -> int:
    known = discovery.modules(suites)
    options = _parse_options(known)
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    programs = TARGET / ("release" if options.release else "debug")
    workspace = Workspace(TARGET / "interop", 1, programs / "dfs", programs / "sortd")
    try:
        if not options.no_build:
            build = ["cargo", "build", "--locked", *(["--release"] if options.release else [])]
            subprocess.run(build, cwd=CHECKOUT, check=True)
        workspace.scratch_root.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            rig = Rig(workspace, stack)
            names = options.suites or known
            failed = [name for name in names if not _passes(name, known[name], rig)]
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        log(f"interop: {error}")
        return 1
    except KeyboardInterrupt:
        log("interop: interrupted")
        return INTERRUPTED
    print(f"failed: {' '.join(failed)}" if failed else f"passed: {' '.join(names)}")
    return 1 if failed else 0


def _parse_options(known: dict[str, ModuleType]) -> argparse.Namespace:
    summaries = {name: (suite.__doc__ or "").partition("\n")[0] for name, suite in known.items()}
    parser = argparse.ArgumentParser(
        prog="scripts/interop",
        description="Installs HDFS's own clients, starts a cluster, and runs them against it.",
        epilog="suites:\n" + "\n".join(f"  {name:<14}{text}" for name, text in summaries.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="the suites to run (default: all)")
    add("--release", action="store_true", help="use the release programs, not the debug ones")
    add("--no-build", action="store_true", help="use the programs as they are")
    options = parser.parse_intermixed_args()
    if unknown := set(options.suites) - set(known):
        parser.error(f"no suite is named '{min(unknown)}'; there are {', '.join(known)}")
    return options


def _passes(name: str, suite: ModuleType, rig: Rig) -> bool:
    log(f"{name} ...")
    started = time.monotonic()
    try:
        suite.run(rig)
    except BenchError as error:
        log(f"{name} FAILED: {error}")
        return False
    log(f"{name} passed in {time.monotonic() - started:.0f} s")
    return True
