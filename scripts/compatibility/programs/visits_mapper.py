"""From `USER PAGE SECONDS` lines, prints `USER TAB SECONDS TAB 1`."""

import sys

for line in sys.stdin:
    user, _, seconds = line.split()
    print(user, seconds, 1, sep="\t")
