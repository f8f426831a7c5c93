"""`teragen`, `terasort` and `teravalidate` agree with Hadoop's, which runs on our cluster."""

from compatibility.checks import expect, expect_equal
from compatibility.rig import Rig
from hadoop import jars

PACKAGE = "org.apache.hadoop.examples.terasort"
#: Several blocks, which do not end where rows do.
ROWS = "50001"


def run(rig: Rig) -> None:
    options = ["-fs", rig.url, *jars.defines(jars.local_runner(rig.folder()))]
    cluster = rig.cluster

    def hadoop(tool: str, *arguments: str) -> None:
        rig.java.do("tool", f"{PACKAGE}.{tool}", *options, *arguments)

    def report(folder: str) -> str:
        return cluster.dfs("cat", f"/terasort/{folder}/part-*").stdout

    cluster.sortd("run", "teragen", ROWS, "/terasort/rows", "--parts", "3")
    hadoop("TeraGen", ROWS, "/terasort/their-rows")
    ours, theirs = (cluster.digest(f"/terasort/{name}/part-*") for name in ("rows", "their-rows"))
    expect_equal("the digest of the rows", ours, theirs)

    cluster.sortd("run", "terasort", "/terasort/rows", "/terasort/sorted", "--parts", "3")
    cluster.sortd("run", "teravalidate", "/terasort/sorted", "/terasort/report")
    hadoop("TeraValidate", "/terasort/sorted", "/terasort/their-report")
    expect_equal("the report", report("report"), report("their-report"))

    # The unsorted rows show that TeraValidate can object, and that sorting lost none.
    hadoop("TeraValidate", "/terasort/their-rows", "/terasort/unsorted-report")
    checksum, *errors = report("unsorted-report").splitlines()
    expect(bool(errors), "TeraValidate accepts unsorted rows")
    expect_equal("the report on the sorted rows", report("their-report"), f"{checksum}\n")
