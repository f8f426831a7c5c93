"""colinmarc/hdfs, the Go client."""

from benchmark import process
from compatibility.driver import Driver
from compatibility.rig import PROGRAMS, Rig


def connect(rig: Rig, url: str | None = None) -> Driver:
    url, program = url or rig.url, rig.folder() / "go-driver"
    process.run(["go", "build", "-C", PROGRAMS / "go", "-buildvcs=false", "-o", program])
    return rig.driver("the Go client", [program, url], url)
