"""A Python WebHDFS library as a driver (see driver.py): fsspec|hdfs URL."""

import getpass
import shutil
import sys
from base64 import b64encode
from pathlib import Path
from urllib.parse import urlsplit

import fsspec
import hdfs

LIBRARY, URL = sys.argv[1:]


def with_fsspec(request: str, path: str, local: Path) -> None:
    address, user = urlsplit(URL), getpass.getuser()
    files = fsspec.filesystem("webhdfs", host=address.hostname, port=address.port, user=user)
    if request == "read":
        files.get_file(path, str(local))
    else:
        with files.open(path, "ab" if request == "append" else "wb") as stored:
            # fsspec sets this only for a new file, so its appends fail with any server.
            stored.location = f"{URL}/webhdfs/v1{path}?op=APPEND&user.name={user}"
            stored.write(local.read_bytes())


def with_hdfs(request: str, path: str, local: Path) -> None:
    client = hdfs.InsecureClient(URL)
    if request == "read":
        client.download(path, str(local))
    elif request == "write":
        client.upload(path, str(local))
    else:
        with local.open("rb") as source, client.write(path, append=True) as stored:
            shutil.copyfileobj(source, stored)


copy = {"fsspec": with_fsspec, "hdfs": with_hdfs}[LIBRARY]
for line in sys.stdin:
    request, url, local = line.rstrip("\n").split("\t")
    try:
        copy(request, url.removeprefix(URL), Path(local))
        print("ok ", flush=True)
    except Exception as error:
        print("error", b64encode(repr(error).encode()).decode(), flush=True)
