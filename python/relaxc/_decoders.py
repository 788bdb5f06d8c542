"""Outputs that compiled code gives as numbers, and a session as what the model declares."""

import functools
from collections.abc import Callable
from typing import Any

from . import _core
from ._small_types import element_of, from_codes, is_small

Decoder = Callable[[Any], Any]


def decoders(file: _core.OnnxFile) -> list[Decoder | None]:
    """For each output, what turns its array into its value, or None if the array is its value."""
    return [_decoder(file, output, element_of(kind)) for output, (_, kind, _) in enumerate(file.outputs())]


def _decoder(file: _core.OnnxFile, output: int, element: str) -> Decoder | None:
    if is_small(element):
        return functools.partial(from_codes, element=element)
    if element == "string":
        import numpy

        return functools.partial(_strings, numpy.array(file.strings(), object))
    if keys := file.map_keys(output):
        # ONNX Runtime's maps are in the order of their keys.
        columns = sorted(zip(keys, range(len(keys)), strict=True))
        return functools.partial(_core.zipped, dict(columns))
    return None


def _strings(table: Any, codes: Any) -> Any:
    """An array that does not hold codes, though the model says so, is left as it is."""
    if codes.dtype != "uint32":
        return codes
    return table.take(codes) if codes.ndim else table[codes, ...]
