"""`hadoop fs -checksum` gives what a real HDFS gives for the same bytes, in both of its modes."""

from compatibility.checks import expect_equal, seeded_file
from compatibility.rig import BLOCK_BYTES, Rig
from hadoop.jars import SHELL

SIZES = (0, 1, 512, 513, BLOCK_BYTES, BLOCK_BYTES + 1, 3 * BLOCK_BYTES + 777)


def run(rig: Rig) -> None:
    folder, urls = rig.folder(), (rig.url, rig.real_hdfs.url)
    for size in SIZES:
        local = seeded_file(folder / str(size), size)
        for url in urls:
            rig.java.do("write", f"{url}/checksum/{size}", local)
    for url in urls:
        appended = f"{url}/checksum/appended"
        rig.java.do("write", appended, folder / "513")
        # A real HDFS takes no append to a file that wants more replicas than there are datanodes.
        rig.java.do("tool", SHELL, "-setrep", "1", appended)
        rig.java.do("append", appended, folder / "513")
    for mode in ("MD5MD5CRC", "COMPOSITE_CRC"):
        flags = (f"-Ddfs.checksum.combine.mode={mode}", "-checksum", "/checksum/*")
        ours, real = (rig.java.do("tool", SHELL, "-fs", url, *flags).splitlines() for url in urls)
        expect_equal("files with a checksum", len(real), len(SIZES) + 1)
        expect_equal(f"{mode} checksums", ours, real)
