"""Hadoop's WebHdfsFileSystem."""

from dataclasses import replace

from compatibility.driver import Driver
from compatibility.rig import Rig


def connect(rig: Rig) -> Driver:
    return replace(rig.java, url=rig.http_url.replace("http", "webhdfs", 1))
