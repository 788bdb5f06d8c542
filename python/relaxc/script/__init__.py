"""Reading TVMScript."""

from .._core import IRModule
from .._core import parse as _parse
from ..error import _invalid_argument

__all__ = ["from_source"]


def from_source(program: str, *, dialect: str = "auto", check_well_formed: bool = True) -> IRModule:
    """Reads TVMScript text, without running any of it.

    Args:
        program: A module class, or bare functions.
        dialect: `"classic"` (TVM v0.22), `"current"` (v0.26 and later), or `"auto"` to tell from the text.
        check_well_formed: Whether to run the checker afterwards.
    """
    if not isinstance(program, str) or not isinstance(dialect, str):
        raise _invalid_argument("`from_source` takes the program and the dialect as strings")
    return _parse(program, dialect, bool(check_well_formed))
