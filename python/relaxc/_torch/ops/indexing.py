"""Operators that read or write at positions that another tensor gives."""

from collections.abc import Sequence

from ..._graph import Int, Term
from ..table import Call, Scalar, at_least_1d, common_shape, replaced, translates
from .shapes import expand

_REDUCTIONS = {None: "update", "add": "add", "sum": "add", "mean": "add", "multiply": "mul", "prod": "mul"} | {
    "amax": "max",
    "amin": "min",
}


def _forwards(indices: Term, x: Term, axis: int) -> Term:
    """For the operators in which a negative index is an error, and does not count from the end."""
    return indices.between(0, x.shape[axis] - 1, "index")


translates("embedding")(lambda c, table, indices, *_: table.take(_forwards(indices, table, 0), 0))
translates("take")(lambda c, x, indices: x.flat().take(indices, 0))
translates("nonzero")(lambda c, x: nonzero(x).permute([1, 0]).slice(1, 0, x.rank))


def nonzero(x: Term) -> Term:
    """A row of positions for each axis."""
    found = at_least_1d(x).op("nonzero")
    return found.cast([max(x.rank, 1), found.shape[1]])


@translates("nonzero_static")
def nonzero_static(c: Call, x: Term, count: Int, fill: int) -> Term:
    found = nonzero(x).permute([1, 0]).slice(1, 0, x.rank)
    return found.pad([0, 0], [count, 0], found.like(fill)).slice(0, 0, count)


@translates("index_select")
def index_select(c: Call, x: Term, axis: int, indices: Term) -> Term:
    x = at_least_1d(x)
    return x.take(_forwards(at_least_1d(indices), x, axis), axis)


@translates("gather")
def gather(c: Call, x: Term, axis: int, indices: Term, *_: object) -> Term:
    if 0 in indices.shape:
        return c.full(indices.shape, 0)
    x = at_least_1d(x)
    return x.op("gather_elements", _forwards(at_least_1d(indices), x, axis), axis=axis)


@translates("masked_select")
def masked_select(c: Call, x: Term, mask: Term) -> Term:
    shape = common_shape(x, mask)
    return expand(c, x, shape).flat().take(nonzero(expand(c, mask, shape).flat()).at(0, 0), 0)


@translates("masked_scatter")
def masked_scatter(c: Call, x: Term, mask: Term, source: Term) -> Term:
    shape = common_shape(x, mask)
    mask, source = expand(c, mask, shape), source.flat()
    counts = (
        mask.flat().astype("int64").op("cumsum", axis=0).between(0, source.shape[0], "the number of masked elements")
    )
    chosen = c.graph.concat([source.like(0).reshape([1]), source], 0).take(counts.reshape(shape), 0)
    return chosen.where(mask, expand(c, x, shape))


def _positions(c: Call, indices: Sequence[Term | None]) -> dict[int, Term]:
    """The integers that index each axis, all of one rank. A mask stands for the positions at which it holds."""
    listed: list[Term | None] = []
    for index in indices:
        if index is not None and index.dtype in ("bool", "uint8"):
            found = nonzero(index)
            listed += [found.at(0, axis) for axis in range(index.rank)]
        else:
            listed.append(index)
    given = {axis: index.astype("int64") for axis, index in enumerate(listed) if index is not None}
    return dict(zip(given, c.aligned(*given.values()), strict=True))


def _are_adjacent(axes: Sequence[int]) -> bool:
    return axes[-1] - axes[0] == len(axes) - 1


@translates("index.Tensor", "_unsafe_index.Tensor")
def index(c: Call, x: Term, indices: Sequence[Term | None]) -> Term:
    positions = _positions(c, indices)
    if len(positions) == 1:
        [(axis, only)] = positions.items()
        return x.take(only, axis)
    axes = list(positions)
    others = [axis for axis in range(x.rank) if axis not in positions]
    picked = x.permute([*axes, *others]).op("index_tensor", list(positions.values()))
    added, before = picked.rank - len(others), axes[0] if _are_adjacent(axes) else 0
    return picked.permute([*range(added, added + before), *range(added), *range(added + before, picked.rank)])


@translates("index_put", "_unsafe_index_put", "_index_put_impl")
def index_put(c: Call, x: Term, indices: Sequence[Term | None], values: Term, accumulates: bool, *_: object) -> Term:
    values, mask = values.astype(x.dtype), indices[-1]
    is_one_mask = mask is not None and mask.dtype == "bool" and all(each is None for each in indices[:-1])
    if mask is not None and is_one_mask and all(extent == 1 for extent in values.shape):
        value = values.reshape([])
        return (x + value if accumulates else value).where(mask.along(len(indices) - 1, x.rank), x)
    positions = _positions(c, indices)
    axes = list(positions)
    # Every axis up to the last that is indexed gets an index, so that `x` itself is the operand.
    rank, whole = max(each.rank for each in positions.values()), [i for i in range(axes[-1]) if i not in positions]
    is_first = not _are_adjacent(axes)
    total = rank + len(whole)
    for place, axis in enumerate(whole):
        positions[axis] = c.graph.iota(x.shape[axis]).along(place + rank * is_first, total)
    for axis in axes if is_first else ():
        positions[axis] = positions[axis].along(rank - positions[axis].rank, total)
    shape = [*common_shape(*positions.values()), *x.shape[axes[-1] + 1 :]]
    values = expand(c, values.reshape(values.shape[max(values.rank - len(shape), 0) :]), shape)
    return x.op("index_put", [positions[axis] for axis in sorted(positions)], values, accumulate=accumulates)


@translates("put")
def put(c: Call, x: Term, indices: Term, values: Term, accumulates: bool) -> Term:
    return index_put(c, x.flat(), [indices.flat()], values.flat(), accumulates).reshape(x.shape)


@translates("index_copy")
def index_copy(c: Call, x: Term, axis: int, indices: Term, source: Term) -> Term:
    x = at_least_1d(x)
    positions = _forwards(at_least_1d(indices), x, axis)
    return index_put(c, x, [*[None] * (axis % x.rank), positions], at_least_1d(source), False)


@translates("scatter.src", "scatter.value", "scatter.reduce", "scatter.value_reduce")
def scatter(c: Call, x: Term, axis: int, indices: Term, source: Scalar, reduction: str | None = None) -> Term:
    if 0 in indices.shape:
        return x
    x, indices, updates = at_least_1d(x), at_least_1d(indices), c.graph.scalar(source, x.dtype)
    for each, extent in enumerate(indices.shape if updates.rank else ()):
        updates = updates.slice(each, 0, extent)
    updates = updates.broadcast_to(indices.shape)
    return x.op("scatter_elements", _forwards(indices, x, axis), updates, axis=axis, reduction=_REDUCTIONS[reduction])


translates("scatter_add")(lambda c, x, axis, indices, source: scatter(c, x, axis, indices, source, "add"))


@translates("scatter_reduce.two")
def scatter_reduce(
    c: Call, x: Term, axis: int, indices: Term, source: Term, reduction: str, includes_self: bool
) -> Term:
    start = x
    if not includes_self:
        is_neutral = reduction in ("sum", "mean", "prod")
        start = scatter(c, x, axis, indices, float(reduction == "prod") if is_neutral else source)
    result = scatter(c, start, axis, indices, source, reduction)
    if reduction != "mean":
        return result
    counts = scatter(c, c.full(x.shape, int(includes_self)), axis, indices, 1, "add").apply("maximum", 1)
    return result / counts if c.result.dtype.is_floating_point else result // counts


@translates("index_reduce")
def index_reduce(c: Call, x: Term, axis: int, indices: Term, source: Term, reduction: str, includes_self: bool) -> Term:
    source = at_least_1d(source)
    spread = indices.reshape(replaced([1] * source.rank, axis, source.shape[axis])).broadcast_to(source.shape)
    return scatter_reduce(c, x, axis, spread, source, reduction, includes_self)
