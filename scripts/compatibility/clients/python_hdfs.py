"""The Python package `hdfs`, over WebHDFS."""

from benchmark.workspace import requirements
from compatibility.driver import Driver
from compatibility.rig import Rig


def connect(rig: Rig) -> Driver:
    command = rig.python("webhdfs_driver.py", requirements("webhdfs"))
    return rig.driver("hdfs", [*command, "hdfs", rig.http_url], rig.http_url)
