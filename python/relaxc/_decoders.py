"""Outputs that compiled code gives as numbers, and a session as what the model declares."""

import functools
from collections.abc import Callable
from typing import Any

from . import _core
from ._small_types import element_of, from_codes, is_small

Decoder = Callable[[Any], Any]


def decoders(file: _core.OnnxFile) -> list[Decoder | None]:
    """For each output, what turns its array into its value, or None if the array is its value."""
    elements = [element_of(kind) for _, kind, _ in file.outputs()]
    return [functools.partial(from_codes, element=each) if is_small(each) else None for each in elements]
