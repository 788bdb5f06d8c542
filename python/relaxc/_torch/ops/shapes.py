"""Operators that rearrange, cut, join or repeat a tensor."""

import itertools
from collections.abc import Sequence

from ..._graph import Int, Size, Term, maximum, minimum, select
from ..table import Call, Scalar, at_least_1d, common_shape, product, replaced, translates
from ..tensors import formula_of, memory_order, unsupported

# Slices that go to the end have this bound, or a larger one.
_ENDLESS = 2**62

translates("alias", "clone", "detach", "lift_fresh", "lift_fresh_copy", "_lazy_clone")(lambda c, x, *_: x)
translates("prims::view_of", "prims::clone", "prims::copy_strided")(lambda c, x, *_: x)
translates("_neg_view")(lambda c, x: -x)
translates("unsqueeze")(lambda c, x, axis: x.unsqueeze(axis % (x.rank + 1)))
translates("tril")(lambda c, x, diagonal: x.where(c.positions(x, -1) - c.positions(x, -2) <= diagonal, 0))
translates("triu")(lambda c, x, diagonal: x.where(c.positions(x, -1) - c.positions(x, -2) >= diagonal, 0))
translates("pixel_shuffle")(lambda c, x, factor: x.op("nn.pixel_shuffle", upscale_factor=factor))


@translates("copy", "copy_")
def copy(c: Call, target: Term, source: Scalar, *_: object) -> Term:
    """`copy_` comes only at the end of a graph, where whoever imports that makes it an update of state."""
    source = c.graph.scalar(source, c.dtype)
    return expand(c, source.reshape(source.shape[max(source.rank - target.rank, 0) :]), target.shape)


@translates("view", "_unsafe_view", "_reshape_alias", "_reshape_copy")
def reshape(c: Call, x: Term, shape: list[Int], *_: object) -> Term:
    if -1 not in shape:
        return x.reshape(shape)
    axis, own, divisors = shape.index(-1), x.shape, []
    for extent in shape[:axis] + shape[axis + 1 :]:
        own.remove(extent) if extent in own else divisors.append(extent)
    divisor, traced = product(divisors), c.traced_extent(axis)
    if isinstance(traced, int) or (isinstance(divisor, Size) and traced is not None):
        return x.reshape(replaced(shape, axis, traced))
    return x.reshape(replaced(shape, axis, product(own) // maximum(divisor, 1)))


@translates("permute", "prims::transpose")
def permute(c: Call, x: Term, axes: Sequence[int]) -> Term:
    return x.permute([axis % x.rank for axis in axes]) if x.rank > 1 else x


@translates("transpose.int", "t")
def transpose(c: Call, x: Term, first: int = 0, second: int = -1) -> Term:
    axes = list(range(max(x.rank, 1)))
    axes[first], axes[second] = axes[second], axes[first]
    return permute(c, x, axes)


@translates("squeeze", "squeeze.dim", "squeeze.dims", "prims::squeeze")
def squeeze(c: Call, x: Term, axes: Sequence[int] | int | None = None) -> Term:
    listed = range(x.rank) if axes is None else [axes] if isinstance(axes, int) else axes
    chosen = {axis % max(x.rank, 1) for axis in listed}
    return x.reshape([extent for axis, extent in enumerate(x.shape) if axis not in chosen or extent != 1])


@translates("expand")
def expand(c: Call, x: Term, shape: Sequence[Int], *_: object) -> Term:
    own = [1] * (len(shape) - x.rank) + x.shape
    wanted = [given if extent == 1 and given != -1 else extent for extent, given in zip(own, shape, strict=True)]
    return x.broadcast_to(c.graph.named(wanted))


@translates("prims::broadcast_in_dim")
def broadcast_in_dim(c: Call, x: Term, shape: Sequence[Int], axes: list[int]) -> Term:
    return expand(c, x.reshape([x.shape[axes.index(i)] if i in axes else 1 for i in range(len(shape))]), shape)


@translates("prims::split_dim")
def split_axis(c: Call, x: Term, axis: int, outer: Int) -> Term:
    return x.reshape([*x.shape[:axis], outer, x.shape[axis] // outer, *x.shape[axis + 1 :]])


@translates("prims::collapse_view", "prims::collapse")
def collapse(c: Call, x: Term, first: int, last: int) -> Term:
    return x.reshape([*x.shape[:first], product(x.shape[first : last + 1]), *x.shape[last + 1 :]])


def from_front(c: Call, index: Int, extent: Int) -> Int:
    return c.graph.simplify(select(index < 0, index + extent, index))


def _bound(c: Call, given: Int, extent: Int) -> Int:
    if isinstance(given, int) and abs(given) >= _ENDLESS:
        return extent if given > 0 else 0
    return c.graph.simplify(minimum(maximum(from_front(c, given, extent), 0), extent))


@translates("slice.Tensor")
def sliced(c: Call, x: Term, axis: int, start: Int | None, end: Int | None, step: Int) -> Term:
    axis, extent, count = axis % x.rank, x.shape[axis], c.traced_extent(axis)
    first = 0 if start is None else _bound(c, start, extent)
    last = extent if end is None else _bound(c, end, extent)
    if isinstance(count, int) and count > 0:
        # What follows relies on that count, so the axis has to be long enough.
        is_inside = isinstance(start, int) and isinstance(extent, Size) and abs(start) < _ENDLESS
        first = from_front(c, start, extent) if is_inside and start is not None else first
        last = first + (count - 1) * step + 1
    first, last = c.graph.named([first, maximum(first, last)])
    if step == 1:
        return x.slice(axis, first, last)
    return x.op("strided_slice", [axis], [first], [last], [step], assume_inbound=True)


@translates("select.int")
def selected(c: Call, x: Term, axis: int, index: Int) -> Term:
    return x.at(axis, from_front(c, index, x.shape[axis]))


@translates("slice_scatter")
def slice_scatter(c: Call, x: Term, source: Term, axis: int, start: Int | None, end: Int | None, step: Int) -> Term:
    axis, extent = axis % x.rank, x.shape[axis]
    first = 0 if start is None else _bound(c, start, extent)
    source = expand(c, source.astype(x.dtype), replaced(x.shape, axis, -1))
    if step == 1:
        return x.op("update_slice", source, first, axis=axis)
    return x.op("slice_scatter", source, first, extent if end is None else _bound(c, end, extent), step, axis=axis)


@translates("select_scatter")
def select_scatter(c: Call, x: Term, source: Term, axis: int, index: Int) -> Term:
    rows = expand(c, source.astype(x.dtype).unsqueeze(axis % x.rank), replaced(x.shape, axis, 1))
    return x.op("update_slice", rows, from_front(c, index, x.shape[axis]), axis=axis % x.rank)


@translates("split_with_sizes")
def split_with_sizes(c: Call, x: Term, sizes: Sequence[Int], axis: int) -> list[Term]:
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [x.slice(axis % x.rank, first, last) for first, last in bounds]


@translates("split.Tensor", "unsafe_split.Tensor")
def split(c: Call, x: Term, size: Int, axis: int) -> list[Term]:
    whole = len(c.node.meta["val"]) - 1
    return split_with_sizes(c, x, [*[size] * whole, x.shape[axis] - size * whole], axis)


@translates("unbind.int")
def unbind(c: Call, x: Term, axis: int) -> list[Term]:
    return [x.at(axis, i) for i in range(x.shape[axis])]


@translates("cat", "prims::cat")
def concatenate(c: Call, parts: Sequence[Term], axis: int) -> Term:
    kept = [part.astype(c.dtype) for part in parts if part.rank == c.result.ndim]
    shape = common_shape(*kept)
    axis %= len(shape)
    fitted = [part.cast(replaced(shape, axis, part.shape[axis])) for part in kept]
    return c.graph.concat([part for part in fitted if part.shape[axis] != 0] or fitted[:1], axis)


@translates("stack")
def stack(c: Call, parts: Sequence[Term], axis: int) -> Term:
    return concatenate(c, [part.unsqueeze(axis % (part.rank + 1)) for part in parts], axis)


@translates("flip", "prims::rev")
def flip(c: Call, x: Term, axes: Sequence[int]) -> Term:
    for axis in axes if x.rank else ():
        x = x.op("flip", axis=axis)
    return x


@translates("roll")
def roll(c: Call, x: Term, shifts: Sequence[Int], axes: Sequence[int]) -> Term:
    y = at_least_1d(x) if axes else x.flat()
    for shift, axis in zip(shifts, [axis % y.rank for axis in axes] or [0], strict=True):
        extent = y.shape[axis]
        cut = c.graph.simplify(-shift % maximum(extent, 1))
        y = c.graph.concat([y.slice(axis, cut, extent), y.slice(axis, 0, cut)], axis).cast(y.shape) if cut != 0 else y
    return y.reshape(x.shape)


@translates("repeat")
def repeat(c: Call, x: Term, counts: Sequence[Int]) -> Term:
    pairs = list(zip(counts, [1] * (len(counts) - x.rank) + x.shape, strict=True))
    spread = [[count] if extent == 1 else [extent] if count == 1 else [count, extent] for count, extent in pairs]
    own = [[1] if extent == 1 else [extent] if count == 1 else [1, extent] for count, extent in pairs]
    copies = x.reshape([*itertools.chain(*own)]).broadcast_to([*itertools.chain(*spread)])
    return copies.reshape([count * extent for count, extent in pairs])


def _widths(x: Term, padding: Sequence[Int]) -> list[Int]:
    """PyTorch lists the last axis first."""
    pairs = [padding[i : i + 2] for i in range(0, len(padding), 2)]
    return [0] * (2 * x.rank - len(padding)) + [width for pair in reversed(pairs) for width in pair]


@translates("constant_pad_nd")
def constant_pad(c: Call, x: Term, padding: Sequence[Int], value: Scalar) -> Term:
    widths = _widths(x, padding)
    if all(isinstance(width, int) for width in widths) and isinstance(value, int | float) and float(value) == value:
        return x.op("nn.pad", pad_width=widths, pad_value=float(value)) if any(widths) else x
    for axis, extent in enumerate(x.shape):
        x = x.slice(axis, maximum(-widths[2 * axis], 0), extent + minimum(widths[2 * axis + 1], 0))
    added = [maximum(width, 0) for width in widths]
    return x.pad(added[::2], added[1::2], x.like(value))


def _copying_pad(c: Call, x: Term, padding: Sequence[Int], mode: str) -> Term:
    widths = _widths(x, padding)
    if all(isinstance(width, int) for width in widths):
        return x.op("nn.pad", pad_width=widths, pad_mode=mode)
    for axis in range(x.rank - len(padding) // 2, x.rank):
        extent = x.shape[axis]
        at = c.graph.iota(extent + widths[2 * axis] + widths[2 * axis + 1]) - widths[2 * axis]
        x = x.take(at if mode == "replicate" else extent - 1 - (extent - 1 - at.op("abs")).op("abs"), axis, "clip")
    return x


for _rank in (1, 2, 3):
    translates(f"reflection_pad{_rank}d")(lambda c, x, padding: _copying_pad(c, x, padding, "reflect"))
    translates(f"replication_pad{_rank}d")(lambda c, x, padding: _copying_pad(c, x, padding, "replicate"))


@translates("unfold")
def unfold(c: Call, x: Term, axis: int, size: Int, step: Int) -> Term:
    if x.rank == 0:
        return x.broadcast_to([size])
    axis %= x.rank
    starts = c.graph.iota((x.shape[axis] - size) // step + 1).along(0, 2) * step
    return x.take(starts + c.graph.iota(size), axis, "clip").moved(axis + 1, -1)


@translates("diagonal")
def diagonal(c: Call, x: Term, offset: int, first: int, second: int) -> Term:
    first, second = first % x.rank, second % x.rank
    steps = c.graph.iota(maximum(minimum(x.shape[first] + min(offset, 0), x.shape[second] - max(offset, 0)), 0))
    others = [axis for axis in range(x.rank) if axis not in (first, second)]
    rows = x.permute([first, second, *others]).op("index_tensor", [steps - min(offset, 0), steps + max(offset, 0)])
    return rows.moved(0, -1)


@translates("diagonal_scatter")
def diagonal_scatter(c: Call, x: Term, source: Term, offset: int, first: int, second: int) -> Term:
    if 0 in source.shape:
        return x
    rows, columns = c.positions(x, first), c.positions(x, second)
    along, across = (first, second) if offset >= 0 else (second, first)
    spread = source.astype(x.dtype).take(c.graph.iota(x.shape[along]), source.rank - 1, "clip")
    along, across = along % x.rank, across % x.rank
    return spread.moved(-1, along - (across < along)).unsqueeze(across).where((columns - rows).eq(offset), x)


def _memory(c: Call, x: Term) -> tuple[Term, list[int]]:
    """The storage of the first argument, and the order of its axes there."""
    traced = c.traced(0)
    order = memory_order(traced)
    spare = formula_of(traced.untyped_storage().size() - traced.numel() * traced.element_size())
    if order is None or (spare if isinstance(spare, int) else spare.expand()) != 0:
        raise unsupported("its input is only a part of its storage")
    return permute(c, x, order).flat(), order


def _addresses(c: Call, shape: Sequence[Int], strides: Sequence[Int], offset: Int | None) -> Term:
    at = c.graph.scalar(0 if offset is None else offset, "int64")
    for axis, (extent, stride) in enumerate(zip(shape, strides, strict=True)):
        at = at + c.graph.iota(extent).along(axis, len(shape)) * stride
    return at


@translates("as_strided", "prims::as_strided")
def as_strided(c: Call, x: Term, shape: Sequence[Int], strides: Sequence[Int], offset: Int | None) -> Term:
    return _memory(c, x)[0].take(_addresses(c, shape, strides, offset), 0)


@translates("as_strided_scatter", "prims::as_strided_scatter")
def as_strided_scatter(
    c: Call, x: Term, source: Term, shape: Sequence[Int], strides: Sequence[Int], offset: Int | None
) -> Term:
    memory, order = _memory(c, x)
    written = memory.op("scatter_elements", _addresses(c, shape, strides, offset).flat(), source.astype(x.dtype).flat())
    return permute(c, written.reshape([x.shape[axis] for axis in order]), [order.index(i) for i in range(x.rank)])
