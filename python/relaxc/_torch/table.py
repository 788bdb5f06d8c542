"""The table from PyTorch's operators to their translations, and what a translation is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import torch
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes
from torch.fx import GraphModule, Node

from .._graph import Graph, Int, Size, Term, eq
from .tensors import dtype_name, formula_of, part_dtype_of, translated

Scalar: TypeAlias = float | Size | Term
"""What a schema calls a `Scalar`. A symbolic float is a `Term` of rank 0."""
Translator: TypeAlias = Callable[..., Any]
"""Takes a `Call`, and then every argument of the operator's schema, by position. What it gives is converted to the
dtypes that PyTorch inferred, and checked against its shapes. It refuses a case by raising an `Error`."""

TRANSLATORS: dict[str, Translator] = {}
COMPLEX_TRANSLATORS: dict[str, Translator] = {}
"""For the calls that take or give complex numbers."""

_T = TypeVar("_T", bound=Translator)


@dataclass(frozen=True)
class Complex:
    """A complex tensor, as two real ones of its shape. It can neither enter nor leave the compiled function."""

    real: Term
    imag: Term


def translates(*names: str, table: dict[str, Translator] = TRANSLATORS) -> Callable[[_T], _T]:
    """`"add.Tensor"` is an overload in `aten`, `"relu"` is a default one, and `"prims::iota"` has another namespace."""

    def register(translator: _T) -> _T:
        for name in names:
            key = name if "::" in name else f"aten::{name}"
            assert key not in table, key
            table[key] = translator
        return translator

    return register


def translates_complex(*names: str) -> Callable[[_T], _T]:
    return translates(*names, table=COMPLEX_TRANSLATORS)


def name_of(target: Any) -> str:
    """Its key in the table."""
    if isinstance(target, torch._ops.OpOverload):
        return str(target.name())
    if isinstance(target, torch._ops.HigherOrderOperator):
        return f"higher_order::{target.name()}"
    return f"python::{getattr(target, '__name__', target)}"


@dataclass
class Call:
    """One use of an operator."""

    graph: Graph
    node: Node
    sizes: Mapping[Any, Int]
    """What PyTorch's symbols stand for."""
    run: Callable[[GraphModule, Sequence[Any]], list[Any]]
    """Translates the body of a branch or a loop."""
    arguments_of: Callable[[Node], list[Any]]
    """All those of an earlier node, by position."""

    @property
    def result(self) -> Any:
        """The first result as PyTorch traced it."""
        traced = self.node.meta["val"]
        return traced[0] if isinstance(traced, tuple | list) else traced

    @property
    def dtype(self) -> str:
        """That of the result, or of its parts if it is complex."""
        return part_dtype_of(self.result)

    @property
    def working_dtype(self) -> str:
        """The dtype in which PyTorch computes the result."""
        return {"float16": "float32", "bfloat16": "float32", "bool": "uint8"}.get(self.dtype, self.dtype)

    def traced(self, position: int) -> Any:
        """An argument as PyTorch traced it."""
        return torch.fx.node.map_arg(self.node.args[position], lambda node: node.meta["val"])

    def traced_extent(self, axis: int) -> Int | None:
        """What PyTorch makes of an extent of the result, assuming that no symbol is 0 or 1."""
        return translated(formula_of(self.result.shape[axis]), self.sizes)

    def promoted(self, *positions: int) -> str:
        """The dtype in which PyTorch compares these arguments."""
        kind = ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT
        dtype = dtype_name(elementwise_dtypes(*map(self.traced, positions), type_promotion_kind=kind)[1])
        return "uint8" if dtype == "bool" else dtype

    def working(self, value: Scalar) -> Term:
        return self.graph.scalar(value, self.working_dtype)

    def operands(self, *values: Scalar) -> list[Term]:
        """`values` in the working dtype, ready to broadcast."""
        return self.aligned(*map(self.working, values))

    def aligned(self, *terms: Term) -> list[Term]:
        """PyTorch knows which extents are 1. So the others are equal, and no kernel has to find that out."""
        shape = common_shape(*terms)
        fitted = []
        for term in terms:
            pairs = zip(term.shape, shape[len(shape) - term.rank :], strict=True)
            fitted.append(term.cast([own if own == 1 or self.same(own, wanted) else wanted for own, wanted in pairs]))
        return fitted

    def same(self, a: Int, b: Int) -> bool:
        return a == b or self.graph.can_prove(eq(a, b))

    def full(self, shape: Sequence[Int], value: Scalar, dtype: str | None = None) -> Term:
        return self.graph.scalar(value, dtype or self.dtype).broadcast_to(self.graph.named(shape))

    def positions(self, x: Term, axis: int) -> Term:
        """The index of each element of `x` along `axis`, in a shape that broadcasts to that of `x`."""
        return self.graph.iota(x.shape[axis]).along(axis % x.rank, x.rank)


def common_shape(*terms: Term) -> list[Int]:
    """The shape that `terms` broadcast to, with the plainest formula for each extent."""
    shapes = [term.shape for term in terms]
    return [
        min((shape[-back] for shape in shapes if len(shape) >= back), key=_intricacy)
        for back in range(max(map(len, shapes)), 0, -1)
    ]


def _intricacy(extent: Int) -> float:
    return len(repr(extent)) if isinstance(extent, Size) else float("inf") if extent == 1 else 0


def replaced(shape: Sequence[Int], axis: int, extent: Int) -> list[Int]:
    result = list(shape)
    result[axis] = extent
    return result


def product(extents: Sequence[Int]) -> Int:
    result: Int = 1
    for extent in extents:
        result = result * extent
    return result


def at_least_1d(x: Term) -> Term:
    """PyTorch lets a tensor of rank 0 have an axis 0."""
    return x if x.rank else x.reshape([1])


def is_float(x: Term) -> bool:
    return "float" in x.dtype


def per_axis(values: Sequence[int] | int, rank: int) -> list[int]:
    """One value stands for all axes."""
    listed = list(values) if isinstance(values, Sequence) else [values]
    return listed * rank if len(listed) == 1 else listed
