"""Defining tensors, and making a PrimFunc of them."""

import contextlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .. import _parts, tir
from .._node import native, predefined
from ..error import _invalid_argument
from ..ir import PrimExpr, Range, Span, structural_equal
from ._tensor import Tensor, as_extents

Shape = Sequence[PrimExpr | int] | PrimExpr | int

# Beyond this, a float32 stands for infinity.
_HUGE = 1e38


class ReduceAxis(tir.Var):
    """A variable that a reduction runs over `dom`."""

    dom: Range

    @property
    def var(self) -> tir.Var:
        return self


@dataclass(frozen=True)
class Reduction:
    """The whole value of an element. Arithmetic on it takes a `compute` of its own."""

    reducer: _parts.Reducer
    term: PrimExpr
    axes: list[ReduceAxis]

    def _refuse(self, other: object) -> Any:
        raise _invalid_argument("a reduction must be the whole value of an element; go on in another `te.compute`")

    __add__ = __radd__ = __mul__ = __rmul__ = __sub__ = __rsub__ = __truediv__ = __rtruediv__ = _refuse


def var(name: str = "tindex", dtype: str = "int32", span: Span | None = None) -> tir.Var:
    """A symbol, for an extent that is known only when the kernel runs."""
    return tir.Var(name, dtype, span)


size_var = var


def const(value: float, dtype: str = "int32", span: Span | None = None) -> PrimExpr:
    return tir.const(value, dtype, span)


def placeholder(shape: Shape, dtype: str | None = None, name: str = "placeholder") -> Tensor:
    """An input. By default it is float32."""
    return Tensor(tir.decl_buffer(as_extents(shape), dtype, name))


def reduce_axis(dom: tuple[PrimExpr | int, PrimExpr | int] | Range, name: str = "rv") -> ReduceAxis:
    """An axis for `sum`, `prod`, `min` or `max`, from the first of `dom` up to, but not including, the second."""
    axis = ReduceAxis(name, "int64")
    axis.dom = dom if isinstance(dom, Range) else Range(*dom)
    return axis


def _as_axes(axis: object) -> list[ReduceAxis] | None:
    axes: list[Any] = list(axis) if isinstance(axis, list | tuple) else [axis]
    return axes if all(isinstance(each, ReduceAxis) for each in axes) else None


def _as_expr(value: Any) -> PrimExpr:
    if not isinstance(value, PrimExpr | int | float):
        raise _invalid_argument(f"an element is a scalar expression, not a {type(value).__name__}")
    return value if isinstance(value, PrimExpr) else tir.const(value)


def _reduction(reducer: _parts.Reducer, combine: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def reduce(expr: Any, axis: Any, *more: Any) -> Any:
        """Combines `expr` over one axis of `reduce_axis`, or several. Given other values instead, it combines those."""
        if (axes := _as_axes(axis)) is not None and not more:
            return Reduction(reducer, _as_expr(expr), axes)
        for other in (axis, *more):
            expr = combine(expr, other)
        return expr

    return reduce


sum = _reduction(_parts.Reducer.SUM, lambda a, b: a + b)
prod = _reduction(_parts.Reducer.PRODUCT, lambda a, b: a * b)
min = _reduction(_parts.Reducer.MIN, predefined.T.min)
max = _reduction(_parts.Reducer.MAX, predefined.T.max)


def comm_reducer(fcombine: Callable[[Any, Any], Any], fidentity: Callable[[str], Any], name: str = "reduce") -> Any:
    """A reduction such as `sum`. It must be a sum, a product, a minimum or a maximum, from its usual identity."""
    x, y = tir.Var("x", "float32"), tir.Var("y", "float32")
    with contextlib.suppress(AttributeError, TypeError, ValueError):
        combined, identity = fcombine(x, y), float(fidentity("float32").value)
        for reduction, expected, is_identity in [
            (sum, x + y, identity == 0),
            (prod, x * y, identity == 1),
            (min, min(x, y), identity > _HUGE),
            (max, max(x, y), identity < -_HUGE),
        ]:
            if is_identity and structural_equal(combined, expected):
                return reduction
    raise _invalid_argument(f"`{name}` must be a sum, a product, a minimum or a maximum of one value")


def compute(
    shape: Shape,
    fcompute: Callable[..., Any],
    name: str = "compute",
    tag: str = "",
    attrs: Mapping[str, Any] | None = None,
) -> Any:
    """The tensor whose element at each index is what `fcompute` gives for it. If it gives several, so does this.

    `tag` and `attrs` guide TVM's schedules, and have no effect: a schedule follows from the loops.
    """
    extents = as_extents(shape)
    parameters = inspect.signature(fcompute).parameters.values()
    required = [each for each in parameters if each.kind != each.VAR_POSITIONAL and each.default is each.empty]
    is_open = any(each.kind == each.VAR_POSITIONAL for each in parameters)
    if len(required) > len(extents) or (len(parameters) < len(extents) and not is_open):
        raise _invalid_argument(f"`{name}` has rank {len(extents)}, but its function takes {len(required)} indices")
    names = [each.name for each in required] + [f"i{axis}" for axis in range(len(required), len(extents))]
    indices = [tir.Var(each, "int64") for each in names]

    def tensor(own_name: str, value: Any) -> Tensor:
        whole = value if isinstance(value, Reduction) else Reduction(_parts.Reducer.SUM, _as_expr(value), [])
        axes = [(axis, axis.dom.min, axis.dom.extent) for axis in whole.axes]
        for axis, _, extent in axes:
            if not structural_equal(extent, native.substitute(extent, [(index, 0) for index in indices])):
                message = f"the extent of `{axis.name}` depends on the element"
                raise _invalid_argument(f"{message}; reduce over all, and mask the terms with `te.if_then_else`")
        return Tensor(_parts.reduced_tensor(own_name, extents, indices, whole.reducer, axes, whole.term))

    value = fcompute(*indices)
    if isinstance(value, list | tuple):
        return tuple(tensor(f"{name}_v{i}", each) for i, each in enumerate(value))
    return tensor(name, value)


def create_prim_func(ops: Sequence[Tensor | tir.Var], index_dtype_override: str | None = None) -> tir.PrimFunc:
    """A function with these parameters, which computes those that are not placeholders. Its indices are int64."""
    params = list(ops) if isinstance(ops, list | tuple) else [ops]
    if not all(isinstance(each, Tensor | tir.Var) for each in params):
        raise _invalid_argument("each parameter is a `te.Tensor` or a `tir.Var`")
    if index_dtype_override not in (None, "int64"):
        raise _invalid_argument(f"the indices of a tensor expression are int64, not {index_dtype_override}")
    return _parts.function_of([each._buffer if isinstance(each, Tensor) else each for each in params])  # type: ignore[misc]
