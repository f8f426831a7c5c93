"""Where `dfs` is meant to differ from Hadoop's shell. An entry that is unused fails the suite."""

import re
from dataclasses import dataclass

from compatibility.shell.sides import Outcome


@dataclass(frozen=True)
class Difference:
    reason: str
    #: A pattern for the start of the lines of `commands.txt` that it covers.
    commands: str
    #: For each part of the outcome, a pattern of what Hadoop gives and one of what dfs gives.
    parts: dict[str, tuple[str, str]]

    def erase(self, line: str, hadoop: Outcome, ours: Outcome) -> bool:
        """Takes the difference out of both outcomes, if they show all of it."""
        if hadoop == ours or not re.match(self.commands, line):
            return False
        places = [
            (outcome, part, pattern)
            for part, patterns in self.parts.items()
            for outcome, pattern in zip((hadoop, ours), patterns, strict=True)
        ]
        if not all(re.search(pattern, outcome[part]) for outcome, part, pattern in places):
            return False
        for outcome, part, pattern in places:
            outcome[part] = re.sub(pattern, "", outcome[part])
        return True


DIFFERENCES = [
    Difference(
        "Bad usage has the same exit code, and the wording and hints of dfs's own help",
        "",
        {"stderr": (r"(?s)^(-\w+|setQuota): .+", r"(?s)^(error|truncate|setfattr|usage): .+")},
    ),
    Difference(
        "The help is dfs's own",
        "-(help|usage) ls",
        {"stdout": (r"(?s).*-ls \[-C\].+", r"(?s).*dfs ls .*-C.+")},
    ),
    Difference(
        "A path is named once, as it was typed, and not by its URL",
        "-(mkdir|put|get|cp|mv|touch)",
        {
            "stderr": (
                r": `(\$URL|file://)[^']+'(?=\n)|(?<=`)\$URL(?=/\w+': (No such|are identical))",
                "",
            )
        },
    ),
    Difference(
        "Where Hadoop passes on an exception's text, dfs keeps to the usual form of an error",
        "-(mkdir -p|appendToFile|concat)|dfsadmin -setQuota",
        {"stderr": (r"^\w+: [^`\n]+\n", r"^\w+: `.+': [A-Z][a-z ]+\n")},
    ),
    Difference(
        "A file is never copied onto itself",
        "-cp -f",
        {"exit": ("0", "1"), "stderr": ("", ".+: are identical\n")},
    ),
    Difference(
        "put -p keeps no owner or group: the local accounts need not be the cluster's",
        "-put -p",
        {"changes": (r"\S+(?= 6 2001)", "supergroup")},
    ),
    Difference(
        "No .crc file is left beside a local file",
        "-getmerge",
        {"changes": (r".+/\.merged.*\.crc\n", "")},
    ),
    Difference(
        "With no path, count and find take the home directory, as ls and du do",
        "-(count|find)$",
        {"exit": ("255", "0"), "stdout": ("", r"(?s).+"), "stderr": (r"(?s).+", "")},
    ),
    Difference(
        "The move to the trash is said on stderr, where Hadoop has a line in its log",
        "-rm ",
        {"stderr": ("", r"^Moved: '.+' to trash at: /user/.+\n")},
    ),
    Difference(
        "Hadoop lists moveToLocal only to refuse it",
        "-moveToLocal",
        {"exit": ("1", "255"), "stderr": (".+ not implemented yet.\n", r"(?s)^error: .+")},
    ),
]
