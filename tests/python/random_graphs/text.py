"""Motifs of transformers, spelled out as exporters do, and near misses of them."""

import math

import numpy as np

from .maps import partner
from .models import BOOL, END, ints
from .rows import flat_linear, linear, product


def near(g, right, *misses):
    """Mostly what a pattern expects."""
    return g.r.choice(misses) if g.chance(0.12) else right


def norm(g, x=None):
    x = x or g.pick_float()
    count = min(x.rank, g.r.choice([1, 1, 1, 2]))
    shape = [g.static(x, -1 - a) for a in reversed(range(count))]
    axes = list(range(-count, 0))

    def mean(y):
        where = near(g, axes, [g.r.randrange(x.rank)], [a + x.rank for a in axes], list(range(x.rank)))
        return g.leak(g.op(near(g, "ReduceMean", "ReduceSum"), y, ints(*where), keepdims=near(g, 1, 1, 0)), 0.05)

    def feature():
        return g.weight(near(g, shape, [1, *shape], shape[-1:], [1], [], [*shape[-1:], 1], [1] * (x.rank + 1)), x.dtype)

    if g.chance(0.25):
        if g.chance(0.4):
            return g.op("RMSNormalization", x, feature(), axis=-count, epsilon=1e-2)
        return g.op("LayerNormalization", x, feature(), *[feature()] * g.chance(0.7), axis=-count, epsilon=1e-2)
    is_centred = g.chance(0.6)
    d = g.leak(g.op("Sub", *near(g, (x, m := mean(x)), (m, x)))) if is_centred else x
    square = g.op("Pow", d, near(g, 2.0, 4.0)) if g.chance(0.5) else g.op("Mul", d, d)
    small = near(
        g, g.r.choice([1e-2, 1e-3, 0.5]), np.full([1] * (x.rank + 1), 0.1, x.dtype), np.full(shape, 0.1, x.dtype)
    )
    root = g.leak(g.op("Sqrt", g.swapped("Add", mean(square), small)))
    top = near(g, d, x)
    inverse = g.chance(0.5) and (g.op("Reciprocal", root) if g.chance(0.5) else g.op("Div", near(g, 1.0, 2.0), root))
    y = g.swapped("Mul", g.leak(g.swapped("Mul", top, inverse) if inverse else g.op("Div", top, root)), feature())
    return g.swapped("Add", g.leak(y), feature()) if g.chance(0.8 if is_centred else 0.2) else y


def gelu(g):
    x = g.pick_float()
    other = near(g, x, partner(g, x))

    def number(value):
        return near(
            g, value, value * 1.01, -value, np.full([1] * (x.rank + 1), value, x.dtype), np.full(1, value, x.dtype)
        )

    if g.chance(0.5):
        inner = g.op("Div", other, number(2**0.5)) if g.chance(0.5) else g.swapped("Mul", other, number(0.5**0.5))
        curve = g.op(near(g, "Erf", "Tanh"), inner)
    else:
        cube = g.op("Pow", x, near(g, 3.0, 2.0)) if g.chance(0.5) else g.op("Mul", x, g.op("Mul", x, other))
        inner = g.swapped(near(g, "Add", "Sub"), x, g.swapped("Mul", cube, number(0.044715)))
        curve = g.op("Tanh", g.swapped("Mul", inner, number((2 / math.pi) ** 0.5)))
    factors = [x, g.leak(g.swapped("Add", g.leak(curve), number(1.0)))]
    factors.insert(g.r.randint(0, 2), number(0.5))
    return g.swapped("Mul", g.leak(g.op("Mul", *factors[:2])), factors[2])


def spelled_softmax(g):
    x, axis = g.pick_axis(lambda x: x.is_float)
    shifted = g.leak(g.op("Sub", x, g.op(near(g, "ReduceMax", "ReduceMin"), x, ints(near(g, axis, 0, -1)))))
    powers = g.leak(g.op("Exp", shifted))
    total = g.leak(g.op("ReduceSum", powers, ints(axis), keepdims=near(g, 1, 0)))
    return g.op("Div", powers, total) if g.chance(0.5) else g.op("Sub", near(g, shifted, x), g.op("Log", total))


def heads(g):
    """Part of a wide projection, split into heads."""
    x, count, width = g.pick_float(3), g.r.choice([1, 2, 3]), g.r.choice([2, 4, 8])
    size = count * width
    start = near(g, size * g.r.randint(0, 2), 1, width, -size - width)
    part = g.op("Slice", linear(g, x, near(g, 3 * size, 3 * size + 1)), ints(start), ints(start + size), ints(-1))
    return g.op("Transpose", g.op("Reshape", part, ints(0, 0, count, width)), perm=[0, 2, 1, 3])


def rotate(g):
    x = g.pick_float(3, 4)
    half, dims = g.static(x, -1) // 2, g.dims(x)[-2:]
    low, high = (g.op("Slice", x, ints(a), ints(b), ints(-1)) for a, b in ((0, half), (half, END)))
    turned = g.op("Concat", g.op("Neg", high), low, axis=-1)
    return g.op("Add", g.op("Mul", x, g.input(dims, x.dtype)), g.op("Mul", turned, g.input(dims, x.dtype)))


def attention(g):
    q = g.pick_float(3, 4, 4)
    if q.rank == 3 and g.chance(0.8):
        size = g.static(q, -1)
        count = g.r.choice([k for k in (1, 2, 3, 4) if size % k == 0])
        q = g.op("Transpose", g.op("Reshape", q, ints(0, 0, count, size // count)), perm=[0, 2, 1, 3])
    *batch, length, width = g.dims(q)
    keys = g.r.choice([length, "m", "m", 1, 9])
    keys = g.fixed.get(keys, tuple(g.symbols[keys])) if keys == "m" else keys
    shares = q.rank == 4 and batch[1] in (2, 4, 6, 8) and g.chance(0.4)

    def operand(last):
        if keys == length and last == width and not shares and g.chance(0.4):
            return q
        if not shares:
            return g.input([*(near(g, d, 1) for d in batch), keys, last], q.dtype)
        x, axis = g.input([batch[0], batch[1] // 2, keys, last], q.dtype), near(g, 2, 1)
        spread = g.op("Expand", g.op("Unsqueeze", x, ints(axis)), ints(*(2 if a == axis else 1 for a in range(5))))
        return g.op("Reshape", spread, g.vector(0, batch[1], g.op("Shape", x, start=2, any_value=True)))

    def scaled(x, p):
        if not g.chance(p):
            return x
        factor = near(g, g.r.choice([0.25, 0.35]), -0.5, 0.0, np.full([1] * 5, 0.5, q.dtype))
        return g.op("Div", x, 3.0) if g.chance(0.3) else g.swapped("Mul", x, factor)

    k, v = operand(width), operand(width if g.chance(0.6) else g.r.choice([1, 5, 17]))
    if q.rank == 4 and g.chance(0.1):
        mask = [g.input([length, keys], q.dtype)] * g.chance(0.5)
        return g.op("Attention", q, k, v, *mask, is_causal=int(keys == length and g.chance(0.5)))
    k = g.op("Transpose", k, perm=[*range(q.rank - 2), q.rank - 1, q.rank - 2])
    scores = g.leak(scaled(g.leak(g.op("MatMul", scaled(q, 0.3), scaled(k, 0.2)), 0.05), 0.6), 0.05)
    if g.chance(0.1):
        scores = g.op("Mul", g.op("Tanh", scores), 5.0)
    dims = [*[d if g.chance(0.6) else 1 for d in [*batch, length]][g.r.choice([0, 0, 1, 2]) :], near(g, keys, 1)]
    hidden = g.r.choice([-np.inf, -np.inf, -1e4, float(np.finfo(q.dtype).min)])

    def visible(shape):  # Some rows are masked throughout.
        return (g.rng.random(shape) < 0.7) & (g.rng.random([*shape[:-1], 1]) < 0.85)

    how = g.r.choice(["none", "add", "add", "where", "bias"])
    if how == "where":
        scores = g.op("Where", g.input(dims, BOOL, visible), scores, hidden, any_value=True)
    elif how != "none":
        mask = g.input(dims, q.dtype, (lambda s: np.where(visible(s), 0, hidden)) if how == "add" else None)
        scores = g.swapped("Add", scores, mask, any_value=True)
    weights = g.leak(g.op("Softmax", scores, axis=near(g, g.r.choice([-1, scores.rank - 1]), -2, 1), any_value=True))
    if g.chance(0.4):
        weights = g.op("Where", g.op("IsNaN", weights, any_value=True), near(g, 0.0, 0.5), weights)
    return g.op("MatMul", weights, v, any_value=True)


TEXT = {
    attention: 6,
    norm: 4,
    gelu: 2,
    linear: 4,
    flat_linear: 1.5,
    heads: 1.5,
    rotate: 1,
    product: 3,
    spelled_softmax: 1,
}
