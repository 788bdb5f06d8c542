"""The values that a model's methods pass around."""

from collections.abc import Callable, Sequence
from typing import Any

from .... import runtime, tir
from ....error import _invalid_argument, _make, _misplaced
from ....ir import PrimExpr
from ...block_builder import BlockBuilder
from ...expr import Constant, Expr, ShapeExpr, Var, const
from ...struct_info import ObjectStructInfo, TensorStructInfo, TupleStructInfo

Extent = int | str | PrimExpr

_default_dtype = "float32"


def get_default_dtype() -> str:
    """That of a parameter that is given none."""
    return _default_dtype


def set_default_dtype(dtype: str) -> None:
    global _default_dtype
    _default_dtype = dtype


def builder() -> BlockBuilder:
    if (current := BlockBuilder.current()) is None:
        raise _misplaced("an operator of `nn` can be used only while `export_tvm` or `jit` runs a method")
    return current


def _operator(name: str, reflected: bool = False) -> Callable[["Tensor", Any], "Tensor"]:
    def method(self: "Tensor", other: Any) -> "Tensor":
        from . import op

        result: Tensor = getattr(op, name)(*((other, self) if reflected else (self, other)))
        return result

    return method


class Tensor:
    """A tensor while a model is exported. It has a shape and a dtype, but no elements."""

    def __init__(self, *, _expr: Expr) -> None:
        info = _expr.struct_info
        if not isinstance(info, TensorStructInfo) or not isinstance(info.shape, ShapeExpr):
            raise _make(f"error[unknown-shape]: a tensor of `nn` needs a shape, but this is {info}", "unknown-shape")
        self._expr = _expr

    @staticmethod
    def from_const(data: Any) -> "Tensor":
        """From an array. NumPy's float64 becomes float32, as in TVM."""
        return Tensor(_expr=const(data.astype("float32") if str(getattr(data, "dtype", "")) == "float64" else data))

    @staticmethod
    def from_scalar(data: float, dtype: str) -> "Tensor":
        return Tensor(_expr=const(data, dtype))

    @staticmethod
    def from_struct_info(struct_info: TensorStructInfo, name: str = "tensor") -> "Tensor":
        return Tensor(_expr=Var(name, struct_info))

    @staticmethod
    def placeholder(shape: Sequence[Extent], dtype: str, name: str = "tensor") -> "Tensor":
        """One that only describes a result. An extent that is a string is a new symbol."""
        extents = [tir.Var(extent, "int64") if isinstance(extent, str) else extent for extent in shape]
        return Tensor.from_struct_info(TensorStructInfo(extents, dtype), name)

    @property
    def shape(self) -> list[Any]:
        """Each extent is an `int`, or else a `PrimExpr`."""
        return [int(each) if isinstance(each, tir.IntImm) else each for each in self._expr.struct_info.shape]  # type: ignore[attr-defined]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> str:
        return str(self._expr.struct_info.dtype)  # type: ignore[attr-defined]

    def __repr__(self) -> str:
        return f'Tensor({self.shape}, "{self.dtype}")'

    __add__ = __radd__ = _operator("add")
    __mul__ = __rmul__ = _operator("multiply")
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __lt__, __le__, __gt__, __ge__ = map(_operator, ["less", "less_equal", "greater", "greater_equal"])
    __matmul__, maximum, minimum = map(_operator, ["matmul", "maximum", "minimum"])

    def __bool__(self) -> bool:
        raise _invalid_argument("the elements of a tensor are not known while a model is exported; use `nn.where`")

    def __neg__(self) -> "Tensor":
        from .op import negative

        return negative(self)

    def astype(self, dtype: str) -> "Tensor":
        from .op import astype

        return astype(self, dtype)

    def reshape(self, *shape: int | PrimExpr) -> "Tensor":
        from .op import reshape

        return reshape(self, shape)

    def permute_dims(self, *axes: int) -> "Tensor":
        from .op import permute_dims

        return permute_dims(self, list(axes) or None)

    def repeat(self, repeats: int, axis: int | None = None) -> "Tensor":
        from .op import repeat

        return repeat(self, repeats, axis)


class Parameter(Tensor):
    """A weight. An exported function takes it as an argument, and `jit` compiles its `data` in."""

    def __init__(self, shape: Sequence[Extent], dtype: str | None = None) -> None:
        super().__init__(_expr=Tensor.placeholder(shape, dtype or get_default_dtype(), "param")._expr)
        self._data: runtime.Tensor | None = None
        self.attrs: dict[str, Any] = {}

    @property
    def data(self) -> runtime.Tensor | None:
        """Its elements, or None. It can be set to any DLPack tensor of its shape and dtype, whose memory it shares."""
        return self._data

    @data.setter
    def data(self, data: Any) -> None:
        if isinstance(data, Parameter):
            data = data.data
        given = None if data is None else runtime.from_dlpack(data.detach() if hasattr(data, "detach") else data)
        if given is not None:
            pairs = zip(self.shape, given.shape, strict=False)
            if len(given.shape) != self.ndim or any(isinstance(own, int) and own != other for own, other in pairs):
                raise _invalid_argument(
                    f"the parameter has the shape {self.shape}, but the data has {list(given.shape)}"
                )
            if given.dtype != self.dtype:
                raise _invalid_argument(f"the parameter is {self.dtype}, but the data is {given.dtype}")
        self._data = given

    def to(self, dtype: str | None = None) -> None:
        """Changes its dtype, which is possible until it has data."""
        if dtype not in (None, self.dtype):
            if self._data is not None:
                raise _invalid_argument(
                    "the dtype of a parameter that has data cannot change; call `to` before loading"
                )
            self._expr = Tensor.placeholder(self.shape, str(dtype), "param")._expr


class Object:
    """A value that is not a tensor, and that only registered functions can look into."""

    def __init__(self, *, _expr: Expr, _name: str) -> None:
        self._expr = _expr if isinstance(_expr, Var) else builder().emit(_expr, _name)
        if not isinstance(self._expr.struct_info, ObjectStructInfo):
            raise _invalid_argument(f"an `Object` is an `R.Object`, but this is {self._expr.struct_info}")


def wrap_nested(expr: Expr, name: str) -> Any:
    """Binds `expr` under that name, and gives a `Tensor`, or a tuple of them."""
    value = expr if isinstance(expr, Var | Constant) else builder().emit(expr, name)
    if isinstance(value.struct_info, TupleStructInfo):
        return tuple(wrap_nested(field, f"{name}_{i}") for i, field in enumerate(value))
    return Tensor(_expr=value)


def unwrapped(value: Any) -> Any:
    """`value` with the expression of each tensor or object in its place."""
    if isinstance(value, list | tuple):
        return tuple(map(unwrapped, value))
    return value._expr if isinstance(value, Tensor | Object) else value
