"""Every client reads what every client wrote and appended, at the sizes where faults hide."""

from pathlib import Path

from benchmark.workspace import log
from compatibility import clients, discovery
from compatibility.checks import expect, seeded_file
from compatibility.client import Client
from compatibility.rig import BLOCK_BYTES, Rig

SIZES = (0, 1, 511, 512, 513, BLOCK_BYTES, BLOCK_BYTES + 1)
#: Bytes before and bytes added: within a chunk, across chunks, and across the end of a block.
APPENDS = ((0, 7), (100, 50), (700, 1500), (BLOCK_BYTES - 100, 70_000), (BLOCK_BYTES, 1))


def run(rig: Rig) -> None:
    everyone: dict[str, Client] = {
        name: module.connect(rig) for name, module in discovery.modules(clients).items()
    }
    folder = rig.folder()
    rig.cluster.dfs("mkdir", "/matrix")
    wanted: dict[str, bytes] = {}

    def sources(sizes: dict[str, int], kind: str) -> dict[str, Path]:
        files = {
            f"/matrix/{name}": seeded_file(folder / f"{kind}-{name}", size)
            for name, size in sizes.items()
        }
        for path, local in files.items():
            wanted[path] = wanted.get(path, b"") + local.read_bytes()
        return files

    pairs = [(writer, appender) for writer in everyone for appender in everyone]
    for name, client in everyone.items():
        sizes = {f"{name}-{size}": size for size in SIZES}
        sizes |= {f"{w}-{a}-{old}": old for w, a in pairs if w == name for old, _ in APPENDS}
        client.write(sources(sizes, "written"))
    for name, client in everyone.items():
        sizes = {f"{w}-{a}-{old}": new for w, a in pairs if a == name for old, new in APPENDS}
        client.append(sources(sizes, "appended"))
    for name, client in everyone.items():
        copies = {path: folder / f"read-{index}" for index, path in enumerate(wanted)}
        client.read(copies)
        for path, copy in copies.items():
            expect(copy.read_bytes() == wanted[path], f"{name} read other bytes from {path}")
            copy.unlink()
    log(f"  {', '.join(everyone)} each read {len(wanted)} files")
