"""Struct info: what is known of a value before the program runs. `==` compares by structure."""

from collections.abc import Sequence
from typing import Any

from .._node import Node, native
from ..error import _invalid_argument
from ..ir import DeviceMesh, PrimExpr, Span, VDevice, structural_equal, structural_hash
from .expr import Expr

__all__ = [
    "DTensorStructInfo",
    "FuncStructInfo",
    "ObjectStructInfo",
    "PrimStructInfo",
    "ShapeStructInfo",
    "StructInfo",
    "TensorStructInfo",
    "TupleStructInfo",
]


class StructInfo(Node, namespace="relax"):
    def __eq__(self, other: object) -> bool:
        return isinstance(other, StructInfo) and structural_equal(self, other)

    def __hash__(self) -> int:
        return structural_hash(self)

    def is_base_of(self, derived: "StructInfo") -> bool:
        """Whether every value of `derived` is provably one of this."""
        from .analysis import BaseCheckResult, struct_info_base_check

        return struct_info_base_check(self, derived) == BaseCheckResult.PASS

    def asobject(self) -> "StructInfo":
        """Itself. In TVM, `R.Tensor(...)` outside a script needs this call."""
        return self

    as_struct_info = asobject


class ObjectStructInfo(StructInfo):
    """Anything at all."""

    def __init__(self, span: Span | None = None) -> None:
        super().__init__(native.ObjectStructInfo())


class PrimStructInfo(StructInfo):
    dtype: str
    value: PrimExpr | None

    def __init__(
        self, dtype: str | None = None, value: PrimExpr | float | None = None, span: Span | None = None
    ) -> None:
        super().__init__(native.PrimStructInfo(dtype, value))


class ShapeStructInfo(StructInfo):
    values: list[PrimExpr] | None
    ndim: int

    def __init__(
        self, values: Sequence[PrimExpr | int] | None = None, ndim: int = -1, span: Span | None = None
    ) -> None:
        if isinstance(values, int | PrimExpr):
            raise _invalid_argument(f"`values` is a list of extents; write `[{values}]`, or `ndim={values}` for a rank")
        super().__init__(native.ShapeStructInfo(values, ndim))


class TensorStructInfo(StructInfo):
    """`shape` is a `ShapeExpr`, a variable that holds a shape, or None. An unknown dtype is the empty string."""

    shape: Expr | None
    dtype: str
    vdevice: VDevice | None
    ndim: int

    def __init__(
        self,
        shape: Any = None,
        dtype: str | None = "float32",
        vdevice: VDevice | None = None,
        ndim: int = -1,
        span: Span | None = None,
    ) -> None:
        super().__init__(native.TensorStructInfo(shape, dtype, vdevice, ndim))


class DTensorStructInfo(StructInfo):
    """A distributed tensor. Make one with `R.DTensor`."""

    tensor_sinfo: TensorStructInfo
    device_mesh: DeviceMesh
    placement: str


class TupleStructInfo(StructInfo):
    fields: list[StructInfo]

    def __init__(self, fields: Sequence[StructInfo], span: Span | None = None) -> None:
        super().__init__(native.TupleStructInfo(fields))


class FuncStructInfo(StructInfo):
    """`params` is None for an opaque function."""

    params: list[StructInfo] | None
    ret: StructInfo
    purity: bool
    derive_func: str | None

    def __init__(
        self, params: Sequence[StructInfo], ret: StructInfo, purity: bool = True, span: Span | None = None
    ) -> None:
        super().__init__(native.FuncStructInfo(params, ret, purity))

    @staticmethod
    def opaque_func(
        *, ret: StructInfo | None = None, derive_func: str | None = None, purity: bool = False, span: Span | None = None
    ) -> "FuncStructInfo":
        """A function that takes anything. Its result is `ret`, or what the rule `derive_func` makes of each call."""
        if ret is not None and derive_func is not None:
            raise _invalid_argument("give either `ret` or `derive_func`, but not both")
        result: FuncStructInfo = native.OpaqueFunc(ret, derive_func, purity)
        return result
