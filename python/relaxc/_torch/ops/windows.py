"""Convolutions and pools."""

import functools
from collections.abc import Sequence

from ..._graph import Int, Term
from ..table import Call, is_float, per_axis, product, translates

Ints = Sequence[int]


@translates("convolution")
def convolution(
    c: Call,
    x: Term,
    weight: Term,
    bias: Term | None,
    strides: Ints,
    padding: Ints,
    dilation: Ints,
    is_transposed: bool,
    output_padding: Ints,
    groups: int,
) -> Term:
    rank = x.rank - 2
    padding, dilation = per_axis(padding, rank), per_axis(dilation, rank)
    attrs = {"strides": per_axis(strides, rank), "padding": padding * 2, "dilation": dilation, "groups": groups}
    x, weight = c.working(x), c.working(weight)
    if is_transposed:
        y = x.op(f"nn.conv{rank}d_transpose", weight, output_padding=per_axis(output_padding, rank), **attrs)
    else:
        y = x.op(f"nn.conv{rank}d", weight, **attrs)
        for axis in range(rank):  # The kernel has checked that a window fits.
            c.graph.assume(x.shape[2 + axis] + 2 * padding[axis] > (weight.shape[2 + axis] - 1) * dilation[axis])
    return y if bias is None else y + c.working(bias).along(1, y.rank)


def _pooled(operator: str, x: Term, rank: int, **attrs: object) -> Term:
    """`x` may lack the axis of the batch."""
    is_batch = x.rank == rank + 2
    y = (x if is_batch else x.unsqueeze(0)).op(f"nn.{operator}{rank}d", **attrs)
    return y if is_batch else y.at(0, 0)


def _window(rank: int, sizes: Ints, strides: Ints, padding: Ints, rounds_up: bool) -> dict[str, object]:
    sizes, strides, padding = (per_axis(each, rank) for each in (sizes, strides or sizes, padding))
    return {"pool_size": sizes, "strides": strides, "padding": padding * 2, "ceil_mode": bool(rounds_up)}


def max_pool(rank: int, c: Call, x: Term, sizes: Ints, strides: Ints, padding: Ints, dilation: Ints, up: bool) -> Term:
    return _pooled("max_pool", x, rank, dilation=per_axis(dilation, rank), **_window(rank, sizes, strides, padding, up))


def peaks_of(c: Call, x: Term, taps: Sequence[Term], are_inside: Sequence[Term]) -> tuple[Term, Term]:
    """The greatest element of each window, and its first position in its plane.

    Each of `taps` is [window, tap], for one of the last axes of `x`. Only those that `are_inside` count.
    """
    first = x.rank - len(taps)
    rank, extents = first + 2 * len(taps), x.shape[first:]
    position, is_inside = c.graph.scalar(0, "int64"), c.graph.scalar(True, "bool")
    for axis, (at, inside) in enumerate(zip(taps, are_inside, strict=True)):
        x = x.take(at, first + 2 * axis, "clip")
        position = position * extents[axis] + at.along(first + 2 * axis, rank)
        is_inside = is_inside & inside.along(first + 2 * axis, rank)
    over = list(range(first + 1, rank, 2))
    peaks = x.where(is_inside, float("-inf")).reduce("max", over)
    positions = position.where((x.eq(peaks) | x.ne(x)) & is_inside, product(extents)).reduce("min", over, False)
    return peaks.reshape(positions.shape), positions


def max_pool_with_indices(
    rank: int, c: Call, x: Term, sizes: Ints, strides: Ints, padding: Ints, dilation: Ints, rounds_up: bool
) -> tuple[Term, Term]:
    peaks = max_pool(rank, c, x, sizes, strides, padding, dilation, rounds_up)
    windows = zip(*(per_axis(each, rank) for each in (sizes, strides or sizes, padding, dilation)), strict=True)
    taps = [
        c.graph.iota(count).along(0, 2) * stride + c.graph.iota(size) * gap - before
        for count, (size, stride, before, gap) in zip(peaks.shape[-rank:], windows, strict=True)
    ]
    are_inside = [(at >= 0) & (at < extent) for at, extent in zip(taps, x.shape[-rank:], strict=True)]
    return peaks, peaks_of(c, x, taps, are_inside)[1]


def average_pool(
    rank: int,
    c: Call,
    x: Term,
    sizes: Ints,
    strides: Ints,
    padding: Ints,
    rounds_up: bool,
    counts_padding: bool,
    divisor: int | None = None,
) -> Term:
    x, window = c.working(x), _window(rank, sizes, strides, padding, rounds_up)
    if not divisor:
        return _pooled("avg_pool", x, rank, count_include_pad=counts_padding, **window)
    total = _pooled("avg_pool", x if is_float(x) else x.astype("float64"), rank, count_include_pad=False, **window)
    windows = zip(*(per_axis(each, rank) for each in (sizes, strides or sizes, padding)), strict=True)
    for axis, (size, stride, before) in enumerate(windows, x.rank - rank):
        starts = c.positions(total, axis) * stride - before
        total = total * total.like((starts + size).apply("minimum", x.shape[axis]) - starts.apply("maximum", 0))
    return (total if is_float(x) else total.op("round").astype(x.dtype)) / divisor


def adaptive_average_pool(rank: int, c: Call, x: Term, sizes: Sequence[Int]) -> Term:
    x, sizes = c.working(x), list(sizes) * (rank // len(sizes))
    if all(size == 1 for size in sizes):
        return x.reduce("mean", range(x.rank - rank, x.rank))
    if sizes == x.shape[-rank:]:
        return x
    if all(isinstance(size, int) for size in sizes):
        return _pooled("adaptive_avg_pool", x, rank, output_size=sizes)
    for axis, size in enumerate(sizes, x.rank - rank):
        taps, is_inside = _adaptive_taps(c, x.shape[axis], size)
        weights = x.like(is_inside) / x.like(is_inside).reduce("sum", [1])
        terms = x.take(taps, axis, "clip") * weights.along(axis, x.rank + 1)
        x = terms.where(is_inside.along(axis, x.rank + 1), 0).reduce("sum", [axis + 1], False)
    return x


def _adaptive_taps(c: Call, extent: Int, count: Int) -> tuple[Term, Term]:
    windows = c.graph.iota(count).along(0, 2)
    taps = windows * extent // count + c.graph.iota(extent // count + 2)
    return taps, taps * count < (windows + 1) * extent


def adaptive_max_pool(rank: int, c: Call, x: Term, sizes: Sequence[Int]) -> tuple[Term, Term]:
    pairs = zip(x.shape[-rank:], list(sizes) * (rank // len(sizes)), strict=True)
    taps, are_inside = zip(*(_adaptive_taps(c, extent, size) for extent, size in pairs), strict=True)
    return peaks_of(c, x, taps, are_inside)


for _rank in (1, 2, 3):
    for _names, _translator in (
        (["max_pool{}d"], max_pool),
        (["max_pool{}d_with_indices"], max_pool_with_indices),
        (["avg_pool{}d"], average_pool),
        (["adaptive_avg_pool{}d", "_adaptive_avg_pool{}d"], adaptive_average_pool),
        (["adaptive_max_pool{}d"], adaptive_max_pool),
    ):
        translates(*(name.format(_rank) for name in _names))(functools.partial(_translator, _rank))
