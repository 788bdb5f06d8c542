"""Interpolation. Each axis is resampled in turn."""

import functools
from collections.abc import Sequence

from ..._graph import Int, Term
from ..table import Call, is_float, translates

_PADDINGS = ["zeros", "border", "reflection"]


def _weights(distance: Term, mode: str, antialiases: bool) -> Term:
    if mode == "linear":
        return (1 - distance).apply("maximum", 0)
    a = -0.5 if antialiases else -0.75
    near = (distance * (a + 2) - (a + 3)) * distance * distance + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * a
    return near.where(distance < 1, far.where(distance < 2, 0))


def _nearest(c: Call, x: Term, axis: int, size: Int, scale: float | None, is_exact: bool) -> Term:
    extent = x.shape[axis]
    if not is_exact and (c.same(size, extent) or c.same(size, extent * 2)):
        return x if c.same(size, extent) else x.take(c.graph.iota(size) // 2, axis, "clip")
    at = c.graph.iota(size, "float32")
    step = at.like(1 / scale) if scale else at.like(extent) / size
    return x.take(((at + 0.5 if is_exact else at) * step).astype("int64"), axis, "clip")


def _mixed(c: Call, x: Term, axis: int, size: Int, scale: float | None, mode: str, aligns: bool, smooths: bool) -> Term:
    extent, at = x.shape[axis], c.graph.iota(size, x.dtype)
    if aligns:
        step = (x.like(extent - 1) / (size - 1)).where(x.like(size) > 1, 0)
    else:
        step = x.like(1 / scale) if scale else x.like(extent) / size
    reach = 1 if mode == "linear" else 2
    if smooths:
        stretch = step.apply("maximum", 1)
        centres = ((at + 0.5) * step).along(0, 2)
        count = (stretch * reach).op("ceil").as_extent() * 2 + 1
        taps = (centres - stretch * reach + 0.5).op("floor").apply("maximum", 0) + c.graph.iota(count, x.dtype)
        weights = _weights(((taps - centres + 0.5) / stretch).op("abs"), mode, True).where(taps < extent, 0)
        weights = (weights / weights.reduce("sum", [1])).along(axis, x.rank + 1)
        return (x.take(taps.astype("int64"), axis, "clip") * weights).reduce("sum", [axis + 1], False)
    if c.same(size, extent) and mode == "linear":
        return x
    at = at * step if aligns else (at + 0.5) * step - 0.5
    at = at.apply("maximum", 0) if mode == "linear" else at
    # The few taps are added one by one, which fuses into one kernel in any layout.
    places = [at.op("floor") + tap for tap in range(1 - reach, reach + 1)]
    terms = [
        x.take(place.astype("int64"), axis, "clip") * _weights((place - at).op("abs"), mode, False).along(axis, x.rank)
        for place in places
    ]
    return functools.reduce(Term.__add__, terms)


def _resized(c: Call, x: Term, mode: str, sizes: Sequence[Int], scales: Sequence[float | None], aligns: bool) -> Term:
    method, _, variant = mode.partition(" ")
    y = x if method == "nearest" else x.widened() if is_float(x) else x.astype("float32")
    # Only the last axis needs gathers, so it is done while the tensor is smallest. Most resizing enlarges.
    for axis, size, scale in reversed(list(zip(range(2, x.rank), c.graph.named(sizes), scales, strict=True))):
        if method == "nearest":
            y = _nearest(c, y, axis, size, scale, variant == "exact")
        else:
            y = _mixed(c, y, axis, size, scale, method, aligns, variant == "smooth")
    return y if is_float(x) or method == "nearest" else y.op("round")


def _register(name: str, mode: str) -> None:
    def with_sizes(c: Call, x: Term, sizes: Sequence[Int], *rest: object) -> Term:
        aligns, *scales = (False, *rest) if mode.startswith("nearest") else rest
        return _resized(c, x, mode, sizes, scales, bool(aligns))  # type: ignore[arg-type]

    def with_either(c: Call, x: Term, sizes: Sequence[Int] | None, *rest: Sequence[float]) -> Term:
        scales: Sequence[float | None] = rest[-1] or [None] * (x.rank - 2)
        sizes = sizes or [_scaled(c, x.shape[axis], scale) for axis, scale in enumerate(rest[-1], 2)]
        return _resized(c, x, mode, sizes, scales, len(rest) == 2 and bool(rest[0]))

    translates(name)(with_sizes)
    translates(f"{name}.vec")(with_either)


def _scaled(c: Call, extent: Int, scale: float) -> Int:
    if isinstance(extent, int):
        return int(extent * float(scale))
    return extent * int(scale) if float(scale).is_integer() else (c.graph.scalar(extent, "float64") * scale).as_extent()


for _rank, _linear in enumerate(("linear", "bilinear", "trilinear"), 1):
    _register(f"upsample_nearest{_rank}d", "nearest")
    _register(f"_upsample_nearest_exact{_rank}d", "nearest exact")
    _register(f"upsample_{_linear}{_rank}d", "linear")
_register("upsample_bicubic2d", "cubic")
_register("_upsample_bilinear2d_aa", "linear smooth")
_register("_upsample_bicubic2d_aa", "cubic smooth")


@translates("grid_sampler_2d", "grid_sampler_3d")
def grid_sample(c: Call, x: Term, grid: Term, method: int, padding: int, aligns_corners: bool) -> Term:
    return c.working(x).op(
        "image.grid_sample",
        c.working(grid).moved(-1, 1),
        method=["bilinear", "nearest", "bicubic"][method],
        layout="NCHW" if x.rank == 4 else "NCDHW",
        padding_mode=_PADDINGS[padding],
        align_corners=aligns_corners,
    )
