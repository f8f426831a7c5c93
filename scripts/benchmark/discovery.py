"""Finds the cases and peers in their folders, and picks those that were asked for."""

import importlib
import pkgutil
from collections.abc import Sequence
from fnmatch import fnmatchcase
from types import ModuleType
from typing import Any

import benchmark.cases
import benchmark.peers
from benchmark.model import Case, Peer
from benchmark.process import BenchError


def _collect(package: ModuleType, list_name: str) -> list[Any]:
    modules = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    return [
        item
        for name in sorted(module.name for module in modules)
        for item in getattr(importlib.import_module(name), list_name)
    ]


def all_cases() -> list[Case[Any]]:
    cases: list[Case[Any]] = _collect(benchmark.cases, "CASES")
    names = [case.name for case in cases]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise BenchError(f"more than one case is named {', '.join(sorted(repeated))}")
    return cases


def all_peers() -> list[Peer[Any]]:
    return sorted(_collect(benchmark.peers, "PEERS"), key=lambda peer: peer.order)


def select_cases(cases: Sequence[Case[Any]], globs: Sequence[str]) -> list[Case[Any]]:
    for glob in globs:
        if not any(fnmatchcase(case.name, glob) for case in cases):
            raise BenchError(f"no case matches '{glob}'; --list shows them")
    return [case for case in cases if any(fnmatchcase(case.name, glob) for glob in globs or "*")]


def select_peers(peers: Sequence[Peer[Any]], option: str | None) -> set[str] | None:
    """The names that --peers asks for; None leaves the choice to each case."""
    known = {peer.name for peer in peers}
    if option is None:
        return None
    names = {"all": known, "none": set()}.get(option, set(option.split(",")))
    if unknown := names - known:
        raise BenchError(
            f"no peer is named '{min(unknown)}'; use all, none, or any of {','.join(sorted(known))}"
        )
    return names
