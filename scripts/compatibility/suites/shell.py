"""`dfs` prints, changes and exits as Hadoop's shell does, command by command."""

import difflib
from pathlib import Path

from benchmark.workspace import log
from compatibility import shell
from compatibility.checks import expect
from compatibility.rig import Rig
from compatibility.shell.differences import DIFFERENCES
from compatibility.shell.sides import HadoopSide, Outcome, Side

SHOWN_LINES = 12


def run(rig: Rig) -> None:
    text = Path(shell.__file__).with_name("commands.txt").read_text()
    lines = [line for line in text.splitlines() if line and not line.startswith("#")]
    hadoop, ours = HadoopSide(rig), Side(rig)
    unused, identical, unexplained = list(DIFFERENCES), 0, 0
    for line in lines:
        wanted, found = hadoop.run(line), ours.run(line)
        identical += wanted == found
        for difference in DIFFERENCES:
            if difference.erase(line, wanted, found) and difference in unused:
                unused.remove(difference)
        if wanted != found:
            unexplained += 1
            _show(line, wanted, found)
    log(f"  {identical} of {len(lines)} commands are identical")
    expect(not unexplained, f"{unexplained} commands differ in a way that is not in differences.py")
    expect(not unused, f"no command differs so any more: {[it.reason for it in unused]}")


def _show(line: str, wanted: Outcome, found: Outcome) -> None:
    log(f"  {line}")
    for part in wanted:
        hadoops, ours = (outcome[part].split("\n") for outcome in (wanted, found))
        changed = [it for it in difflib.ndiff(hadoops, ours) if it[0] in "-+"]
        for text in changed[:SHOWN_LINES]:
            log(f"    {part} of {'Hadoop' if text[0] == '-' else 'dfs'}: {text[2:200]!r}")
