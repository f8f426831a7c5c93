"""A running hdfs-native client: URL. It takes the `put` and `get` requests of HdfsLoad.java."""

import shutil
import sys
import time
from pathlib import Path

from hdfs_native import Client

BUFFER_BYTES = 2**20

client = Client(sys.argv[1])


def put(source: str, target: str) -> None:
    with Path(source).open("rb", buffering=0) as local, client.create(target) as stored:
        shutil.copyfileobj(local, stored, BUFFER_BYTES)


def get(source: str, target: str) -> None:
    with client.read(source) as stored, Path(target).open("wb") as local:
        local.writelines(stored)


for request in sys.stdin:
    operation, *paths = request.rstrip("\n").split("\t")
    started = time.perf_counter()
    {"put": put, "get": get}[operation](*paths)
    print(time.perf_counter() - started, flush=True)
