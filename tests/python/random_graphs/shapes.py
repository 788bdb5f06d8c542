"""Motifs that compute with extents."""

import numpy as np
from onnx import numpy_helper

from .builder import need
from .models import BOOL, END, I32, ints, onnx_type


def arithmetic(g, x, axis):
    """A small number that follows from extents, as exporters compute them."""
    n = g.op("Shape", x, start=axis % x.rank, end=axis % x.rank + 1, any_value=True)
    for _ in range(g.r.randint(1, 3)):
        kind = g.r.choice(
            [
                "Add",
                "Sub",
                "Sub",
                "Mul",
                "Div",
                "Div",
                "Mod",
                "Mod",
                "Min",
                "Max",
                "Neg",
                "Abs",
                "float",
                "narrow",
                "where",
            ]
        )
        if kind in ("Neg", "Abs"):
            n = g.op(kind, n, any_value=True)
        elif kind == "float":
            real = g.op("Mul", g.op("Cast", n, to=1, any_value=True), g.r.choice([0.5, 0.75, 1.5]), any_value=True)
            n = g.op(
                "Cast", g.op(g.r.choice(["Floor", "Ceil", "Identity"]), real, any_value=True), to=7, any_value=True
            )
        elif kind == "narrow":
            dtype = onnx_type(g.r.choice([I32, I32, BOOL]))
            n = g.op("Cast", g.op("Cast", n, to=dtype, any_value=True), to=7, any_value=True)
        elif kind == "where":
            test = g.op(g.r.choice(["Equal", "Less", "Greater"]), n, g.r.choice([1, 3, 8]), any_value=True)
            n = g.op("Where", test, ints(g.r.choice([1, 2, -1])), n, any_value=True)
        elif kind in ("Div", "Mod"):
            n = g.op(
                kind, n, g.r.choice([2, 3, 4, 8, -2]), fmod=g.r.randint(0, 1) if kind == "Mod" else None, any_value=True
            )
        else:
            other = g.extent(*g.pick_axis()) if kind != "Mul" and g.chance(0.35) else ints(g.r.choice([1, 2, 3, 4, 8]))
            n = g.swapped(kind, n, other, any_value=True)
    return n


def computed_shape(g):
    x, axis = g.pick_axis()
    n = g.leak(arithmetic(g, x, axis), 0.3)
    how = g.r.choice(["slice", "slice", "slice", "pad", "range", "data", "roll", "fill", "gather", "window"])
    if how == "slice":
        other = arithmetic(g, x, axis) if g.chance(0.3) else ints(g.r.choice([0, 1, -1, END]))
        step = g.r.choice([1, 1, 2, -1])
        need(step > 0 or not isinstance(other, np.ndarray) or other[0] != END)
        return g.op("Slice", x, *g.r.sample([n, other], 2), ints(axis), ints(step))
    if how == "roll":
        parts = [g.op("Slice", x, *bounds, ints(axis)) for bounds in ((n, ints(END)), (ints(0), n))]
        return g.op("Concat", *parts, axis=axis)
    if how == "pad":
        need(all(n.values[p][0] >= 0 for p in g.points))
        return g.op("Pad", x, g.vector(*g.r.sample([n, 0], 2)), None, ints(axis))
    if how == "window":
        size, axis = g.r.choice([2, 4, 7]), axis % x.rank
        g.avoid_empty(x, axis + 1)
        over = g.op("Mod", g.op("Shape", x, start=axis, end=axis + 1, any_value=True), size, any_value=True)
        more = g.op("Mod", g.op("Sub", size, over, any_value=True), size, any_value=True)
        y = g.op("Pad", x, g.vector(0, more), None, ints(axis))
        return g.op("Reshape", y, g.vector(*[0] * axis, -1, size, *[g.extent(x, a) for a in range(axis + 1, x.rank)]))
    if how == "data":
        return g.swapped(g.r.choice(["Add", "Mul"]), x, g.op("Cast", n, to=onnx_type(x.dtype)))
    if how == "fill":
        dims = [n if a == axis % x.rank else g.extent(x, a) for a in range(x.rank)]
        filler = g.op("ConstantOfShape", g.vector(*dims), value=numpy_helper.from_array(np.ones(1, x.dtype)))
        return g.swapped("Concat", x, filler, axis=axis)
    bounds = [g.op("Squeeze", n, ints(0), any_value=True), np.array(g.r.choice([0, 0, 1, -1, 5]))]
    steps = g.op("Range", *g.r.sample(bounds, 2), np.array(g.r.choice([1, 1, 2, -1])))
    return steps if how == "range" else g.op("Gather", x, steps, axis=axis)
