"""Operators on `te.Tensor`s. Each is the Relax operator's definition, with the name and arguments of TVM's TOPI."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import relax, te, tir
from ..ir import PrimExpr
from ..te import Tensor
from ..te._tensor import apply, broadcast
from . import nn as nn

_op = relax.op
Axes = int | Sequence[int] | None
Shape = Sequence[PrimExpr | int]


def _elementwise(name: str) -> Callable[..., Tensor]:
    def operator(*operands: Tensor | PrimExpr | float) -> Any:
        return broadcast(name, *operands)

    operator.__name__, operator.__doc__ = name, getattr(_op, name).__doc__
    return operator


def _reduction(name: str) -> Callable[..., Tensor]:
    def operator(data: Tensor, axis: Axes = None, keepdims: bool = False) -> Any:
        return apply(getattr(_op, name), data, axis, keepdims)

    operator.__name__, operator.__doc__ = name, getattr(_op, name).__doc__
    return operator


abs, negative, sign, ceil, floor = map(_elementwise, ["abs", "negative", "sign", "ceil", "floor"])
round, trunc, sqrt, rsqrt, exp, log = map(_elementwise, ["round", "trunc", "sqrt", "rsqrt", "exp", "log"])
sin, cos, tan, asin, acos, atan = map(_elementwise, ["sin", "cos", "tan", "asin", "acos", "atan"])
sinh, cosh, tanh, asinh, acosh, atanh = map(_elementwise, ["sinh", "cosh", "tanh", "asinh", "acosh", "atanh"])
erf, sigmoid, isnan, isinf, isfinite = map(_elementwise, ["erf", "sigmoid", "isnan", "isinf", "isfinite"])
add, subtract, multiply, divide, power = map(_elementwise, ["add", "subtract", "multiply", "divide", "power"])
floor_divide, floor_mod, mod = map(_elementwise, ["floor_divide", "floor_mod", "mod"])
maximum, minimum, where = map(_elementwise, ["maximum", "minimum", "where"])
equal, not_equal, less, less_equal = map(_elementwise, ["equal", "not_equal", "less", "less_equal"])
greater, greater_equal = map(_elementwise, ["greater", "greater_equal"])
logical_and, logical_or, logical_xor = map(_elementwise, ["logical_and", "logical_or", "logical_xor"])
bitwise_and, bitwise_or, bitwise_xor = map(_elementwise, ["bitwise_and", "bitwise_or", "bitwise_xor"])
logical_not, bitwise_not = map(_elementwise, ["logical_not", "bitwise_not"])
left_shift, right_shift = map(_elementwise, ["left_shift", "right_shift"])
sum, prod, min, max = map(_reduction, ["sum", "prod", "min", "max"])


def argmax(data: Tensor, axis: int | None = None, keepdims: bool = False) -> Any:
    """The position is int32."""
    return apply(_op.argmax, data, axis, keepdims).astype("int32")


def argmin(data: Tensor, axis: int | None = None, keepdims: bool = False) -> Any:
    """The position is int32."""
    return apply(_op.argmin, data, axis, keepdims).astype("int32")


def identity(x: Tensor) -> Any:
    return te.compute(x.shape, x, "identity")


def cast(x: Tensor, dtype: str) -> Any:
    return x.astype(dtype)


def clip(x: Tensor, a_min: float, a_max: float) -> Any:
    return apply(_op.clip, x, a_min, a_max)


def full(shape: Shape, dtype: str, fill_value: PrimExpr | float) -> Any:
    value = fill_value.astype(dtype) if isinstance(fill_value, PrimExpr) else tir.const(fill_value, dtype)
    return te.compute(shape, lambda *indices: value, "full")


def full_like(x: Tensor, fill_value: PrimExpr | float) -> Any:
    return full(x.shape, x.dtype, fill_value)


def reshape(a: Tensor, newshape: Shape) -> Any:
    return apply(_op.reshape, a, newshape)


def transpose(a: Tensor, axes: Sequence[int] | None = None) -> Any:
    return apply(_op.permute_dims, a, axes)


def squeeze(a: Tensor, axis: Axes = None) -> Any:
    """With no `axis`, it removes those whose extent is the constant 1."""
    ones = [i for i, extent in enumerate(a.shape) if isinstance(extent, tir.IntImm) and extent.value == 1]
    return apply(_op.squeeze, a, ones if axis is None else axis)


def expand_dims(a: Tensor, axis: int, num_newaxis: int = 1) -> Any:
    return apply(_op.expand_dims, a, [axis % (a.ndim + 1) + i for i in range(num_newaxis)])


def broadcast_to(data: Tensor, shape: Shape) -> Any:
    return apply(_op.broadcast_to, data, shape)


def concatenate(a_tuple: Sequence[Tensor], axis: int = 0) -> Any:
    return apply(_op.concat, a_tuple, axis)


def stack(tensors: Sequence[Tensor], axis: int = 0) -> Any:
    return apply(_op.stack, tensors, axis)


def split(ary: Tensor, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Tensor]:
    parts = apply(_op.split, ary, indices_or_sections, axis)
    return parts if isinstance(parts, list) else [parts]


def strided_slice(a: Tensor, begin: Shape, end: Shape, strides: Shape | None = None, axes: Axes = None) -> Any:
    return apply(_op.strided_slice, a, list(range(len(begin))) if axes is None else axes, begin, end, strides)


def take(a: Tensor, indices: Tensor, axis: int | None = None, *, mode: str = "fast") -> Any:
    return apply(_op.take, a, indices, axis, mode)


def flip(a: Tensor, axis: int = 0) -> Any:
    return apply(_op.flip, a, axis)


def tile(a: Tensor, reps: Sequence[int]) -> Any:
    return apply(_op.tile, a, reps)


def repeat(a: Tensor, repeats: int, axis: int) -> Any:
    return apply(_op.repeat, a, repeats, axis)


def trilu(data: Tensor, k: PrimExpr | int, upper: bool) -> Any:
    return apply(_op.triu if upper else _op.tril, data, k)


def cumsum(data: Tensor, axis: int | None = None, dtype: str | None = None, exclusive: bool | None = None) -> Any:
    return apply(_op.cumsum, data, axis, dtype, bool(exclusive))


def sort(data: Tensor, axis: int = -1, is_ascend: bool = True) -> Any:
    return apply(_op.sort, data, axis, not is_ascend)


def matmul(a: Tensor, b: Tensor, transp_a: bool = False, transp_b: bool = False) -> Any:
    return nn.matmul(a, b, transpose_a=transp_a, transpose_b=transp_b)


def einsum(subscripts: str, *operand: Tensor) -> Any:
    return apply(_op.einsum, operand, subscripts)
