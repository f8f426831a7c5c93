"""hdfs-native as a driver (see driver.py): URL. It also takes `tour URL`, of a new folder."""

import sys
from base64 import b64encode
from pathlib import Path

from hdfs_native import Client

URL = sys.argv[1]
client = Client(URL)


def write(path: str, local: str) -> None:
    with client.create(path) as stored:
        stored.write(Path(local).read_bytes())


def append(path: str, local: str) -> None:
    with client.append(path) as stored:
        stored.write(Path(local).read_bytes())


def read(path: str, local: str) -> None:
    with client.read(path) as stored:
        Path(local).write_bytes(stored.read())


def tour(folder: str) -> str:
    """Makes the calls on names, and tells what it then sees."""
    client.mkdirs(f"{folder}/sub", 0o750, True)
    for name, content in (("a", b"12345"), ("b", b"1"), ("c", b"")):
        with client.create(f"{folder}/{name}") as stored:
            stored.write(content)
    client.rename(f"{folder}/a", f"{folder}/b", True)
    client.delete(f"{folder}/c", False)
    client.set_permission(f"{folder}/b", 0o600)
    client.set_owner(f"{folder}/b", "ann", "staff")
    client.set_times(f"{folder}/b", 7000, 8000)
    client.set_replication(f"{folder}/b", 2)
    names = [Path(entry.path).name for entry in client.list_status(folder, False)]
    file, totals = client.get_file_info(f"{folder}/b"), client.get_content_summary(folder)
    seen = [*names, f"{file.permission:o}", file.owner, file.group, file.modification_time]
    return " ".join(map(str, [*seen, file.length, totals.file_count, totals.directory_count]))


for line in sys.stdin:
    request, url, *rest = line.rstrip("\n").split("\t")
    try:
        verdict, text = "ok", globals()[request](url.removeprefix(URL), *rest) or ""
    except Exception as error:
        verdict, text = "error", repr(error)
    print(verdict, b64encode(text.encode()).decode(), flush=True)
