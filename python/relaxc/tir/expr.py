"""Scalar expressions and buffers."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._node import Node, native, predefined
from ..ir import PrimExpr, Span, structural_equal

__all__ = [
    "EQ",
    "GE",
    "GT",
    "LE",
    "LT",
    "NE",
    "Add",
    "And",
    "Broadcast",
    "Buffer",
    "BufferLoad",
    "Call",
    "Cast",
    "Div",
    "FloatImm",
    "FloorDiv",
    "FloorMod",
    "IndexMap",
    "IntImm",
    "Let",
    "Max",
    "Min",
    "Mod",
    "Mul",
    "Not",
    "Or",
    "Ramp",
    "Select",
    "SizeVar",
    "StringImm",
    "Sub",
    "Var",
    "all",
    "any",
    "const",
    "decl_buffer",
]

_T = predefined.T
Operand = PrimExpr | int | float


class Var(PrimExpr):
    """A symbolic variable. Two are different even if their names are the same."""

    name: str

    def __init__(self, name: str, dtype: Any, span: Span | None = None) -> None:
        super().__init__(native.PrimVar(name, getattr(dtype, "dtype", dtype), span))

    @property
    def name_hint(self) -> str:
        return self.name


SizeVar = Var


class IntImm(PrimExpr):
    value: int

    def __init__(self, dtype: str, value: int, span: Span | None = None) -> None:
        super().__init__(native.PrimConst(value, dtype), span)

    def __bool__(self) -> bool:
        return self.value != 0

    def __int__(self) -> int:
        return self.value

    __index__ = __int__

    def __hash__(self) -> int:
        return hash(self.value)


class FloatImm(PrimExpr):
    value: float

    def __init__(self, dtype: str, value: float, span: Span | None = None) -> None:
        super().__init__(native.PrimConst(value, dtype), span)

    def __float__(self) -> float:
        return self.value


class StringImm(PrimExpr):
    value: str

    def __init__(self, value: str, span: Span | None = None) -> None:
        super().__init__(native.PrimString(value), span)


class Cast(PrimExpr):
    value: PrimExpr

    def __init__(self, dtype: str, value: Operand, span: Span | None = None) -> None:
        super().__init__(_T.Cast(dtype, value), span)


class _Binary(PrimExpr):
    """Its constructor neither folds nor promotes, as Python's operators do."""

    a: PrimExpr
    b: PrimExpr

    def __init__(self, a: Operand, b: Operand, span: Span | None = None) -> None:
        super().__init__(getattr(_T, type(self).__name__)(a, b), span)


class Add(_Binary):
    """`a + b`."""


class Sub(_Binary):
    """`a - b`."""


class Mul(_Binary):
    """`a * b`."""


class Div(_Binary):
    """`a / b`, which truncates on integers."""


class Mod(_Binary):
    """`T.truncmod(a, b)`."""


class FloorDiv(_Binary):
    """`a // b`."""


class FloorMod(_Binary):
    """`a % b`."""


class Min(_Binary):
    """`T.min(a, b)`."""


class Max(_Binary):
    """`T.max(a, b)`."""


class LT(_Binary):
    """`a < b`."""


class LE(_Binary):
    """`a <= b`."""


class GT(_Binary):
    """`a > b`."""


class GE(_Binary):
    """`a >= b`."""


class And(_Binary):
    """`a and b`."""


class Or(_Binary):
    """`a or b`."""


class EQ(_Binary):
    def __bool__(self) -> bool:
        return structural_equal(self.a, self.b)


class NE(_Binary):
    def __bool__(self) -> bool:
        return not structural_equal(self.a, self.b)


class Not(PrimExpr):
    a: PrimExpr

    def __init__(self, a: Operand, span: Span | None = None) -> None:
        super().__init__(_T.Not(a), span)


class Select(PrimExpr):
    """May evaluate both values; `if_then_else` evaluates only one."""

    condition: PrimExpr
    true_value: PrimExpr
    false_value: PrimExpr

    def __init__(self, condition: Operand, true_value: Operand, false_value: Operand, span: Span | None = None) -> None:
        super().__init__(_T.Select(condition, true_value, false_value), span)


class Ramp(PrimExpr):
    base: PrimExpr
    stride: PrimExpr
    lanes: int

    def __init__(self, base: Operand, stride: Operand, lanes: int, span: Span | None = None) -> None:
        super().__init__(_T.Ramp(base, stride, lanes), span)


class Broadcast(PrimExpr):
    value: PrimExpr
    lanes: int

    def __init__(self, value: Operand, lanes: int, span: Span | None = None) -> None:
        super().__init__(_T.Broadcast(value, lanes), span)


class Let(PrimExpr):
    var: Var
    value: PrimExpr
    body: PrimExpr

    def __init__(self, var: Var, value: Operand, body: Operand, span: Span | None = None) -> None:
        super().__init__(native.Let(var, value, body), span)


class Call(PrimExpr):
    """An intrinsic, such as `exp`."""

    name: str
    args: list[PrimExpr]

    def __init__(self, dtype: str, op: str, args: Sequence[Any], span: Span | None = None) -> None:
        name = str(op).removeprefix("tir.")
        takes_dtype = name in ("call_extern", "call_pure_extern", "reinterpret")
        super().__init__(getattr(_T, name)(*[dtype] * takes_dtype, *args), span)


class Buffer(Node, namespace="tir"):
    """A view of memory as an array. Make one with `decl_buffer`; indexing it gives a load or a region."""

    name: str
    dtype: str
    shape: list[PrimExpr]
    data: Var
    strides: list[PrimExpr]
    elem_offset: PrimExpr
    data_alignment: int
    offset_factor: int
    span: Span | None
    _scope: str

    def scope(self) -> str:
        return self._scope

    def __getitem__(self, indices: Any) -> Any:
        found = _core.subscript(self, indices)
        return found if isinstance(found, PrimExpr) else native.region_of(found)

    __iter__ = None


class BufferLoad(PrimExpr):
    buffer: Buffer
    indices: list[PrimExpr]
    predicate: PrimExpr | None

    def __init__(
        self, buffer: Buffer, indices: Sequence[Operand], predicate: PrimExpr | None = None, span: Span | None = None
    ) -> None:
        super().__init__(native.BufferLoad(buffer, indices, predicate), span)


class IndexMap(Node, namespace="tir"):
    """A function from indices to indices."""

    initial_indices: list[Var]
    final_indices: list[PrimExpr]

    def __init__(self, initial_indices: Sequence[Var], final_indices: Sequence[Operand]) -> None:
        super().__init__(native.IndexMap(initial_indices, final_indices))

    @staticmethod
    def from_func(
        mapping_function: Callable[..., Any], ndim: int | None = None, *, index_dtype: str = "int64"
    ) -> "IndexMap":
        """`ndim` is needed only if the function takes `*indices`."""
        import inspect

        parameters = inspect.signature(mapping_function).parameters.values()
        names = [parameter.name for parameter in parameters if parameter.kind != parameter.VAR_POSITIONAL]
        indices = [Var(name, index_dtype) for name in names + [f"i{i}" for i in range(len(names), ndim or 0)]]
        result = mapping_function(*indices)
        return IndexMap(indices, result if isinstance(result, list | tuple) else [result])


def const(value: Any, dtype: str | None = None, span: Span | None = None) -> PrimExpr:
    """A constant: by default int32, float32 or bool."""
    result: PrimExpr = native.PrimConst(value, dtype)
    return result if span is None else native.located(result, span)


def decl_buffer(
    shape: Any,
    dtype: str | None = None,
    name: str = "buffer",
    data: Var | None = None,
    strides: Sequence[Operand] | None = None,
    elem_offset: Operand | None = None,
    scope: str = "",
    data_alignment: int = -1,
    offset_factor: int = 0,
    span: Span | None = None,
) -> Buffer:
    layout = dict(
        data=data, strides=strides, elem_offset=elem_offset, scope=scope or "global", offset_factor=offset_factor
    )
    buffer: Buffer = native.renamed(_T.Buffer(shape, dtype or "float32", align=max(data_alignment, 0), **layout), name)
    return buffer if span is None else native.located(buffer, span)


def all(*args: Operand) -> Any:
    return functools.reduce(_T.And, args)


def any(*args: Operand) -> Any:
    return functools.reduce(_T.Or, args)
