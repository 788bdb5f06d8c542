"""Motifs that move elements, or look them up."""

import numpy as np

from .builder import need
from .maps import partner
from .models import BOOL, END, I32, I64, ints, onnx_type


def transpose(g):
    x = g.pick(lambda x: x.rank > 1)
    usual = {3: [[0, 2, 1], [1, 0, 2]], 4: [[0, 2, 3, 1], [0, 3, 1, 2], [0, 2, 1, 3], [0, 1, 3, 2]]}.get(x.rank)
    return g.op(
        "Transpose", x, perm=g.r.choice(usual) if usual and g.chance(0.6) else g.r.sample(range(x.rank), x.rank)
    )


def reshape(g):
    x, axis = g.pick_axis()
    axis %= x.rank
    how = g.r.choice(["merge", "merge", "split", "split", "flatten", "unsqueeze", "squeeze", "swap", "like"])
    if how == "flatten":
        return g.op("Flatten", x, axis=axis)
    if how == "unsqueeze":
        return g.op("Unsqueeze", x, ints(g.r.randint(-x.rank - 1, x.rank)))
    if how == "squeeze":
        need(1 in g.dims(x))
        return g.op("Squeeze", x, ints(g.dims(x).index(1)))
    if how == "like":
        size = [x.values[p].size for p in g.points]
        other = g.pick(lambda y: g.dims(y) != g.dims(x) and [y.values[p].size for p in g.points] == size)
        return g.op("Reshape", x, g.op("Shape", other, any_value=True), allowzero=1)
    if how == "split":
        size = g.static(x, axis)
        first = g.r.choice([k for k in range(1, size + 1) if size % k == 0])
        middle, rest = [first, -1 if g.chance(0.3) else size // first], axis + 1
    else:
        need(axis + 1 < x.rank)
        middle, rest = [-1] if how == "merge" else [g.extent(x, axis + 1), g.extent(x, axis)], axis + 2
    g.avoid_empty(x, axis)
    return g.op("Reshape", x, g.vector(*[0] * axis, *middle, *[g.extent(x, a) for a in range(rest, x.rank)]))


def crop(g):
    """Changes a symbolic extent, so that its formula grows."""
    x = g.pick(lambda x: any(isinstance(d, tuple) for d in g.dims(x)))
    axis = [a for a, d in enumerate(g.dims(x)) if isinstance(d, tuple)][-1]

    def part(low, high, step=1):
        return g.op("Slice", x, ints(low), ints(high), ints(axis), ints(step))

    how = g.r.choice(["ends", "ends", "pair", "pair", "halves", "pad", "reverse"])
    if how == "ends":
        return part(*g.r.choice([(1, END), (0, -1), (1, -1), (2, -2), (-5, END), (0, 6), (1, END, 2), (0, -1, 2)]))
    if how == "pair":
        first, second = g.r.choice(
            [((1, END), (0, -1)), ((0, -1, 2), (1, END, 2)), ((2, END), (1, -1)), ((0, END), (-1, END))]
        )
        return g.op("Xor" if x.dtype == BOOL else "Sub", part(*first), part(*second))
    if how == "halves":
        cut = g.r.choice([1, 2, -1, -3])
        return g.op("Concat", part(cut, END), part(0, g.r.choice([cut, 1, -1])), axis=axis)
    if how == "reverse":
        return part(g.r.choice([-1, -2, 3]), g.r.choice([-END, 0]), g.r.choice([-1, -2]))
    return g.op(
        "Pad", x, ints(g.r.randint(0, 2), g.r.randint(0, 2)), None, ints(axis), mode=g.r.choice(["constant", "edge"])
    )


def slice_(g):
    x = g.pick(lambda x: x.rank > 0)
    axes = g.r.sample(range(x.rank), min(x.rank, g.r.choice([1, 1, 2])))
    rows = []
    for axis in axes:
        size, step = x.values[0].shape[axis], g.r.choice([1, 1, 1, 1, 2, 3, -1, -1, -2])
        low = g.r.choice([0, 0, 1, 2, size // 2, -1, -3, -size - 2])
        high = g.r.choice([END, END, -1, -2, size // 2 + 1, size - 1, size + 3, 1, 4])
        rows.append((low, high, axis, step) if step > 0 else (min(high, 1000), g.r.choice([low, -END]), axis, step))
    return g.op("Slice", x, *(ints(*column) for column in zip(*rows, strict=True)))


def split(g):
    x, axis = g.pick_axis()
    if g.chance(0.4):
        count = g.r.choice([2, 3])
        return g.op("Split", x, axis=axis, num_outputs=count, outputs=count)
    first = g.r.randint(0, g.static(x, axis))
    return g.op("Split", x, ints(first, g.static(x, axis) - first), axis=axis, outputs=2)


def concat(g):
    x, axis = g.pick_axis()
    axis = 1 if x.rank == 4 and g.chance(0.5) else axis % x.rank

    def others(y):
        return g.dims(y)[:axis] + g.dims(y)[axis + 1 :]

    parts = [y for y in g.pool if y.is_finite and (y.dtype, y.rank, others(y)) == (x.dtype, x.rank, others(x))]
    parts = [x, *g.r.choices(parts, k=g.r.choice([1, 1, 2, 3]))]
    if g.chance(0.35):
        dims = g.dims(x)
        dims[axis] = g.r.choice([0, 1, 3, 8] + ["m"] * isinstance(dims[axis], tuple))
        parts[1] = g.input(dims, x.dtype)
    g.r.shuffle(parts)
    return g.op("Concat", *parts, axis=axis)


def pad(g):
    x = g.pick(lambda x: x.rank > 0)
    mode = g.r.choice(["constant", "constant", "constant", "reflect", "edge", "wrap"])
    axes = [2, 3] if x.rank == 4 and g.chance(0.6) else g.r.sample(range(x.rank), g.r.randint(1, min(2, x.rank)))
    widths = [g.r.choice([0, 1, 1, 2, 3] + [-1] * (mode == "constant")) for _ in axes * 2]
    for p, (axis, width) in ((p, pair) for p in g.points for pair in zip(axes * 2, widths, strict=True)):
        size = x.values[p].shape[axis]
        need(width >= 0 or size >= 2)  # ONNX leaves the rest open.
    fill = g.random((), x.dtype) if mode == "constant" and g.chance(0.5) else None
    return g.op("Pad", x, ints(*widths), fill, ints(*axes), mode=mode)


def gather(g):
    x, axis = g.pick_axis()
    size = g.dims(x)[axis]
    least = size if isinstance(size, int) else min(size[p] for p in g.points if size[p])
    need(least > 0)
    dtype, how = g.r.choice([I64, I64, I32]), g.r.choice(["constant", "constant", "input", "elements", "scatter", "nd"])

    def indices(shape):
        return np.asarray(g.rng.integers(-least, least, shape), dtype)

    if how == "constant":
        return g.op("Gather", x, indices(g.r.choice([(), (), (1,), (3,), (9,), (2, 2)])), axis=axis)
    if how == "input":
        return g.op("Gather", x, g.input(g.r.choice([[], ["m"], [4], ["b", 2]]), dtype, indices), axis=axis)
    if how == "nd":
        need(axis == 0)
        rows = g.rng.permutation(least)[:3].reshape(-1, 1)
        taken = g.op("GatherND", x, rows)
        return taken if g.chance(0.3) else g.op("ScatterND", x, rows[::-1].copy(), taken)
    places = g.input(g.dims(x), dtype, indices)
    if how == "elements":
        return g.op("GatherElements", x, places, axis=axis)
    return g.op("ScatterElements", x, places, x, axis=axis, reduction=g.r.choice(["add", "max", "min"]))


def computed_index(g):
    """Looks up positions that are computed from integer data, as hashed embeddings and bucketed positions do."""
    x, axis = g.pick_axis()
    size, dtype = g.static(x, axis), g.r.choice([I32, I64, I64])
    found = [y for y in g.pool if y.dtype == dtype and y.rank < 3]
    n = g.r.choice(found) if found and g.chance(0.6) else g.input(g.r.choice([["m"], ["b", "m"], [9]]), dtype)
    for _ in range(g.r.randint(1, 3)):
        kind = g.r.choice(["Add", "Sub", "Mul", "Mul", "Div", "Mod", "Min", "Max", "Abs"])
        number = 1103515245 if kind == "Mul" and g.chance(0.15) else g.r.choice([2, 3, 4, 7, -2, -3, size])
        fmod = g.r.randint(0, 1) if kind == "Mod" else None
        n = g.op(kind, n, *[number] * (kind != "Abs"), fmod=fmod, any_value=True)
    n = (
        g.op("Mod", n, size, fmod=int(g.chance(0.3)))
        if g.chance(0.6)
        else g.op("Clip", n, -size * g.r.randint(0, 1), size - 1)
    )
    return g.op("Gather", x, n, axis=axis)


def overflowing(g):
    """Integer arithmetic that wraps, on data, positions or extents, and then a use that an optimiser reasons about."""
    x, axis = g.pick_axis()
    dtype, source = g.r.choice([I32, I64]), g.r.choice(["data", "data", "positions", "extent"])
    if source == "data":
        n = g.input(g.r.choice([["m"], ["b", "m"], [9]]), dtype)
    else:
        n = g.op("Shape", x, start=axis % x.rank, end=axis % x.rank + 1, any_value=True)
        if source == "positions":
            n = g.op("Range", np.array(0), g.op("Squeeze", n, ints(0), any_value=True), np.array(1))
        n = g.op("Cast", n, to=onnx_type(dtype), any_value=True)
    largest = int(np.iinfo(dtype).max)
    for _ in range(g.r.randint(1, 3)):
        kind = g.r.choice(["Mul", "Mul", "Mul", "Add", "Sub", "Neg", "Abs", "square"])
        number = g.r.choice([largest, largest - 2, largest // 2 + 1, largest // 1000 * 1000, g.r.randint(1, largest)])
        others = [] if kind in ("Neg", "Abs") else [n if kind == "square" else number * g.r.choice([1, -1])]
        n = g.op("Mul" if kind == "square" else kind, n, *others, any_value=True)
    if dtype == I32 and g.chance(0.3):
        n = g.op("Cast", n, to=onnx_type(I64), any_value=True)
    use = g.r.choice(["index", "index", "quotient", "sign", "clip"])
    if use == "sign":
        return g.op(g.r.choice(["Greater", "Less"]), n, 0)
    if use == "clip":
        return g.op("Clip", n, -3, 3)
    if use == "quotient":
        n = g.op("Div", n, g.r.choice([2, 8, 1000]), any_value=True)
    return g.op("Gather", x, g.op("Mod", n, g.static(x, axis)), axis=axis)


def repeat(g):
    x = g.pick(lambda x: x.rank > 0)
    if g.chance(0.4):
        return g.op("Tile", x, ints(*(g.r.choice([1, 1, 2, 3]) for _ in range(x.rank))))
    if g.chance(0.5):
        return g.op("Expand", x, g.op("Shape", partner(g, x), any_value=True))
    return g.op("Expand", x, ints(*[2] * g.chance(0.3), *(g.r.choice([3, 8]) if d == 1 else 1 for d in g.dims(x))))


def data_dependent(g):
    x, axis = g.pick_axis()
    if g.chance(0.5):
        return g.op("Compress", x, g.input([g.dims(x)[axis]], BOOL), axis=axis)
    places = g.op("Transpose", g.op("NonZero", g.input(g.dims(x)[: axis % x.rank + 1], BOOL)))
    return g.op("GatherND", x, places)


MOVES = {
    transpose: 2,
    reshape: 2,
    slice_: 2,
    split: 0.7,
    concat: 2,
    pad: 1.3,
    gather: 1,
    repeat: 0.7,
    computed_index: 0.5,
    overflowing: 1,
}
