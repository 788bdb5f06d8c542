"""`TVMError`, where TVM has it."""

from .error import TVMError

__all__ = ["TVMError"]
