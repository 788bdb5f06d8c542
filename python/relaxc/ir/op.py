"""`Op`, where TVM has it."""

from .expr import Op

__all__ = ["Op"]
