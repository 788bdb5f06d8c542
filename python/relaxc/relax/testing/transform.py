"""Passes for tests."""

from ...ir.transform import Pass
from ..transform import Normalize


def ApplyEmptyCppMutator() -> Pass:
    """Rebuilds each function as any built-in pass does, and rewrites nothing else. That normalises it."""
    return Normalize()
