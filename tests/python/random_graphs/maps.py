"""Motifs that work element by element."""

import numpy as np

from .models import BOOL, F16, F32, F64, I8, I32, I64, U8, onnx_type


def unary(g):
    x = g.pick()
    if x.dtype == BOOL:
        return g.op("Not", x)
    if not x.is_float:
        return g.op(g.r.choice(["Neg", "Abs", "Sign", "Relu", "BitwiseNot", "Identity"]), x)
    kinds = "Relu Relu Relu Sigmoid Tanh Neg Abs Exp Erf Gelu HardSwish HardSigmoid LeakyRelu Elu Softplus Mish Sin"
    kind = g.r.choice((kinds + " Softsign Identity Floor Round Sign Sqrt Log Clip Clip Pow").split())
    if kind in ("Sqrt", "Log"):
        return g.op(kind, g.op("Add", g.op("Abs", x), 0.5))
    if kind == "Clip":
        return g.op(kind, x, g.r.choice([None, 0.0, -1.0, 1.0]), g.r.choice([6.0, 0.5]))
    return g.op(kind, x, g.r.choice([0.0, 1.0, 2.0, 3.0, 4.0])) if kind == "Pow" else g.op(kind, x)


def partner(g, x, dtype=None):
    """A tensor that broadcasts with `x`."""
    dtype = dtype or x.dtype

    def fits(y):
        pairs = zip(reversed(g.dims(x)), reversed(g.dims(y)), strict=False)
        return y.dtype == dtype and y is not x and y.is_finite and all(a == b or 1 in (a, b) for a, b in pairs)

    found = [y for y in g.pool if fits(y)]
    if found and g.chance(0.65):
        return g.r.choice(found)
    dims = [d if g.chance(0.6) else 1 for d in g.dims(x)][g.r.randint(0, x.rank) * g.chance(0.5) :]
    if g.chance(0.5):
        return g.constant(g.random([d if isinstance(d, int) else 1 for d in dims], dtype))
    if g.chance(0.2):  # An extent that is 1 only at some points.
        dims = [tuple(n if g.chance(0.5) else 1 for n in d) if isinstance(d, tuple) else d for d in dims]
    return g.input(dims, dtype)


def binary(g):
    x = g.pick()
    if x.dtype == BOOL:
        return g.swapped(g.r.choice(["And", "Or", "Xor"]), x, partner(g, x))
    kind = g.r.choice(
        ["Add", "Add", "Add", "Mul", "Mul", "Sub", "Max", "Min", "Div", "Mod"]
        + ["BitwiseAnd", "BitwiseXor"] * (not x.is_float)
    )
    if kind in ("Div", "Mod"):
        fmod = int(x.is_float or g.chance(0.5)) if kind == "Mod" else None
        return g.op(kind, x, g.r.choice([2, 3, 4, 7] + [-2, -3] * (x.dtype != U8)), fmod=fmod)
    y = g.r.choice([0, 1, 2, 3, -1]) if g.chance(0.2) else x if g.chance(0.07) else partner(g, x)
    return g.swapped(kind, x, y)


def where(g):
    x = g.pick(lambda x: x.dtype != BOOL)
    kind = g.r.choice(["Greater", "Less", "GreaterOrEqual", "LessOrEqual", "Equal"])
    test = partner(g, x, BOOL) if g.chance(0.4) else g.op(kind, x, 0 if g.chance(0.5) else partner(g, x))
    return g.op("Where", test, *g.r.sample([x, partner(g, x) if g.chance(0.6) else np.zeros((), x.dtype)], 2))


def cast(g):
    x = g.pick()
    dtype = g.r.choice([F32, F32, F32, F16, F16, F64, I32, I64, BOOL] + [I8, U8] * (not x.is_float))
    y = g.op("Cast", x, to=onnx_type(dtype))
    return g.op("Cast", y, to=onnx_type(x.dtype)) if g.chance(0.3) else y


def quantise(g):
    x = g.pick(lambda x: x.dtype == F32)
    scale, zero = np.array(g.r.choice([0.02, 0.125]), F32), np.array(g.r.choice([0, 3, 100]), g.r.choice([I8, U8]))
    return g.op("DequantizeLinear", g.op("QuantizeLinear", x, scale, zero), scale, zero)


MAPS = {unary: 3, binary: 4, where: 1, cast: 0.7, quantise: 0.1}
