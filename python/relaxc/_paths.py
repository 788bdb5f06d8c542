"""Further import paths, for names that TVM spreads over more modules than relaxc does."""

import sys
from types import ModuleType
from typing import Any


def add_path(parent: str, name: str, target: Any = None, /, **members: Any) -> None:
    """Makes `parent.name` importable: as `target`, or else as a module of `members`."""
    module = ModuleType(f"{parent}.{name}") if target is None else target
    vars(module).update(members)
    sys.modules[f"{parent}.{name}"] = module
    setattr(sys.modules[parent], name, module)
