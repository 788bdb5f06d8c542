"""Sorts, and what follows from the order of elements: ranks, searches, running extremes and distinct values."""

import math
from collections.abc import Callable, Sequence

from ..._graph import Int, Term, maximum
from ..table import Call, Scalar, at_least_1d, product, replaced, translates
from .indexing import nonzero
from .loops import bit_length, counted, greatest


def _comparable(x: Term) -> Term:
    return at_least_1d(x.astype("uint8") if x.dtype == "bool" else x.widened())


def ordered(x: Term, axis: int, is_descending: bool = False, count: Int | None = None) -> list[Term]:
    x = _comparable(x)
    return x.sorted(axis % x.rank, x.shape[axis] if count is None else count, is_descending)


translates("sort")(lambda c, x, axis, is_descending: ordered(x, axis, is_descending))
translates("sort.stable")(lambda c, x, is_stable, axis, is_descending: ordered(x, axis, is_descending))


@translates("topk")
def top_k(c: Call, x: Term, count: Int, axis: int, takes_largest: bool, *_: object) -> list[Term]:
    extent = at_least_1d(x).shape[axis]
    c.graph.require((count >= 0) & (count <= extent), "topk cannot take {} of {} elements", [count, extent])
    return ordered(x, axis, takes_largest, c.graph.named([count])[0] if x.rank else 1)


# ---- The element of some rank ----


def _picked(sort: Sequence[Term], rank: Term, axis: int, keeps_axis: bool) -> list[Term]:
    picks = [each.op("gather_elements", rank.broadcast_to(replaced(each.shape, axis, 1)), axis=axis) for each in sort]
    return picks if keeps_axis else [each.at(axis, 0) for each in picks]


@translates("kthvalue")
def kth_value(c: Call, x: Term, k: Int, axis: int, keeps_axis: bool) -> list[Term]:
    rank = c.graph.scalar(k, "int64").between(1, at_least_1d(x).shape[axis], "k") - 1
    return _picked(ordered(x, axis), rank, axis, keeps_axis)


def _median(c: Call, x: Term, axis: int, keeps_axis: bool, skips_nan: bool) -> list[Term]:
    sort = ordered(x, axis)
    numbers, extent = sort[0].eq(sort[0]).astype("int64").reduce("sum", [axis]), sort[0].shape[axis]
    middle = (numbers - 1).apply("maximum", 0) // 2
    return _picked(sort, middle if skips_nan else middle.where(numbers.eq(extent), numbers), axis, keeps_axis)


def _register_median(name: str, skips_nan: bool) -> None:
    translates(f"{name}.dim")(lambda c, x, axis, keeps_axis: _median(c, x, axis, keeps_axis, skips_nan))
    translates(name)(
        lambda c, x: c.full([], math.nan) if 0 in x.shape else _median(c, x.flat(), 0, False, skips_nan)[0]
    )


_register_median("median", False)
_register_median("nanmedian", True)


@translates("mode")
def mode(c: Call, x: Term, axis: int, keeps_axis: bool) -> list[Term]:
    sort = ordered(x, axis)
    at = c.positions(sort[0], axis)
    starts = at.where(sort[0].ne(sort[0].take(at.flat() - 1, axis, "clip")), 0)
    lengths = at - _running(c, [starts], axis, lambda a, b: [a.apply("maximum", b)])[0]
    return _picked(sort, lengths.op("argmax", axis=axis, keepdims=True), axis, keeps_axis)


# ---- Running totals of other things than sums and products ----


def _running(c: Call, state: Sequence[Term], axis: int, joined: Callable[..., Sequence[Term]]) -> list[Term]:
    """`joined` takes the tensors of one stretch and then those of the next. Each step doubles the stretches."""
    at = c.positions(state[0], axis)

    def step(i: Int, *later: Term) -> list[Term]:
        before = at - at.like(1).apply("left_shift", i)
        both = joined(*(each.take(before.flat(), axis, "clip") for each in later), *later)
        return [new.where(before >= 0, old) for new, old in zip(both, later, strict=True)]

    return counted(c, bit_length(c, maximum(state[0].shape[axis] - 1, 0)), state, step)


def _running_extreme(c: Call, x: Term, axis: int, comparison: str) -> list[Term]:
    def joined(earlier: Term, earlier_at: Term, later: Term, later_at: Term) -> list[Term]:
        wins = later.apply(comparison, earlier) | later.ne(later)
        return [later.where(wins, earlier), later_at.where(wins, earlier_at)]

    x = _comparable(x)
    return _running(c, [x, c.positions(x, axis).broadcast_to(x.shape)], axis, joined)


translates("cummax")(lambda c, x, axis: _running_extreme(c, x, axis, "greater_equal"))
translates("cummin")(lambda c, x, axis: _running_extreme(c, x, axis, "less_equal"))
translates("logcumsumexp", "_logcumsumexp")(
    lambda c, x, axis: _running(c, [_comparable(x)], axis, lambda a, b: [a.apply("log_add_exp", b)])[0]
)


# ---- Searches ----


def searched(c: Call, bounds: Term, values: Term, passes_equal: bool) -> Term:
    """Bisects the last axis of `bounds`, which is a vector or has a row for each row of `values`."""
    count = bounds.shape[-1]

    def step(_: Int, first: Term, end: Term) -> list[Term]:
        middle = (first + end) // 2
        at = middle.apply("minimum", count - 1)
        bound = bounds.take(at, 0, "clip") if bounds.rank == 1 else bounds.op("gather_elements", at, axis=-1)
        is_before = (bound > values if passes_equal else bound >= values) | first.eq(end)
        return [first.where(is_before, middle + 1), middle.where(is_before, end)]

    return counted(c, bit_length(c, count), [c.full(values.shape, each, "int64") for each in (0, count)], step)[0]


@translates("searchsorted.Tensor", "searchsorted.Scalar")
def search_sorted(
    c: Call, bounds: Term, values: Scalar, _: bool, is_right: bool, side: str | None = None, order: Term | None = None
) -> Term:
    bounds = bounds if order is None else bounds.op("gather_elements", order, axis=-1)
    dtype = c.promoted(0, 1)
    return searched(c, bounds.astype(dtype), c.graph.scalar(values, dtype), is_right or side == "right")


translates("bucketize.Tensor", "bucketize.Scalar")(lambda c, x, bounds, *how: search_sorted(c, bounds, x, *how))


@translates("repeat_interleave.Tensor")
def repeated_positions(c: Call, counts: Term, total: Int | None) -> Term:
    counts = counts.between(0, 2**48, "a number of repeats")
    at = c.graph.iota(counts.reduce("sum", [0]).as_extent())
    return searched(c, counts.op("cumsum", axis=0), at if total is None else at.cast([total]), True)


# ---- Distinct values, and how often they occur ----


def _tally(c: Call, bins: Term, count: Int, weights: Term) -> Term:
    zeros = c.full([count], 0, weights.dtype)
    return zeros.op("scatter_elements", bins, weights.broadcast_to(bins.shape), reduction="add")


def _runs(c: Call, x: Term, axis: int) -> tuple[Term, Term, Term]:
    """The first slice of each run of equal ones, the run that each slice is in, and the lengths of the runs."""
    at, others = c.graph.iota(x.shape[axis]), [each for each in range(x.rank) if each != axis]
    differs = x.ne(x.take(at - 1, axis, "clip")).astype("uint8")
    is_start = (differs.reduce("max", others, False) if others else differs).ne(0) | at.eq(0)
    starts, runs = nonzero(is_start).at(0, 0), is_start.astype("int64").op("cumsum", axis=0) - 1
    return x.take(starts, axis), runs, _tally(c, runs, starts.shape[0], runs.like(1))


def _distinct(c: Call, x: Term, axis: int | None, sorts: bool) -> list[Term]:
    along = axis % x.rank if axis else 0
    slices = _comparable(x.flat() if axis is None else x)
    order = c.graph.iota(slices.shape[along])
    if sorts:
        keys = slices.moved(along, 0)
        keys = keys.reshape([keys.shape[0], product(keys.shape[1:])])

        def by_column(i: Int, order: Term) -> list[Term]:
            return [order.take(ordered(keys.at(1, keys.shape[1] - 1 - i).take(order, 0), 0)[1], 0)]

        [order] = counted(c, keys.shape[1], [order], by_column)
    values, runs, counts = _runs(c, slices.take(order, along), along)
    runs = runs.op("scatter_elements", order, runs)
    results = [values, runs.reshape(x.shape) if axis is None else runs, counts]
    # PyTorch leaves empty what was not asked for.
    pairs = zip(results, c.node.meta["val"], strict=False)
    return [c.full(traced.shape, 0) if _is_empty(traced.shape) else result for result, traced in pairs]


def _is_empty(shape: Sequence[object]) -> bool:
    return all(isinstance(extent, int) for extent in shape) and 0 in shape


translates("_unique", "_unique2")(lambda c, x, *_: _distinct(c, x, None, True))
translates("unique_dim")(lambda c, x, axis, *_: _distinct(c, x, axis, True))
translates("unique_consecutive")(lambda c, x, _, __, axis: _distinct(c, x, axis, False))


@translates("bincount")
def count_bins(c: Call, x: Term, weights: Term | None, least: Int) -> Term:
    bins = x.between(0, 2**48, "a bin")
    return _tally(c, bins, maximum(greatest(bins + 1), least), c.working(1 if weights is None else weights))


@translates("histc")
def histogram(c: Call, x: Term, count: int, least: Scalar, most: Scalar) -> Term:
    x = c.working(x).flat()
    low, high = (x.reduce("min", [0]), x.reduce("max", [0])) if least == most else (x.like(least), x.like(most))
    low, high = low - x.like(low.eq(high)), high + x.like(low.eq(high))
    bins = ((x - low) * count / (high - low)).astype("int64").apply("maximum", 0).apply("minimum", count - 1)
    return _tally(c, bins, count, ((x >= low) & (x <= high)).astype("int64"))
