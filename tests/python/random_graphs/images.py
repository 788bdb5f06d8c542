"""Motifs of convolutional networks, and rarer operators."""

import math

import numpy as np

from .builder import need
from .models import F32, I64, U8, ints
from .moves import concat
from .rows import linear
from .text import norm


def window(g, rank, kernel):
    attrs = {"strides": [g.r.choice([1, 1, 2, 2, 3]) for _ in kernel] if g.chance(0.45) else None}
    if g.chance(0.15):
        return attrs | {"auto_pad": g.r.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    pads = [k // 2 for k in kernel] * 2 if g.chance(0.6) else [g.r.randrange(k) for k in kernel * 2]
    return attrs | {"pads": pads, "dilations": [g.r.choice([1, 2]) for _ in range(rank)] if g.chance(0.15) else None}


def kernel_of(g, rank, sizes):
    return [g.r.choice(sizes)] * rank if g.chance(0.7) else [g.r.choice(sizes) for _ in range(rank)]


def conv(g):
    x = g.pick_float(3, 4, 5)
    channels, rank = g.static(x, 1), x.rank - 2
    if rank == 2 and channels >= 32 and g.chance(0.6):  # For Winograd's method.
        groups, width, kernel = 1, g.r.choice([32, 33, 40, 48]), [3, 3]
        attrs = {"pads": [1] * 4 if g.chance(0.6) else [g.r.randint(0, 1) for _ in range(4)]}
    else:
        groups = g.r.choice([1, 1, channels, g.r.choice([k for k in range(1, channels + 1) if channels % k == 0])])
        width = g.r.choice([1, 3, 8, 12, 16, 17, 32, channels]) if groups == 1 else groups * g.r.choice([1, 1, 2, 3])
        kernel = kernel_of(g, rank, [1, 1, 2, 3, 3, 3, 5])
        attrs = window(g, rank, kernel)
    shape = [width, channels // groups, *kernel]
    bias = [g.weight([width], x.dtype)] * g.chance(0.6)
    return g.op("Conv", x, g.weight(shape, x.dtype, math.prod(shape[1:]) ** -0.5), *bias, group=groups, **attrs)


def conv_transpose(g):
    x = g.pick_float(3, 4)
    channels, rank = g.static(x, 1), x.rank - 2
    groups = g.r.choice([1, 1, 1, g.r.choice([k for k in range(1, channels + 1) if channels % k == 0])])
    kernel, strides = kernel_of(g, rank, [1, 2, 2, 3, 4, 4, 6]), kernel_of(g, rank, [1, 2, 2, 2, 3])
    width = g.r.choice([1, 3, 8, 16]) if groups == 1 else g.r.choice([1, 2])
    weight = g.weight([channels, width, *kernel], x.dtype, channels**-0.5)
    return g.op(
        "ConvTranspose", x, weight, *[g.weight([width * groups], x.dtype)] * g.chance(0.5), group=groups,
        strides=strides, pads=[g.r.randint(0, k // 2) for k in kernel * 2],
        output_padding=[g.r.randrange(s) for s in strides] if g.chance(0.4) else None,
        dilations=[2] * rank if g.chance(0.1) else None,
    )  # fmt: skip


def pool(g):
    x = g.pick_float(3, 4, 5)
    if g.chance(0.2):
        y = g.op(g.r.choice(["GlobalAveragePool", "GlobalMaxPool"]), x)
        return g.swapped("Mul", x, g.op("Sigmoid", y)) if g.chance(0.6) else y
    kernel = kernel_of(g, x.rank - 2, [1, 2, 2, 3, 3, 5])
    attrs = window(g, x.rank - 2, kernel) | {"kernel_shape": kernel, "dilations": None}
    for axis, k in enumerate(kernel):  # ONNX leaves open what a window that does not fit gives.
        room = k - sum(attrs.get("pads", [0] * 2 * len(kernel))[axis :: len(kernel)])
        for p in [p for p in g.points if x.values[p].shape[2 + axis] < max(room, 1)]:
            need(p != 0 and len(g.points) > 2)
            g.points.remove(p)
    attrs["ceil_mode"] = int("pads" in attrs and g.chance(0.3))
    if g.chance(0.5):
        return g.op("AveragePool", x, count_include_pad=g.r.randint(0, 1), **attrs)
    return g.op("MaxPool", x, outputs=1 + g.chance(0.1), **attrs)


def resize(g):
    x = g.pick_float(3, 4)
    attrs = {
        "mode": g.r.choice(["nearest", "nearest", "linear", "linear", "cubic"]),
        "coordinate_transformation_mode": g.r.choice(
            ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
        ),
        "nearest_mode": g.r.choice(["floor", "floor", "round_prefer_floor"]),
    }
    if g.chance(0.5):
        return g.op(
            "Resize", x, None, np.array([1, 1, *kernel_of(g, x.rank - 2, [2, 2, 3, 0.5, 1.5, 1])], F32), **attrs
        )
    other = g.pick_float(x.rank)
    size = (
        g.op("Shape", other, start=2, any_value=True) if g.chance(0.6) else ints(*kernel_of(g, x.rank - 2, [1, 5, 8]))
    )
    return g.op("Resize", x, None, None, g.vector(g.op("Shape", x, end=2, any_value=True), size), **attrs)


def per_channel(g):
    x = g.pick_float(3, 4, 5)
    channels = g.static(x, 1)
    kind = g.r.choice(
        ["BatchNormalization", "BatchNormalization", "InstanceNormalization", "GroupNormalization", "PRelu"]
    )
    scale, bias = g.weight([channels], x.dtype), g.weight([channels], x.dtype)
    if kind == "PRelu":
        return g.op(kind, x, g.weight([channels] + [1] * (x.rank - 2), x.dtype))
    if kind == "BatchNormalization":
        return g.op(kind, x, scale, bias, g.random([channels], x.dtype), np.abs(g.random([channels], x.dtype)) + 0.5)
    groups = g.r.choice([k for k in range(1, channels + 1) if channels % k == 0])
    return g.op(kind, x, scale, bias, epsilon=1e-2, num_groups=groups if kind == "GroupNormalization" else None)


def shuffle(g):
    x = g.pick(lambda x: x.rank == 4)
    channels = g.static(x, 1)
    if g.chance(0.5):
        if g.chance(0.7):
            return g.op("DepthToSpace", x, blocksize=2, mode=g.r.choice(["DCR", "CRD"]))
        return g.op("SpaceToDepth", x, blocksize=2)
    groups = g.r.choice([2, 3, 4])
    need(channels % groups == 0)
    apart = g.op("Reshape", x, g.vector(0, groups, channels // groups, g.op("Shape", x, start=2, any_value=True)))
    return g.op("Reshape", g.op("Transpose", apart, perm=[0, 2, 1, 3, 4]), g.op("Shape", x, any_value=True))


def tokens(g):
    """Between an image and a sequence."""
    x = g.pick_float(4)
    rows = g.op("Transpose", g.op("Reshape", x, ints(0, 0, -1)), perm=[0, 2, 1])
    if g.chance(0.4):
        return rows
    rows = norm(g, rows) if g.chance(0.5) else linear(g, rows, g.static(rows, -1))
    return g.op("Reshape", g.op("Transpose", rows, perm=[0, 2, 1]), g.op("Shape", x, any_value=True))


def rare(g):
    x = g.pick(lambda x: x.dtype == F32 and x.rank in (3, 4))
    dims, channels = g.dims(x), x.values[0].shape[1]
    kind = g.r.choice(
        ["LSTM", "GRU", "sequence", "MatMulInteger"] if x.rank == 3 else ["GridSample", "LRN", "ConvInteger"]
    )
    if kind in ("LSTM", "GRU"):
        need(all(x.values[p].size for p in g.points))
        size, ways = g.r.choice([1, 5, 16]), g.r.choice([1, 2])
        shapes = [[ways, size * (4 if kind == "LSTM" else 3), last] for last in (g.static(x, 2), size)]
        weights = [g.weight(shape, F32, 0.3) for shape in shapes]
        return g.op(kind, x, *weights, hidden_size=size, direction=["forward", "bidirectional"][ways - 1], outputs=2)
    if kind == "sequence":
        lengths = g.input(
            [dims[0]], I64, lambda shape: g.rng.integers(0, 2, shape) * min(x.values[p].shape[1] for p in g.points)
        )
        return g.op("ReverseSequence", x, lengths, batch_axis=0, time_axis=1)
    if kind == "GridSample":
        grid = g.input([dims[0], "m", 3, 2], F32)
        return g.op(kind, x, grid, padding_mode=g.r.choice(["zeros", "border"]), align_corners=g.r.randint(0, 1))
    if kind == "LRN":
        return g.op(kind, x, size=3, alpha=0.1)
    zero = np.array(g.r.choice([0, 128]), U8)
    bytes_ = g.op("QuantizeLinear", x, np.array(0.03, F32), zero)
    if kind == "MatMulInteger":
        y = g.op(kind, bytes_, g.random([g.static(x, 2), g.r.choice([3, 16, 33])], U8), zero, np.array(100, U8))
    else:
        y = g.op(
            kind, bytes_, g.random([g.r.choice([3, 16]), channels, 3, 3], U8), zero, np.array(100, U8), pads=[1] * 4
        )
    return g.op("Mul", g.op("Cast", y, to=1), 1e-4)


IMAGE = {conv: 9, conv_transpose: 2, pool: 3, resize: 2.5, per_channel: 1.5, shuffle: 1, tokens: 0.7, concat: 4}
