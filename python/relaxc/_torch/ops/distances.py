"""Distances between vectors."""

import math

from ..._graph import Term, maximum
from ..table import Call, translates
from .ordering import searched


def norm(x: Term, power: float) -> Term:
    """Along the last axis."""
    if power == 0:
        return x.like(x.ne(0)).reduce("sum", [-1], False)
    if power == math.inf:
        return x.op("abs").reduce("max", [-1], False).apply("maximum", 0)
    return (x.op("abs") ** power).reduce("sum", [-1], False) ** (1 / power)


@translates("cdist", "_cdist_forward")
def all_distances(c: Call, x: Term, y: Term, power: float, *_: object) -> Term:
    x, y = c.operands(x.unsqueeze(x.rank - 1), y.unsqueeze(y.rank - 2))
    return norm(x - y, power)


@translates("_pdist_forward")
def pairwise_distances(c: Call, x: Term, power: float) -> Term:
    x, count = c.working(x), x.shape[0]
    pairs, rows = c.graph.iota(count * maximum(count - 1, 0) // 2), c.graph.iota(count)
    starts = rows * (2 * count - 1 - rows) // 2
    first = searched(c, starts, pairs, True) - 1
    return norm(x.take(first, 0) - x.take(pairs - starts.take(first, 0) + first + 1, 0), power)
