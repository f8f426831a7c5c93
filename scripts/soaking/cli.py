"""The command line, and the soak itself."""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from soaking.cluster import Cluster, NoClusterError, SoakError, running
from soaking.delays import Delays
from soaking.faults import DATANODES, Vandal
from soaking.users import FileUser, SortUser

ROOT = Path(__file__).resolve().parents[2]

Actor = FileUser | SortUser | Vandal


def soak(cluster: Cluster, minutes: float, seed: int) -> None:
    is_over, sorter = threading.Event(), SortUser(cluster, seed)
    actors: list[Actor] = [Vandal(cluster, seed, sorter.has_begun, is_over), sorter]
    actors += [FileUser(cluster, f"/files-{number}", seed) for number in range(3)]

    def act(actor: Actor) -> None:
        try:
            while not is_over.is_set():
                try:
                    actor.step()
                except NoClusterError:
                    actor.done["refused while a server was down"] += 1
                    is_over.wait(1)
        finally:
            is_over.set()

    nodes = cluster.pids().keys()
    with ThreadPoolExecutor(len(actors)) as pool:
        acts = pool.map(act, actors)
        try:
            is_over.wait(minutes * 60)
        finally:
            is_over.set()
        list(acts)
    if stopped := nodes - cluster.pids().keys():
        raise SoakError(f"{sorted(stopped)} stopped by themselves")
    for actor in actors:
        actor.check()
    for log in cluster.home.glob("logs/*"):
        if "panicked" in log.read_text():
            raise SoakError(f"{log} has a panic")
    done: Counter[str] = sum((actor.done for actor in actors), Counter())
    print("passed:", ", ".join(f"{kind} {count}" for kind, count in done.items()))


def copy_programs(source: Path | None, folder: Path) -> None:
    """Nodes are restarted all the time, and a build meanwhile must not change them."""
    if source is None:
        subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
        source = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"
    for program in ("dfs", "sortd"):
        shutil.copy(source / program, folder)


def main() -> int:
    parser = argparse.ArgumentParser(description="Works a real cluster while its nodes fail.")
    add = parser.add_argument
    add("--minutes", type=float, default=10, help="how long it runs [default: 10]")
    add("--seed", type=int, default=random.randrange(1 << 32), help="chooses the work and faults")
    add("--delays", action="store_true", help="instead, measure what each kind of fault costs")
    add("--tcp", action="store_true", help="clients reach datanodes as if from another host")
    add("--programs", type=Path, help="the folder of dfs and sortd [default: a release build]")
    options = parser.parse_args()

    folder = Path(tempfile.mkdtemp(prefix="dfs-soak-"))
    flags = "" if options.delays else f"--datanodes {DATANODES} --block-size 1M --memory 20M"
    print(f"seed {options.seed}, in {folder}", flush=True)
    try:
        copy_programs(options.programs, folder)
        with running(folder, folder / "home", flags, options.tcp) as cluster:
            if options.delays:
                Delays(cluster, options.seed).measure()
            else:
                soak(cluster, options.minutes, options.seed)
    except (SoakError, OSError, subprocess.SubprocessError, KeyboardInterrupt) as error:
        print(
            f"soak: {str(error) or 'interrupted'}\nThe cluster is kept in {folder}", file=sys.stderr
        )
        return 1
    shutil.rmtree(folder)
    return 0
