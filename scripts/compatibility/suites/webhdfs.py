"""The same WebHDFS requests get the same answers from dfs as from a real HDFS."""

import getpass
import http.client
import json
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from benchmark.workspace import log
from compatibility.checks import expect, seeded_file
from compatibility.rig import BLOCK_BYTES, Rig

REQUESTS = Path(__file__).with_name("webhdfs.txt")
#: Fields whose values belong to one cluster, or that HDFS alone has.
IGNORED = {
    *("accessTime", "modificationTime", "fileId", "childrenNum", "ecPolicy", "javaClassName"),
    *("snapshotDirectoryCount", "snapshotFileCount", "snapshotLength", "snapshotSpaceConsumed"),
    *("hosts", "names", "topologyPaths"),
}


def run(rig: Rig) -> None:
    content = seeded_file(rig.folder() / "content", 5 * BLOCK_BYTES).read_bytes()
    lines = [line for line in REQUESTS.read_text().splitlines() if line and line[0] != "#"]
    differences = []
    for line in lines:
        method, target, *size = line.split()
        target = target.replace("~", "/webhdfs-suite")
        if "user.name=" not in target:
            target += f"&user.name={getpass.getuser()}"
        body = content[: int(size[0])] if size else b""
        ours, theirs = (
            _ask(method, f"{url}/webhdfs/v1{target}", body)
            for url in (rig.http_url, rig.real_hdfs.http_url)
        )
        if ours != theirs:
            differences.append(f"{line}\n    dfs:  {ours!r:.400}\n    HDFS: {theirs!r:.400}")
    expect(not differences, "\n".join(["these answers differ:", *differences]))
    log(f"  {len(lines)} answers are the same")


def _ask(method: str, url: str, body: bytes, *, is_redirected: bool = False) -> tuple[int, object]:
    address = urlsplit(url)
    with closing(http.client.HTTPConnection(address.netloc, timeout=60)) as connection:
        sent = body if is_redirected else b""
        connection.request(method, f"{address.path}?{address.query}", sent)
        response = connection.getresponse()
        answer = response.read()
    if response.status == http.client.TEMPORARY_REDIRECT:
        return _ask(method, response.headers["Location"], body, is_redirected=True)
    if answer and response.headers.get_content_type() == "application/json":
        return response.status, json.loads(answer, object_hook=_comparable)
    return response.status, answer


def _comparable(fields: dict[str, Any]) -> dict[str, Any]:
    """Of messages, only denials are meant to be the same word for word."""
    if "message" in fields:
        first_line = fields.pop("message").partition("\n")[0]
        fields["denial"] = first_line if fields["exception"] == "AccessControlException" else None
    return {name: fields[name] for name in sorted(fields.keys() - IGNORED)}
