"""Operators that make a tensor from numbers."""

from ..._graph import Term, maximum
from ..table import Call, Scalar, translates

# What is left uninitialised is 0.
translates("empty.memory_format", "empty_strided", "empty_permuted", "zeros")(lambda c, shape, *_: c.full(shape, 0))
translates("prims::empty_strided", "prims::empty_permuted")(lambda c, shape, *_: c.full(shape, 0))
translates("new_empty", "new_empty_strided", "new_zeros")(lambda c, x, shape, *_: c.full(shape, 0))
translates("empty_like", "zeros_like", "zero")(lambda c, x, *_: c.full(x.shape, 0))
translates("ones")(lambda c, shape, *_: c.full(shape, 1))
translates("new_ones")(lambda c, x, shape, *_: c.full(shape, 1))
translates("ones_like")(lambda c, x, *_: c.full(x.shape, 1))
translates("full")(lambda c, shape, value, *_: c.full(shape, value))
translates("new_full")(lambda c, x, shape, value, *_: c.full(shape, value))
translates("full_like", "fill.Scalar", "fill.Tensor", "prims::fill")(lambda c, x, value, *_: c.full(x.shape, value))
translates("scalar_tensor")(lambda c, value, *_: c.full([], value))
translates("prims::iota")(lambda c, count, start, step, *_: c.graph.iota(count) * step + start)


@translates("arange.start_step")
def arange(c: Call, start: Scalar, end: Scalar, step: Scalar, *_: object) -> Term:
    if isinstance(start, Term | float) or isinstance(end, Term | float) or isinstance(step, Term | float):
        first, stride = c.graph.scalar(start, "float64"), c.graph.scalar(step, "float64")
        count = c.traced_extent(0)
        if not isinstance(count, int):
            count = ((c.graph.scalar(end, "float64") - first) / stride).op("ceil").as_extent()
        if not c.result.dtype.is_floating_point:
            first, stride = first.op("trunc"), stride.op("trunc")
        return c.graph.iota(count, "float64") * stride + first
    is_rising = c.graph.can_prove(step > 0)
    steps = c.graph.iota(maximum((end - start + step - 1) // step if is_rising else -((start - end) // step), 0))
    steps = steps if c.same(step, 1) else steps * step
    return steps if c.same(start, 0) else steps + start


translates("arange.start")(lambda c, start, end, *_: arange(c, start, end, 1))
translates("arange")(lambda c, end, *_: arange(c, 0, end, 1))
