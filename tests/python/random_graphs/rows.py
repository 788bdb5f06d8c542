"""Motifs that combine the elements along an axis: reductions and products."""

import math

import numpy as np

from .builder import need
from .models import BOOL, I32, I64, ints


def reduce(g):
    x = g.pick(lambda x: x.rank > 0 and x.dtype != BOOL)
    kinds = "Sum Sum Max Min" + " Mean Mean Mean L1 L2 SumSquare LogSumExp Prod" * x.is_float
    axes = [a - x.rank * g.chance(0.5) for a in g.r.sample(range(x.rank), g.r.choice([1, 1, g.r.randint(1, x.rank)]))]
    keeps = g.chance(0.6)
    y = g.op("Reduce" + g.r.choice(kinds.split()), x, ints(*axes), keepdims=int(keeps))
    return g.swapped(g.r.choice(["Sub", "Mul", "Add"]), x, y) if keeps and g.chance(0.6) else y


def along_axis(g):
    x, axis = g.pick_axis(lambda x: x.dtype != BOOL)
    kind = g.r.choice(
        [
            "Softmax",
            "Softmax",
            "Softmax",
            "LogSoftmax",
            "CumSum",
            "ArgMax",
            "ArgMin",
            "TopK",
            "Trilu",
            "LpNormalization",
        ]
    )
    if kind == "CumSum":
        return g.op(kind, x, np.array(axis), exclusive=g.r.randint(0, 1), reverse=g.r.randint(0, 1))
    if kind.startswith("Arg"):
        return g.op(kind, x, axis=axis, keepdims=g.r.randint(0, 1), select_last_index=g.r.randint(0, 1))
    if kind == "TopK":
        return g.op(kind, x, ints(g.r.choice([1, 1, 2, 3])), axis=axis, largest=g.r.randint(0, 1), outputs=2)
    if kind == "Trilu":
        return g.op(kind, x, np.array(g.r.randint(-2, 2)), upper=g.r.randint(0, 1))
    return g.op(kind, x, axis=axis)


def linear(g, x=None, width=None):
    x = x or g.pick(lambda x: x.rank > 0 and (x.is_float or x.dtype in (I32, I64)))
    depth, width = g.static(x, -1), width or g.r.choice([1, 2, 3, 7, 8, 12, 16, 17, 24, 32, 33, 48, 65, 100])
    if x.rank == 2 and g.chance(0.5):
        bias = g.weight(g.r.choice([[width], [1, width], []]), x.dtype)
        weight = g.weight([width, depth], x.dtype, depth**-0.5)
        return g.op("Gemm", x, weight, bias, transB=1, alpha=g.r.choice([1.0, 0.5]), beta=g.r.choice([1.0, 2.0]))
    y = g.op("MatMul", x, g.weight([depth, width], x.dtype, depth**-0.5))
    return g.swapped("Add", y, g.weight([width], x.dtype)) if g.chance(0.6) else y


def flat_linear(g):
    x = g.pick_float(3, 4)
    y = g.leak(linear(g, g.op("Reshape", x, ints(-1, g.static(x, -1)))))
    return g.op("Reshape", y, g.vector(g.op("Shape", x, end=-1, any_value=True), g.static(y, -1)))


def product(g):
    x = g.pick(lambda x: x.rank > 1 and (x.is_float or x.dtype == I32))
    dims, swap = g.dims(x), [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    how = g.r.choice(["gram", "gram", "right", "left", "vector", "einsum"])
    batch = [d if g.chance(0.7) else 1 for d in dims[:-2]][g.chance(0.2) :]
    if g.chance(0.15):
        batch = [tuple(n if g.chance(0.5) else 1 for n in d) if isinstance(d, tuple) else d for d in batch]
    if how == "gram":
        return g.swapped("MatMul", x, g.op("Transpose", x, perm=swap))
    if how == "right":
        return g.op("MatMul", x, g.input([*batch, dims[-1], g.r.choice(["m", 1, 5, 16])], x.dtype))
    if how == "left":
        rows = g.r.choice([1, 4, 7])
        left = g.weight([rows, dims[-2]], x.dtype) if isinstance(dims[-2], int) else g.input(["m", dims[-2]], x.dtype)
        return g.op("MatMul", left, x)
    if how == "vector":
        return g.op("MatMul", x, g.input([dims[-1]], x.dtype))
    letters = "abcdef"[: x.rank]
    second = "".join(c if g.chance(0.6) else c.upper() for c in letters)
    result = sorted(set(letters + second))
    result = g.r.sample(result, g.r.randint(1, min(len(result), 3)))
    need(math.prod(x.values[max(g.points, key=lambda p: x.values[p].size)].shape) < 3000)
    return g.op("Einsum", x, x, equation=f"{letters},{second}->{''.join(result)}")


ROWS = {reduce: 2, along_axis: 1.5}
