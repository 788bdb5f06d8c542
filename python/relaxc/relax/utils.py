"""Copying functions."""

from .. import _parts
from .expr import Function


def copy_with_new_vars(func: Function) -> Function:
    """A copy that shares no variable or symbol with `func`, so that both can be in one module."""
    return _parts.with_fresh_definitions(func)
