"""Finds the suites and the clients in their folders."""

import importlib
import pkgutil
from types import ModuleType


def modules(package: ModuleType) -> dict[str, ModuleType]:
    """The modules of a package, by name, with hyphens for underscores."""
    return {
        name.replace("_", "-"): importlib.import_module(f"{package.__name__}.{name}")
        for name in sorted(module.name for module in pkgutil.iter_modules(package.__path__))
    }
