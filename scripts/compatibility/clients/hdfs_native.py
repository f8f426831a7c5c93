"""hdfs-native, the Rust client, through its Python package."""

from benchmark.workspace import requirements
from compatibility.driver import Driver
from compatibility.rig import Rig


def connect(rig: Rig, url: str | None = None) -> Driver:
    url = url or rig.url
    command = rig.python("native_driver.py", requirements("hdfs-native"))
    return rig.driver("hdfs-native", [*command, url], url)
