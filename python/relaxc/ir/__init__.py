"""Modules, and comparing them."""

from .._core import IRModule
from .._core import structural_equal as _structural_equal
from ..error import _invalid_argument

__all__ = ["IRModule", "structural_equal"]


def structural_equal(lhs: IRModule, rhs: IRModule) -> bool:
    """Whether two modules are the same but for source positions and the names of local variables and blocks."""
    if not isinstance(lhs, IRModule) or not isinstance(rhs, IRModule):
        raise _invalid_argument("`structural_equal` compares two IRModules")
    return _structural_equal(lhs, rhs)
