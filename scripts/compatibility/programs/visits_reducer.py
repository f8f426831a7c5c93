"""Adds up the last field of neighbouring lines that agree on the rest. It can be a combiner too."""

import sys
from itertools import groupby

records = (line.rstrip("\n").rpartition("\t") for line in sys.stdin)
for key, group in groupby(records, lambda record: record[0]):
    print(key, sum(int(count) for _, _, count in group), sep="\t")
