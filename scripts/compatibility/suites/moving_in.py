"""The recipe in docs/moving-in.md copies a tree from a real HDFS, and catches a damaged copy."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from benchmark.workspace import CHECKOUT
from compatibility.checks import expect, expect_equal, seeded_file
from compatibility.rig import BLOCK_BYTES, QUICK_JVM, Rig
from hadoop import jars

TREE = "/moving-in"
SIZES = {
    "empty": 0,
    "large": 3 * BLOCK_BYTES + 777,
    "logs/day=1/part 0": BLOCK_BYTES,
    "logs/[odd] {name}*": 513,
}
TOOLS = {"fs": jars.SHELL, "distcp": "org.apache.hadoop.tools.DistCp"}
VERDICT = "The copy is exact."
STEP_SECONDS = 300


def run(rig: Rig) -> None:
    page = (CHECKOUT / "docs/moving-in.md").read_text()
    copy, verify = re.findall(r"```bash\n(.*?)```", page, re.DOTALL)
    folder, dfs = rig.folder(), rig.cluster.dfs
    _install_hadoop_command(rig, folder)
    _fill_old_tree(rig, folder / "tree")
    variables = {"OLD": rig.real_hdfs.url, "NEW": rig.url, "TREE": TREE}
    env = {**os.environ, **variables, "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}

    def step(script: str, should_pass: bool = True) -> str:
        command = ["bash", "-c", f"exec 2>&1\n{script}"]
        ended = subprocess.run(
            command, cwd=folder, env=env, capture_output=True, text=True, timeout=STEP_SECONDS
        )
        outcome = f"exited with {ended.returncode}: {ended.stdout[-2000:]}"
        expect((ended.returncode == 0) == should_pass, f"`{script.split()[0]} …` {outcome}")
        return ended.stdout

    def expect_same_content(copies: Path) -> None:
        dfs("get", TREE, copies)
        for name in SIZES:
            same = (copies / name).read_bytes() == (folder / "tree" / name).read_bytes()
            expect(same, f"the copy of {name} has other bytes")

    step(copy)
    expect_equal("the check", step(verify).strip(), VERDICT)
    expect_equal("files checked", len((folder / "new.sums").read_text().splitlines()), len(SIZES))
    expect_same_content(folder / "copied")
    large = f"{TREE}/large"
    kept = dfs("stat", "%u %g %a %o %y", large).stdout
    expect(kept.startswith(f"ana staff 640 {128 * 2**20} 2001-02-0"), f"the status is {kept}")
    expect('"old"' in dfs("getfattr", "-d", large).stdout, "the extended attribute is lost")

    # One bit differs, and nothing that a listing shows.
    content = bytearray((folder / "tree/large").read_bytes())
    content[2 * BLOCK_BYTES] ^= 1
    (folder / "damaged").write_bytes(content)
    dfs("put", "-f", folder / "damaged", large)
    dfs("chown", "ana:staff", large)
    dfs("chmod", "640", large)
    complaint = step(verify, should_pass=False)
    named = re.findall(r"^[<>] (.+?)\tCOMPOSITE", complaint, re.MULTILINE)
    expect_equal(f"the files named in {complaint!r}", named, [large, large])

    step(copy)
    expect_same_content(folder / "repaired")


def _install_hadoop_command(rig: Rig, folder: Path) -> None:
    """The jars come without Hadoop's launcher, so this stands in for it."""
    scratch = jars.defines(jars.local_runner(folder / "scratch"))
    cases = "".join(
        f'{tool}) shift; exec {shlex.join(rig.hadoop.java(main, *scratch, jvm=QUICK_JVM))} "$@";;\n'
        for tool, main in TOOLS.items()
    )
    (folder / "hadoop").write_text(f'#!/bin/sh\ncase "$1" in\n{cases}esac\nexit 127\n')
    (folder / "hadoop").chmod(0o755)


def _fill_old_tree(rig: Rig, local: Path) -> None:
    url = rig.real_hdfs.url
    for name, size in SIZES.items():
        (local / name).parent.mkdir(parents=True, exist_ok=True)
        rig.java.do("write", f"{url}{TREE}/{name}", seeded_file(local / name, size))
    for *command, path in (
        ("-mkdir", "vacant"),
        ("-chown", "ana:staff", "large"),
        ("-chmod", "640", "large"),
        ("-setfattr", "-n", "user.origin", "-v", "old", "large"),
        ("-touch", "-t", "20010203:040506", "large"),
    ):
        rig.java.do("tool", jars.SHELL, "-fs", url, *command, f"{TREE}/{path}")
