"""One Python mapper and reducer give the same parts under sortd and under Hadoop Streaming."""

import random
import shlex
import sys
from collections import Counter

from compatibility.checks import expect, expect_equal
from compatibility.rig import PROGRAMS, Rig
from hadoop import jars

STREAM_JOB = "org.apache.hadoop.streaming.StreamJob"
LIBRARY = "org.apache.hadoop.mapred.lib"
REDUCERS = 3
#: Enough for several blocks, and so several mappers.
VISITS = 150_000
TWO_FIELDS: jars.Settings = {
    "stream.num.map.output.key.fields": 2,
    # Hadoop cuts a combiner's lines as it does a reducer's.
    "stream.num.reduce.output.key.fields": 2,
}
SECONDARY_SORT: jars.Settings = {
    **TWO_FIELDS,
    "mapreduce.partition.keypartitioner.options": "-k1,1",
    "mapreduce.job.output.key.comparator.class": f"{LIBRARY}.KeyFieldBasedComparator",
    "mapreduce.partition.keycomparator.options": "-k1,1 -k2,2nr",
}
JOBS = {
    "plain": jars.defines(TWO_FIELDS),
    "secondary": [
        *jars.defines(SECONDARY_SORT),
        *("-partitioner", f"{LIBRARY}.KeyFieldBasedPartitioner"),
    ],
}


def run(rig: Rig) -> None:
    folder, dice = rig.folder(), random.Random(1)
    users = [f"{stem}{number}" for stem in ("ann", "Bob", "émile") for number in range(20)]
    visits = [(dice.choice(users), dice.randrange(120)) for _ in range(VISITS)]
    (folder / "in").write_text("".join(f"{u} /page {s}\n" for u, s in visits), encoding="utf-8")
    rig.cluster.dfs("mkdir", "/streaming")
    rig.cluster.dfs("put", folder / "in", "/streaming/in")
    counts = sorted(f"{user}\t{seconds}\t{n}" for (user, seconds), n in Counter(visits).items())

    mapper, reducer = (
        shlex.join([sys.executable, "-X", "utf8", str(PROGRAMS / f"visits_{role}.py")])
        for role in ("mapper", "reducer")
    )
    programs = ["-mapper", mapper, "-combiner", reducer, "-reducer", reducer]
    hadoop = ["tool", STREAM_JOB, "-fs", rig.url, *jars.defines(jars.local_runner(folder))]
    for name, options in JOBS.items():
        flags = [*options, *programs, "-numReduceTasks", str(REDUCERS), "-input", "/streaming/in"]
        outputs = [f"/streaming/{name}-{runner}" for runner in ("sortd", "hadoop")]
        rig.cluster.sortd("run", "streaming", *flags, "-output", outputs[0])
        rig.java.do(*hadoop, *flags, "-output", outputs[1])
        ours, theirs = (
            [rig.cluster.dfs("cat", f"{output}/part-{n:05}").stdout for n in range(REDUCERS)]
            for output in outputs
        )
        expect(all(theirs), f"a reducer of the {name} job got nothing")
        expect_equal(f"the {name} job's records", sorted("".join(ours).splitlines()), counts)
        expect_equal(f"the {name} job's parts", ours, theirs)
