"""The cases of the sweep. Each family draws sizes, real or odd, and returns a label and a builder."""

import functools
import math
from collections.abc import Callable, Iterator
from random import Random

import numpy as np
from sweep_graph import Case, Graph, Shape

Drawn = tuple[str, Callable[[Graph], str]]

MOST_PRODUCTS = 1.5e9
FEWEST_PRODUCTS = 2e6
MOST_ELEMENTS = 4e6
FEWEST_ELEMENTS = 5e4
CHANNELS = (16, 24, 32, 48, 64, 96, 128, 144, 192, 256, 384, 512, 768, 960, 1024)
ODD_CHANNELS = (1, 3, 7, 12, 21, 40, 58, 85, 100, 255)
SIDES = {
    1: (100, 229, 1000, 3000, 16000),
    2: (7, 13, 14, 20, 28, 33, 40, 56, 75, 112, 160, 224),
    3: (8, 14, 16, 28, 32),
}


class UnsuitableError(Exception):
    """The sizes that were drawn are too large or too small."""


def _require(condition: bool) -> None:
    if not condition:
        raise UnsuitableError


def _x(shape: Shape) -> str:
    return "x".join(map(str, shape))


def _channels(r: Random) -> int:
    return r.choice(ODD_CHANNELS if r.random() < 0.2 else CHANNELS)


def _sized(*shape: int) -> Shape:
    _require(FEWEST_ELEMENTS <= math.prod(shape) <= MOST_ELEMENTS)
    return shape


def _image(r: Random, rank: int = 2, channels: int | None = None) -> Shape:
    shape = (r.choice((1, 1, 1, 1, 2, 8)), channels or _channels(r), *[r.choice(SIDES[rank])] * rank)
    _require(FEWEST_ELEMENTS / 5 <= math.prod(shape) <= MOST_ELEMENTS)
    return shape


def _pixels(shape: Shape) -> list[int]:
    return [0, *range(2, len(shape))]


def _tensor(r: Random) -> Shape:
    extents = (1, 2, 3, 4, 8, 12, 17, 49, 64, 80, 100, 128, 197, 384, 768, 1000, 8400, 50257)
    return _sized(*(r.choice(extents) for _ in range(r.randint(2, 4))))


def _layer(g: Graph, x: str, inputs: int, outputs: int, size: int = 1, **attributes: object) -> str:
    groups = attributes.get("group", 1)
    assert isinstance(groups, int)
    weight = g.weight(outputs, inputs // groups, size, size)
    return g("Conv", x, weight, g.weight(outputs), pads=[size // 2] * 4, **attributes)


def convolution(r: Random, op_type: str = "Conv") -> Drawn:
    rank = r.choice((1, 1, 2, 2, 2, 2, 2, 3))
    shape = _image(r, rank)
    inputs, outputs = shape[1], _channels(r)
    size = r.choice({1: (1, 3, 5, 7, 10, 16, 31, 128), 2: (1, 1, 2, 3, 3, 3, 3, 4, 5, 7), 3: (1, 3, 3)}[rank])
    stride = r.choice((1, 2, 2, 2, 4) if op_type == "ConvTranspose" else (1, 1, 1, 2))
    dilation = r.choice((1, 1, 1, 1, 1, 2, 4, 12)) if stride == 1 and size > 1 else 1
    groups = r.choice((1, 1, 1, 1, 1, inputs, inputs, 2, 16, inputs // 4, inputs // 8))
    _require(groups > 0 and inputs % groups == 0)
    outputs = outputs if groups == 1 else inputs * r.choice((1, 1, 1, 2))
    span = (size - 1) * dilation + 1
    padding = r.choice((span // 2, span // 2, span // 2, 0))
    if op_type == "Conv":
        positions = max((shape[2] + 2 * padding - span) // stride + 1, 0) ** rank
        weight, results = (outputs, inputs // groups), positions
    else:
        padding = min(padding, max(span - stride + 1, 0) // 2)
        positions = shape[2] ** rank
        weight, results = (inputs, outputs // groups), positions * stride**rank
        _require(size >= stride)
    _require(FEWEST_PRODUCTS <= shape[0] * positions * math.prod(weight) * size**rank <= MOST_PRODUCTS)
    _require(shape[0] * outputs * results <= MOST_ELEMENTS)
    window = {"strides": [stride] * rank, "dilations": [dilation] * rank, "pads": [padding] * 2 * rank}

    def build(g: Graph) -> str:
        operands = g.input(shape, _pixels(shape)), g.weight(*weight, *[size] * rank), g.weight(outputs)
        return g("Relu", g(op_type, *operands, group=groups, **window))

    return f"{op_type} {_x(shape)} to {outputs}, k{size} s{stride} d{dilation} p{padding} g{groups}", build


def transposed_convolution(r: Random) -> Drawn:
    return convolution(r, "ConvTranspose")


def pool(r: Random) -> Drawn:
    rank = r.choice((1, 2, 2, 2, 3))
    shape = _sized(*_image(r, rank))
    op_type = r.choice(("MaxPool", "MaxPool", "AveragePool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"))
    if op_type.startswith("Global"):
        return f"{op_type} {_x(shape)}", lambda g: g(op_type, g.input(shape, _pixels(shape)))
    size, stride, padding = r.choice(((2, 2, 0), (3, 2, 1), (3, 2, 0), (3, 1, 1), (5, 1, 2), (4, 4, 0), (7, 1, 3)))
    window = {"kernel_shape": [size] * rank, "strides": [stride] * rank, "pads": [padding] * 2 * rank}
    label = f"{op_type} {_x(shape)}, k{size} s{stride} p{padding}"
    return label, lambda g: g(op_type, g.input(shape, _pixels(shape)), **window)


def resize(r: Random) -> Drawn:
    shape = _image(r)
    mode = r.choice(("nearest", "nearest", "linear", "linear", "linear", "cubic"))
    side = int(shape[2] * r.choice((2, 2, 2, 4, 8, 0.5, 1.3)))
    result = _sized(*shape[:2], side, side)
    transform = "asymmetric" if mode == "nearest" else r.choice(("half_pixel", "align_corners"))

    def build(g: Graph) -> str:
        x = g.input(shape, [2, 3])
        return g("Resize", x, "", "", g.constant(result), mode=mode, coordinate_transformation_mode=transform)

    return f"Resize {_x(shape)} to {side}, {mode} {transform}", build


def reduction(r: Random) -> Drawn:
    shape = _tensor(r)
    op_type = r.choice(
        ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2", "Softmax", "Softmax", "LogSoftmax", "ArgMax")
    )
    axes = sorted(r.sample(range(len(shape)), r.choice((1, 1, 2)) if op_type.startswith("Reduce") else 1))
    _require(all(shape[axis] > 1 for axis in axes))

    def build(g: Graph) -> str:
        x = g.input(shape, [0, 1])
        return g(op_type, x, g.constant(axes)) if op_type.startswith("Reduce") else g(op_type, x, axis=axes[0])

    return f"{op_type} {_x(shape)} over {axes}", build


def norm(r: Random) -> Drawn:
    op_type = r.choice(("LayerNormalization", "InstanceNormalization", "GroupNormalization", "BatchNormalization"))
    shape = _tensor(r) if op_type == "LayerNormalization" else _sized(*_image(r, r.choice((1, 2)), r.choice(CHANNELS)))
    width = shape[-1] if op_type == "LayerNormalization" else shape[1]
    _require(width >= 8)

    def build(g: Graph) -> str:
        count = 4 if op_type == "BatchNormalization" else 2
        weights = [g.constant(g.rng.uniform(0.5, 2, width), "float32") for _ in range(count)]
        groups = {"num_groups": 8} if op_type == "GroupNormalization" else {}
        return g(op_type, g.input(shape, [0]), *weights, **groups)

    return f"{op_type} {_x(shape)}", build


def transposition(r: Random) -> Drawn:
    shape = _tensor(r)
    order = r.sample(range(len(shape)), len(shape))
    moved = [axis for axis in order if shape[axis] > 1]
    _require(moved != sorted(moved))
    return f"Transpose {_x(shape)} to {order}", lambda g: g("Transpose", g.input(shape, [0, 1]), perm=order)


def gather(r: Random) -> Drawn:
    shape = _tensor(r)
    op_type = r.choice(("Gather", "Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"))
    axis = 0 if op_type.endswith("ND") else r.randrange(len(shape))
    count = max(int(shape[axis] * r.choice((0.1, 0.5, 1))), 1)
    picked = (*shape[:axis], count, *shape[axis + 1 :])
    _require(shape[axis] > 1)

    def build(g: Graph) -> str:
        x = g.input(shape)
        if op_type.endswith("Elements"):
            positions = g.noise(shape).argsort(axis).take(range(count), axis)
        else:
            positions = g.rng.permutation(shape[axis])[:count].reshape((-1, 1) if op_type.endswith("ND") else -1)
        updates = [g.input(picked)] if op_type.startswith("Scatter") else []
        return g(op_type, x, g.given(positions), *updates, **({} if op_type.endswith("ND") else {"axis": axis}))

    return f"{op_type} {count} of {_x(shape)} along {axis}", build


def movement(r: Random) -> Drawn:
    shape = _tensor(r)
    axis = r.randrange(len(shape))
    kind = r.choice(("Concat", "Concat", "Concat", "Slice", "Pad", "Tile", "CumSum"))
    count = r.choice((2, 2, 3, 4, 9) if kind == "Concat" else (1, 2, 3))
    _sized(count, *shape)
    mode = r.choice(("constant", "reflect", "edge"))
    _require(kind in ("Concat", "Tile") or shape[axis] > 2 * count)

    def build(g: Graph) -> str:
        x = g.input(shape, [0])
        if kind == "Concat":
            return g(kind, x, *(g.input(shape, [0]) for _ in range(count - 1)), axis=axis)
        if kind == "Slice":
            return g(kind, x, *(g.constant([n]) for n in (1, -1, axis, count)))
        if kind == "Pad":
            return g(kind, x, g.constant([count, count]), "", g.constant([axis]), mode=mode)
        if kind == "Tile":
            return g(kind, x, g.constant([count + 1 if i == axis else 1 for i in range(len(shape))]))
        return g(kind, x, g.constant(axis))

    return f"{kind}{f' {mode}' * (kind == 'Pad')} {_x(shape)} along {axis}, {count}", build


def elementwise(r: Random) -> Drawn:
    shape = _tensor(r)
    unary = ("Sigmoid", "Tanh", "Gelu", "HardSwish", "Softplus", "Mish", "Elu", "Sqrt", "Sin", "Cos", "Log")
    op_type = r.choice((*unary, "Add", "Mul", "Div", "Pow", "Max", "PRelu"))
    other = [r.choice((1, extent)) for extent in shape]

    def build(g: Graph) -> str:
        x = g.given(np.abs(g.noise(shape)) + 0.1 if op_type in ("Sqrt", "Log", "Pow") else g.noise(shape), [0])
        return g(op_type, x) if op_type in unary else g(op_type, x, g.weight(*other, depth=1))

    return f"{op_type} {_x(shape)}{f' with {_x(other)}' * (op_type not in unary)}", build


def product(r: Random) -> Drawn:
    batch = r.choice(((), (), (), (12,), (2, 8), (256,), (1000,)))
    rows = r.choice((1, 1, 2, 3, 4, 8, 16, 49, 77, 197, 1000, 20000))
    depth, columns = (r.choice((1, 3, 4, 10, 32, 49, 64, 100, 384, 768, 1000, 3072, 32000)) for _ in range(2))
    right = r.choice(("constant", "constant", "given", "transposed"))
    _require(FEWEST_PRODUCTS / 5 <= math.prod(batch) * rows * depth * columns <= MOST_PRODUCTS)
    _require(math.prod(batch) * max(rows * depth, rows * columns, depth * columns / 4) <= MOST_ELEMENTS)

    def build(g: Graph) -> str:
        x = g.input((*batch, rows, depth), [len(batch)])
        if right == "constant":
            return g("MatMul", x, g.weight(depth, columns, depth=depth))
        if right == "given":
            return g("MatMul", x, g.input((*batch, depth, columns)))
        order = [*range(len(batch)), len(batch) + 1, len(batch)]
        return g("MatMul", x, g("Transpose", g.input((*batch, columns, depth)), perm=order))

    return f"MatMul {_x((*batch, rows, depth))} by {right} {depth}x{columns}", build


def block(r: Random) -> Drawn:
    """A few layers, as they come in convolutional networks."""
    shape = _sized(*_image(r, 2, r.choice(CHANNELS[:9])))
    width = shape[1]
    kind = r.choice(("inverted residual", "squeeze and excite", "dense layer", "pyramid", "shuffle", "pixel shuffle"))
    _require(math.prod(shape) * width * 12 <= MOST_PRODUCTS and math.prod(shape) * 4 <= MOST_ELEMENTS)

    def build(g: Graph) -> str:
        x = g("Relu", _layer(g, g.input(shape, _pixels(shape)), width, width))
        if kind == "inverted residual":
            y = g("Relu", _layer(g, x, width, 6 * width))
            y = g("Relu", _layer(g, y, 6 * width, 6 * width, 3, group=6 * width))
            return g("Add", x, _layer(g, y, 6 * width, width))
        if kind == "squeeze and excite":
            y = g("Relu", _layer(g, g("GlobalAveragePool", x), width, width // 4))
            return _layer(g, g("Mul", x, g("Sigmoid", _layer(g, y, width // 4, width))), width, width)
        if kind == "dense layer":
            y = g("Concat", x, _layer(g, x, width, 32, 3), axis=1)
            y = g("BatchNormalization", y, *[g.constant(np.full(width + 32, 0.5), "float32")] * 4)
            return _layer(g, g("Relu", y), width + 32, 128)
        if kind == "pyramid":
            y = g("Resize", x, "", g.constant([1, 1, 2, 2], "float32"), mode="linear")
            return _layer(g, y, width, 16, 3)
        if kind == "shuffle":
            y = g("Transpose", g("Reshape", x, g.constant([0, 2, width // 2, *shape[2:]])), perm=[0, 2, 1, 3, 4])
            return _layer(g, g("Reshape", y, g.constant([0, width, *shape[2:]])), width, width, 3, group=width)
        return g("DepthToSpace", _layer(g, x, width, 48, 3), blocksize=2, mode="CRD")

    return f"Block {_x(shape)}, {kind}", build


def attention(r: Random) -> Drawn:
    heads, length, width = r.choice((1, 4, 12)), r.choice((49, 197, 512, 1024, 2048)), r.choice((32, 64, 80))
    kind = r.choice(("spelled out", "operator", "causal operator"))
    _require(2 * heads * length**2 * width <= 2 * MOST_PRODUCTS)

    def build(g: Graph) -> str:
        q, k, v = (g.input((1, heads, length, width), [2]) for _ in range(3))
        if kind != "spelled out":
            return g("Attention", q, k, v, is_causal=int(kind.startswith("causal")))
        scores = g("Mul", g("MatMul", q, g("Transpose", k, perm=[0, 1, 3, 2])), g.constant(width**-0.5, "float32"))
        return g("MatMul", g("Softmax", scores), v)

    return f"Attention {heads}x{length}x{width}, {kind}", build


def recurrence(r: Random) -> Drawn:
    op_type, gates = r.choice((("LSTM", 4), ("LSTM", 4), ("GRU", 3), ("RNN", 1)))
    length, batch, hidden = r.choice((20, 100, 400)), r.choice((1, 1, 4, 32)), r.choice((48, 64, 128, 256, 512))
    directions = r.choice((1, 2))
    _require(2 * length * batch * gates * directions * hidden**2 <= MOST_PRODUCTS)

    def build(g: Graph) -> str:
        weights = [g.weight(directions, gates * hidden, hidden, depth=2 * hidden) for _ in range(2)]
        operands = g.input((length, batch, hidden), [0, 1]), *weights, g.weight(directions, 2 * gates * hidden)
        return g(op_type, *operands, hidden_size=hidden, direction=("forward", "bidirectional")[directions - 1])

    return f"{op_type} {length}x{batch}x{hidden}{', both ways' * (directions - 1)}", build


def selection(r: Random) -> Drawn:
    if r.random() < 0.6:
        rows, length, count = r.choice(((1, 500000, 5), (1, 50257, 50), (64, 1000, 5), (1, 24000, 300), (4096, 64, 8)))
        label = f"TopK {count} of {rows}x{length}"
        return label, lambda g: g("TopK", g.input((rows, length), [0, 1]), g.constant([count]), results=2)
    boxes, classes, likely = r.choice(((25200, 80, 0.0005), (8400, 80, 0.002), (3000, 1, 0.9), (16800, 1, 0.05)))

    def build(g: Graph) -> str:
        corners = g.rng.random((1, boxes, 2), np.float32) * 600
        sizes = g.rng.random((1, boxes, 2), np.float32) * 100 + 20
        scores = g.rng.permutation(classes * boxes).reshape(1, classes, boxes).astype(np.float32) / (classes * boxes)
        operands = g.given(np.concatenate([corners, corners + sizes], 2)), g.given(scores)
        limits = g.constant([300]), g.constant([0.5], "float32"), g.constant([1 - likely], "float32")
        return g("NonMaxSuppression", *operands, *limits)

    return f"NonMaxSuppression {boxes} in {classes} classes", build


def spectrum(r: Random) -> Drawn:
    length = r.choice((256, 400, 512, 2048, 16384))
    if length > 2048 or r.random() < 0.3:
        shape = (65536 // length, length, r.choice((1, 2)))
        return f"DFT {_x(shape)}", lambda g: g("DFT", g.input(shape, [0]))

    def build(g: Graph) -> str:
        window = g.constant(np.hanning(length), "float32")
        return g("STFT", g.input((1, 16000, 1), [1]), g.constant(length // 4), window)

    return f"STFT 16000 in frames of {length}", build


FAMILIES: dict[Callable[[Random], Drawn], int] = {
    convolution: 70,
    transposed_convolution: 18,
    pool: 20,
    resize: 14,
    reduction: 32,
    norm: 10,
    transposition: 16,
    gather: 16,
    movement: 20,
    elementwise: 16,
    product: 36,
    block: 16,
    attention: 8,
    recurrence: 10,
    selection: 6,
    spectrum: 4,
}


def _build(label: str, build: Callable[[Graph], str], is_dynamic: bool) -> Case:
    graph = Graph(is_dynamic=is_dynamic)
    # ONNX Runtime has its fastest convolutions and pools up to 21, and Attention came with 23.
    return graph.finish(label, build(graph), 23 if label.startswith("Attention") else 21)


def draw_cases(seed: int) -> Iterator[tuple[str, Callable[[], Case]]]:
    """One in three has symbolic extents."""
    for family, count in FAMILIES.items():
        r = Random(f"{seed} {family.__name__}")
        seen: set[str] = set()
        while len(seen) < count:
            try:
                label, build = family(r)
            except UnsuitableError:
                continue
            if label not in seen:
                is_dynamic = len(seen) % 3 == 2
                seen.add(label)
                label += ", dynamic" * is_dynamic
                yield label, functools.partial(_build, label, build, is_dynamic)
