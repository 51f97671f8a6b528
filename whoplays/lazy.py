"""A package's public names, imported on first use so that `whoplays --help` need not load numpy."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any


def on_first_use(modules: Mapping[str, str]) -> Callable[[str], Any]:
    """A module's `__getattr__`, given the module that defines each name."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(name)
        return getattr(importlib.import_module(modules[name]), name)

    return find
