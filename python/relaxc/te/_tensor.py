"""The value of a tensor expression."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import _parts, relax, tir
from ..error import _invalid_argument
from ..ir import PrimExpr


def _elementwise(name: str, reflected: bool = False) -> Callable[["Tensor", Any], Any]:
    return lambda self, other: broadcast(name, *((other, self) if reflected else (self, other)))


class Tensor:
    """A placeholder, or a tensor that is computed from others. Indexing gives an element, and operators broadcast."""

    def __init__(self, buffer: tir.Buffer) -> None:
        self._buffer = buffer

    @property
    def name(self) -> str:
        return self._buffer.name

    @property
    def shape(self) -> list[PrimExpr]:
        return list(self._buffer.shape)

    @property
    def ndim(self) -> int:
        return len(self._buffer.shape)

    @property
    def dtype(self) -> str:
        return self._buffer.dtype

    def __getitem__(self, indices: Any) -> Any:
        return self(*indices) if isinstance(indices, tuple | list) else self(indices)

    def __call__(self, *indices: PrimExpr | int) -> tir.BufferLoad:
        if len(indices) != self.ndim:
            raise _invalid_argument(f"`{self.name}` has rank {self.ndim}, but is given {len(indices)} indices")
        return tir.BufferLoad(self._buffer, indices)

    __iter__ = None
    __add__, __radd__ = _elementwise("add"), _elementwise("add", True)
    __sub__, __rsub__ = _elementwise("subtract"), _elementwise("subtract", True)
    __mul__, __rmul__ = _elementwise("multiply"), _elementwise("multiply", True)
    __truediv__, __rtruediv__ = _elementwise("divide"), _elementwise("divide", True)

    def __neg__(self) -> Any:
        return apply(relax.op.negative, self)

    def astype(self, dtype: str) -> Any:
        return apply(relax.op.astype, self, dtype)

    def __repr__(self) -> str:
        return f"Tensor(shape={self.shape}, name={self.name})"


def apply(operator: Callable[..., relax.Expr], *args: Any, **kwargs: Any) -> Any:
    """What a Relax operator makes of tensors, by its own definition. Several results come as a list."""
    variables: list[relax.Var] = []
    buffers: list[tir.Buffer] = []

    def converted(arg: Any) -> Any:
        if isinstance(arg, list | tuple):
            return [converted(item) for item in arg]
        if not isinstance(arg, Tensor):
            return arg
        buffers.append(arg._buffer)
        variables.append(relax.Var(arg.name, relax.TensorStructInfo(arg.shape, arg.dtype)))
        return variables[-1]

    results = [
        Tensor(each) for each in _parts.operator_results(operator(*converted(args), **kwargs), variables, buffers)
    ]
    return results[0] if len(results) == 1 else results


def broadcast(operator: str, *operands: Tensor | PrimExpr | float) -> Any:
    """An elementwise operator. A scalar takes the dtype of the last tensor."""
    dtypes = [each.dtype for each in operands if isinstance(each, Tensor)]
    if not dtypes:
        raise _invalid_argument(f"`{operator}` needs a tensor; for scalars, use the functions of `tir`")

    def converted(operand: Any) -> Any:
        if isinstance(operand, tir.IntImm | tir.FloatImm):
            operand = operand.value
        if isinstance(operand, PrimExpr):
            return relax.PrimValue(operand.astype(dtypes[-1]))
        return operand if isinstance(operand, Tensor) else relax.const(operand, dtypes[-1])

    return apply(getattr(relax.op, operator), *map(converted, operands))


def as_extents(shape: Sequence[PrimExpr | int] | PrimExpr | int) -> list[PrimExpr]:
    extents = [shape] if isinstance(shape, PrimExpr | int) else list(shape)
    return [tir.const(int(each), "int64") if hasattr(each, "__index__") else each for each in extents]
