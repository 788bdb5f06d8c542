"""PyTorch's dtypes, tensors and symbolic sizes, as ours."""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.utils.dlpack import to_dlpack

from .. import _core
from .._graph import Int, eq, maximum, minimum, ne
from ..error import Error

_DTYPES = {
    getattr(torch, name): name
    for name in (
        *("bool", "float16", "bfloat16", "float32", "float64"),
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    )
}
COMPLEX_AT_EDGE = "a complex tensor cannot enter or leave compiled code, but `torch.view_as_real` of it can"


def unsupported(reason: str) -> Error:
    return Error(f"error[unsupported]: {reason}", "unsupported")


def dtype_name(dtype: torch.dtype) -> str:
    if dtype.is_complex:
        raise unsupported(COMPLEX_AT_EDGE)
    if dtype not in _DTYPES:
        raise unsupported(f"there are no tensors of {dtype}")
    return _DTYPES[dtype]


def dtype_of(tensor: torch.Tensor) -> str:
    """Refuses a tensor that is not a plain array of real numbers in the CPU's memory."""
    part_dtype_of(tensor)
    return dtype_name(tensor.dtype)


def part_dtype_of(tensor: torch.Tensor) -> str:
    """As `dtype_of`, but a complex tensor has the dtype of its parts."""
    if tensor.device.type != "cpu":
        raise unsupported(f"a tensor is on the device `{tensor.device}`, not on the CPU")
    if tensor.layout != torch.strided or tensor.is_nested:
        raise unsupported("there are no sparse or nested tensors")
    return dtype_name(tensor.dtype.to_real())


def shared(tensor: torch.Tensor) -> _core.Tensor:
    """The same memory, unless it is not contiguous."""
    return _core.tensor(to_dlpack(tensor.detach().resolve_neg().contiguous()))


def formula_of(size: Any) -> Any:
    """An integer, or the SymPy expression of a symbolic one. Nothing that this does adds a guard."""
    if isinstance(size, torch.SymInt | torch.SymBool | torch.SymFloat):
        return int(size.node.expr) if size.node.expr.is_Integer else size.node.expr
    return size


_FUNCTIONS: dict[str, Callable[[Any, Any], Int]] = {
    **{"Add": operator.add, "Mul": operator.mul, "Max": maximum, "Min": minimum},
    **dict.fromkeys(("FloorDiv", "CleanDiv"), operator.floordiv),
    **dict.fromkeys(("Mod", "PythonMod"), operator.mod),
    **{"Equality": eq, "Unequality": ne, "And": operator.and_, "Or": operator.or_},
    **{"LessThan": operator.le, "StrictLessThan": operator.lt},
    **{"GreaterThan": operator.ge, "StrictGreaterThan": operator.gt},
}


def translated(formula: Any, known: Mapping[Any, Int]) -> Int | None:
    """What `formula_of` gave, in terms of the `known` formulas. None if it needs others, or is not on integers."""
    if isinstance(formula, int) or formula.is_Integer:
        return int(formula)
    if formula in known:
        return known[formula]
    name, operands = type(formula).__name__, formula.args
    if name == "Pow" and operands[1].is_Integer and operands[1] > 0:
        name, operands = "Mul", [operands[0]] * int(operands[1])
    parts = [translated(operand, known) for operand in operands]
    if name not in _FUNCTIONS or None in parts:
        return None
    return functools.reduce(_FUNCTIONS[name], parts)


def memory_order(tensor: torch.Tensor) -> list[int] | None:
    """The axes of a traced tensor from the outermost in memory. None if it has gaps, or repeats elements."""
    hint = torch.fx.experimental.symbolic_shapes.optimization_hint
    shape, strides = [hint(size) for size in tensor.shape], [hint(stride) for stride in tensor.stride()]
    axes = list(range(tensor.ndim))
    for order in (axes, sorted(axes, key=lambda axis: (-strides[axis], shape[axis] == 1))):
        expected, fits = 1, True
        for axis in reversed(order):
            fits &= shape[axis] == 1 or strides[axis] == expected
            expected *= shape[axis]
        if fits or expected == 0:
            return order
    return None
