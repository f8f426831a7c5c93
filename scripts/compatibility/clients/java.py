"""Hadoop's own client."""

from compatibility.driver import Driver
from compatibility.rig import Rig


def connect(rig: Rig) -> Driver:
    return rig.java
