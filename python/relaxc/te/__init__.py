"""Tensor expressions: a kernel, written as a formula for each element.

A = te.placeholder((n, 64), name="A")
k = te.reduce_axis((0, 64), "k")
S = te.compute((n,), lambda i: te.sum(A[i, k], axis=k), name="S")
func = te.create_prim_func([A, S])

Functions of one element, such as `te.exp` and `te.if_then_else`, are those of `tir`.
"""

from typing import Any

from .. import tir
from .._paths import add_path
from . import _operation, _tensor
from ._operation import (
    comm_reducer,
    compute,
    const,
    create_prim_func,
    max,
    min,
    placeholder,
    prod,
    reduce_axis,
    size_var,
    sum,
    var,
)
from ._tensor import Tensor

__all__ = [
    "Tensor",
    "comm_reducer",
    "compute",
    "const",
    "create_prim_func",
    "max",
    "min",
    "placeholder",
    "prod",
    "reduce_axis",
    "size_var",
    "sum",
    "var",
]

add_path(__name__, "tensor", _tensor)
add_path(__name__, "operation", _operation)


def __getattr__(name: str) -> Any:
    return getattr(tir, name)
