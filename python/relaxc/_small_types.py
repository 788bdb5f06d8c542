"""ONNX's small types. A compiled model has their codes, one to a byte, and NumPy has them from `ml_dtypes`."""

from typing import Any

_INTEGERS = {"int4": "int8", "int2": "int8", "uint4": "uint8", "uint2": "uint8"}
_FLOATS = {
    "float8e4m3fn": "float8_e4m3fn",
    "float8e4m3fnuz": "float8_e4m3fnuz",
    "float8e5m2": "float8_e5m2",
    "float8e5m2fnuz": "float8_e5m2fnuz",
    "float8e8m0": "float8_e8m0fnu",
    "float4e2m1": "float4_e2m1fn",
}


def is_small(element: str) -> bool:
    return element in _INTEGERS or element in _FLOATS


def _dtype(element: str) -> Any:
    import ml_dtypes

    return getattr(ml_dtypes, _FLOATS.get(element, element))


def to_codes(value: Any, element: str) -> Any:
    """Converts Python's numbers and arrays of that type. Anything else is taken to hold codes already."""
    import numpy

    if isinstance(value, list | tuple | int | float):
        value = numpy.asarray(value).astype(_dtype(element))
    if not isinstance(value, numpy.ndarray | numpy.generic) or value.dtype.name != _FLOATS.get(element, element):
        return value
    array = numpy.asarray(value)
    return array.astype(_INTEGERS[element]) if element in _INTEGERS else array.view("uint8")


def from_codes(codes: Any, element: str) -> Any:
    """An array that does not hold codes of that type, though the model says so, is left as it is."""
    if codes.dtype != _INTEGERS.get(element, "uint8"):
        return codes
    return codes.astype(_dtype(element)) if element in _INTEGERS else codes.view(_dtype(element))


def element_of(kind: str) -> str:
    return kind.removeprefix("tensor(").removesuffix(")")
