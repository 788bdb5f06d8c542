"""The static types of Relax values."""

from typing import Any

from ..ir import FuncType, TupleType, Type
from .struct_info import TensorStructInfo

__all__ = ["DynTensorType", "FuncType", "ObjectType", "PackedFuncType", "ShapeType", "TensorType", "TupleType", "Type"]


class ObjectType(Type):
    """Anything at all."""


class PackedFuncType(Type):
    """An opaque function."""


class ShapeType(Type):
    def __init__(self, ndim: int = -1) -> None:
        self.ndim = ndim


class TensorType(Type):
    """Given a shape in the place of a rank, it is a `TensorStructInfo`, as in later releases of TVM."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        is_shape = "shape" in kwargs or "vdevice" in kwargs or (args and not isinstance(args[0], int))
        return TensorStructInfo(*args, **kwargs) if is_shape else super().__new__(cls)

    def __init__(self, ndim: int = -1, dtype: str | None = "float32") -> None:
        self.ndim = ndim
        self.dtype = "" if dtype in (None, "void") else dtype


DynTensorType = TensorType
