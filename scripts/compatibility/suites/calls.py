"""Calls on names and attributes from Java, Rust and Go, and the refusal of each."""

import shlex
from dataclasses import dataclass

from compatibility.checks import expect, expect_equal, seeded_file
from compatibility.clients import go, hdfs_native
from compatibility.driver import Driver
from compatibility.rig import Rig
from hadoop.jars import SHELL

ADMIN = "org.apache.hadoop.hdfs.tools.DFSAdmin"
#: The names, then the file's mode, owner, group, time and length, then files and directories.
AFTER_TOUR = "b sub 600 ann staff 7000 5 1 2"


@dataclass(frozen=True)
class Tool:
    """`hadoop fs` or `hdfs dfsadmin`."""

    java: Driver
    request: tuple[str, ...]

    def do(self, line: str) -> str:
        return self.java.do(*self.request, *shlex.split(line))

    def refuses(self, line: str, complaint: str) -> None:
        self.java.refuses(complaint, *self.request, *shlex.split(line))


def run(rig: Rig) -> None:
    rig.cluster.dfs("mkdir", "/calls")
    for name, client in (("go", go.connect(rig)), ("native", hdfs_native.connect(rig))):
        expect_equal(f"{name}'s tour", client.do("tour", f"{rig.url}/calls/{name}"), AFTER_TOUR)
    shell, admin = (Tool(rig.java, ("tool", tool, "-fs", rig.url)) for tool in (SHELL, ADMIN))
    shell.do(f"-put {seeded_file(rig.folder() / 'file', 3000)} /calls/file")
    _attributes(shell)
    _permissions(shell, Tool(rig.java, ("as", "bob", *shell.request)))
    _quotas(shell, admin)
    _refusals(rig, shell, admin)
    _shut_cluster(rig)


def _attributes(shell: Tool) -> None:
    shell.do("-truncate -w 1000 /calls/file")
    shell.do("-setrep 2 /calls/file")
    expect_equal("length and replicas", shell.do("-stat '%b %r' /calls/file"), "1000 2\n")
    shell.do("-setfattr -n user.color -v red /calls/file")
    expect('user.color="red"' in shell.do("-getfattr -d /calls/file"), "the attribute is lost")
    shell.do("-setfattr -x user.color /calls/file")
    shell.refuses("-getfattr -n user.color /calls/file", "not found")
    expect("group::r--" in shell.do("-getfacl /calls/file"), "-getfacl does not show the mode")
    capacity = shell.do("-df /").splitlines()[1].split()[1]
    expect(int(capacity) > 0, "-df shows no capacity")


def _permissions(shell: Tool, bob: Tool) -> None:
    bob.do("-test -r /calls/file")
    bob.refuses("-mkdir /calls/bob", "Permission denied: user=bob, access=WRITE")
    shell.do("-chmod 600 /calls/file")
    bob.refuses("-cat /calls/file", "Permission denied: user=bob, access=READ")
    bob.refuses("-test -r /calls/file", "")


def _quotas(shell: Tool, admin: Tool) -> None:
    shell.do("-mkdir /calls/small")
    admin.do("-setQuota 2 /calls/small")
    admin.do("-setSpaceQuota 1k /calls/small")
    expect_equal("-count -q", shell.do("-count -q /calls/small").split()[:3], ["2", "1", "1024"])
    shell.refuses("-cp /calls/file /calls/small", "The DiskSpace quota of /calls/small")
    admin.do("-clrSpaceQuota /calls/small")
    shell.refuses("-mkdir -p /calls/small/a/b", "The NameSpace quota")


def _refusals(rig: Rig, shell: Tool, admin: Tool) -> None:
    shell.refuses("-createSnapshot /calls", "does not support the call createSnapshot")
    shell.refuses("-setfacl -m user:bob:rw- /calls/file", "does not support")
    admin.refuses("-safemode enter", "by itself")
    rig.cluster.sortd("run", "teragen", "1", "/calls/job")
    rig.cluster.dfs("test", "-d", "/.sortd")
    expect(".sortd" not in shell.do("-ls /"), "job state is listed")
    for line in ("-ls /.sortd", "-rm -r -skipTrash /.sortd", "-mv /calls/file /.sortd/file"):
        shell.refuses(line, "Permission denied")


def _shut_cluster(rig: Rig) -> None:
    with rig.new_cluster("--datanodes", "1") as shut:
        expect_equal("hdfs_url", shut.status("hdfs_url"), None)
        url = f"hdfs://{shut.status('nodes')[0]['address']}"
        request = ("read", f"{url}/file", rig.folder() / "copy")
        rig.java.refuses("--hdfs-allow", *request)
        hdfs_native.connect(rig, url).refuses("--hdfs-allow", *request)
        # This client drops the server's words.
        go.connect(rig, url).refuses("permission denied", *request)
