"""TVMScript: `from relaxc.script import ir as I, relax as R, tir as T`."""

import re
import sys
from collections.abc import Mapping
from typing import Any

from ..error import _invalid_argument
from . import ir, ir_builder, parser, relax, tir
from ._decorators import parse as _parse
from .ir import ir_module

__all__ = ["from_source", "ir", "ir_builder", "ir_module", "parser", "relax", "tir", "tirx"]

tirx = sys.modules[f"{__name__}.tirx"] = tir


def from_source(
    program: str,
    extra_vars: Mapping[str, Any] | None = None,
    check_well_formed: bool = True,
    *,
    dialect: str = "auto",
) -> Any:
    """Reads TVMScript text, without running any of it. Gives a module, or the function if the text is only one.

    Args:
        program: A module class, or bare functions. Of several modules, the last is returned.
        extra_vars: Python values that the text may use, and call, by name.
        check_well_formed: Whether to run the checker afterwards.
        dialect: `"classic"` (TVM v0.22), `"current"` (v0.26 and later), or `"auto"` to tell from the text.
    """
    if not isinstance(program, str) or not isinstance(extra_vars, Mapping | None):
        raise _invalid_argument("`from_source` takes the program as a string, and `extra_vars` as a dict")
    module = _parse(program, "<string>", extra_vars or {}, dialect, check_well_formed)
    functions = module.functions_items()
    return functions[0][1] if len(functions) == 1 and not re.search(r"(?m)^\s*class\b", program) else module
