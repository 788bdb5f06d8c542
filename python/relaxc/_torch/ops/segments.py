"""Reductions over stretches of rows: bags of embeddings, and segments."""

import math

from ..._graph import Int, Term
from ..table import Call, Scalar, replaced, translates
from .distances import norm
from .ordering import searched

_BAG_MODES = ("sum", "mean", "max")
_SCATTERS = {
    "sum": ("add", 0),
    "mean": ("add", 0),
    "prod": ("mul", 1),
    "max": ("max", -math.inf),
    "min": ("min", math.inf),
}


def _gathered(c: Call, rows: Term, segments: Term, count: Int, axis: int, start: Scalar, how: str) -> Term:
    """Reduces the `rows` of each of `segments`, which end at `axis`. A row of the segment `count` is in none."""
    spread = segments.along(0, rows.rank).broadcast_to(rows.shape)
    totals = c.full(replaced(rows.shape, axis, count + 1), start, rows.dtype)
    return totals.op("scatter_elements", spread, rows, axis=axis, reduction=how).slice(axis, 0, count)


@translates("embedding_bag.padding_idx", "embedding_bag")
def embedding_bag(
    c: Call,
    table: Term,
    indices: Term,
    starts: Term,
    _: bool,
    mode: int,
    __: bool,
    weights: Term | None,
    has_end: bool,
    padding: int | None = None,
) -> list[Term | None]:
    """The other results are for the gradient."""
    count, reduction = starts.shape[0] - int(has_end), _BAG_MODES[mode]
    bags = searched(c, starts.astype("int64"), c.graph.iota(indices.shape[0]), True) - 1
    bags = bags if padding is None else bags.where(indices.ne(padding % table.shape[0]), count)
    rows = c.working(table.take(indices.between(0, table.shape[0] - 1, "index"), 0))
    rows = rows if weights is None else rows * c.working(weights).along(0, 2)
    how, start = _SCATTERS[reduction]
    totals = _gathered(c, rows, bags, count, 0, start, how)
    if reduction != "sum":
        sizes = _gathered(c, c.full([rows.shape[0], 1], 1, rows.dtype), bags, count, 0, 0, "add")
        totals = (totals / sizes if reduction == "mean" else totals).where(sizes > 0, 0)
    return [totals, None, None, None]


@translates("embedding_renorm")
def embedding_renorm(c: Call, table: Term, indices: Term, most: float, power: float) -> Term:
    table, at = c.working(table), indices.flat()
    rows = table.take(at, 0)
    lengths = norm(rows, power).unsqueeze(1)
    return table.op("index_put", [at], (rows * most / (lengths + 1e-7)).where(lengths > most, rows))


@translates("segment_reduce")
def segment_reduce(
    c: Call,
    x: Term,
    reduction: str,
    lengths: Term | None,
    _: None,
    bounds: Term,
    axis: int,
    __: bool,
    initial: Scalar | None,
) -> Term:
    x, axis = c.working(x), axis % x.rank
    if lengths is not None:
        bounds = lengths.pad(replaced([0] * lengths.rank, -1, 1), [0] * lengths.rank, lengths.like(0)).op(
            "cumsum", axis=-1
        )
    count, at = bounds.shape[-1] - 1, c.graph.iota(x.shape[axis]).broadcast_to(x.shape[: axis + 1])
    segments = (searched(c, bounds.astype("int64"), at, True) - 1) % (count + 1)
    how, start = _SCATTERS[reduction]
    totals = _gathered(c, x, segments, count, axis, start if initial is None else initial, how)
    if reduction != "mean":
        return totals
    sizes = x.like(bounds.slice(axis, 1, count + 1) - bounds.slice(axis, 0, count)).along(0, x.rank)
    return totals / (sizes if initial is None else sizes.apply("maximum", 1))
