"""The static types of Relax values."""

from ..ir import FuncType, TupleType, Type

__all__ = ["DynTensorType", "FuncType", "ObjectType", "PackedFuncType", "ShapeType", "TensorType", "TupleType", "Type"]


class ObjectType(Type):
    """Anything at all."""


class PackedFuncType(Type):
    """An opaque function."""


class ShapeType(Type):
    def __init__(self, ndim: int = -1) -> None:
        self.ndim = ndim


class TensorType(Type):
    def __init__(self, ndim: int = -1, dtype: str | None = "float32") -> None:
        self.ndim = ndim
        self.dtype = "" if dtype in (None, "void") else dtype


DynTensorType = TensorType
