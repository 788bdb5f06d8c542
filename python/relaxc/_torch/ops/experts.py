"""The products in a mixture of experts."""

from ..._graph import Int, Term, maximum, minimum
from ..table import Call, translates
from ..tensors import unsupported
from .products import matmul


@translates("_grouped_mm", "transformers::grouped_mm_fallback")
def grouped_product(c: Call, x: Term, weights: Term, ends: Term | None, bias: Term | None = None, *_: object) -> Term:
    """Each matrix multiplies a run of the rows of `x`. The loop is unrolled, so that constant ones are packed."""
    if ends is None or bias is not None or (x.rank, weights.rank) != (2, 3):
        raise unsupported("it is compiled for runs of rows and a stack of matrices, with no bias")
    rows, parts = x.shape[0], []
    start: Int = 0
    for i in range(weights.shape[0]):
        [end] = c.graph.named([minimum(maximum(ends.at(0, i).as_extent(), start), rows)])
        parts.append(matmul(c, x.slice(0, start, end), weights.at(0, i)))
        start = end
    rest = c.full([rows - start, weights.shape[2]], 0, parts[0].dtype)
    return c.graph.concat([*parts, rest], 0).cast([rows, weights.shape[2]])
