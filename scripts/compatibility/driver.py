"""A client that runs in another process, and stays running, since starting one is costly.

A request is a line of words with tabs between. Every driver takes `write`, `append` and `read`,
each with a URL and a local file. The answer is `ok` or `error`, a space, and a text in base64.
"""

from base64 import b64decode
from dataclasses import dataclass
from pathlib import Path

from benchmark.process import BenchError
from benchmark.session import Session
from compatibility.checks import expect
from compatibility.client import Files

REQUEST_SECONDS = 180.0


@dataclass(frozen=True)
class Driver:
    session: Session
    #: Of the cluster that `write`, `append` and `read` use.
    url: str

    def do(self, *words: str | Path) -> str:
        """The text of a request that must succeed."""
        succeeded, text = self._ask(words)
        if not succeeded:
            raise BenchError(f"{self.session.name}: `{' '.join(map(str, words))}`: {text}")
        return text

    def refuses(self, complaint: str, *words: str | Path) -> None:
        """Makes a request that must fail with this in its error."""
        succeeded, text = self._ask(words)
        request = f"{self.session.name}: `{' '.join(map(str, words))}`"
        expect(not succeeded and complaint in text, f"{request} lacks '{complaint}': {text}")

    def _ask(self, words: tuple[str | Path, ...]) -> tuple[bool, str]:
        verdict, _, text = self.session.ask(*words, limit_seconds=REQUEST_SECONDS).partition(" ")
        return verdict == "ok", b64decode(text).decode()

    def write(self, files: Files) -> None:
        self._each("write", files)

    def append(self, files: Files) -> None:
        self._each("append", files)

    def read(self, files: Files) -> None:
        self._each("read", files)

    def _each(self, request: str, files: Files) -> None:
        for path, local in files.items():
            self.do(request, self.url + path, local)
