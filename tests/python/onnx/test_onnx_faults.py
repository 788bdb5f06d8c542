"""Kinds of fault that compilers have shipped, each across the operators that it can touch.

`check` runs each graph compiled, evaluated, and folded from constants. The node tests do the same for every operator.
"""

import math
import operator

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx_models import Fed, Graph, Weights, fed, peer

import relaxc

W = Weights()
F32 = np.float32
REDUCTIONS = [
    f"Reduce{op}" for op in ["Sum", "Prod", "Mean", "Min", "Max", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]
]


def listed(results):
    return [name for result in results for name in ([result] if isinstance(result, str) else result)]


def positions(x, extent):
    return Fed(*x.shape, dtype="int64", low=-extent - 0.9, high=extent)


# Each is given a tensor of [3, 3, 3] and an axis.
BY_AXIS = {
    **{op: lambda g, x, a, op=op: getattr(g, op)(x, [a], keepdims=0) for op in REDUCTIONS},
    **{
        op: lambda g, x, a, op=op: getattr(g, op)(x, axis=a)
        for op in ["ArgMax", "ArgMin", "Softmax", "LogSoftmax", "Hardmax", "Flatten", "LpNormalization"]
    },
    "Concat": lambda g, x, a: g.Concat(x, g.Neg(x), axis=a),
    "Split": lambda g, x, a: g.Split(x, [1, 2], axis=a, outputs=2),
    "SplitToSequence": lambda g, x, a: g.ConcatFromSequence(
        g.SplitToSequence(x, axis=a, keepdims=0), axis=a, new_axis=1
    ),
    "Squeeze": lambda g, x, a: g.Squeeze(g.Unsqueeze(x, [a]), [a]),
    "Slice": lambda g, x, a: [g.Slice(x, [-2], [9], [a]), g.Slice(x, [-1], [-9], [a], [-2])],
    "Gather": lambda g, x, a: [g.Gather(x, positions(Fed(2, 2), 3), axis=a), g.Gather(x, -3, axis=a)],
    "GatherElements": lambda g, x, a: g.GatherElements(x, positions(x, 3), axis=a),
    "GatherND": lambda g, x, a: g.GatherND(x, positions(Fed(4, -a), 3)),
    "ScatterElements": lambda g, x, a: g.ScatterElements(x, positions(x, 3), x, axis=a, reduction="add"),
    "ScatterND": lambda g, x, a: g.ScatterND(x, positions(Fed(4, -a), 3), Fed(4, *[3] * (3 + a)), reduction="max"),
    "OneHot": lambda g, x, a: g.OneHot(positions(Fed(2, 4), 3), 3, F32([2, 5]), axis=a),
    "TopK": lambda g, x, a: g.TopK(x, [2], axis=a, largest=0, outputs=2),
    "CumSum": lambda g, x, a: g.CumSum(x, a),
    "Compress": lambda g, x, a: g.Compress(x, [True, False, True], axis=a),
    "Unique": lambda g, x, a: g.Unique(g.Floor(x), axis=a, outputs=4),
    "Pad": lambda g, x, a: g.Pad(x, [1, 2], None, [a], mode="wrap"),
    "CenterCropPad": lambda g, x, a: g.CenterCropPad(x, [6], axes=[a]),
    "Shape": lambda g, x, a: g.Shape(g.Tile(x, [1, 2, 3]), start=a),
    "Resize": lambda g, x, a: g.Resize(x, None, F32([2]), axes=[a]),
    "LayerNormalization": lambda g, x, a: g.LayerNormalization(x, W(*[3] * -a), axis=a),
    "RMSNormalization": lambda g, x, a: g.RMSNormalization(x, W(*[3] * -a), axis=a),
    "QuantizeLinear": lambda g, x, a: g.QuantizeLinear(x, F32([0.01, 0.02, 0.03]), np.int8([1, 2, 3]), axis=a),
    "DequantizeLinear": lambda g, x, a: g.DequantizeLinear(g.Cast(x, to=3), W(3), np.int8([1, 2, 3]), axis=a),
    "Trilu": lambda g, x, a: g.Trilu(x, a + 1),
}


@pytest.mark.parametrize("op_type", BY_AXIS)
def test_negative_axes_and_indices(op_type):
    g, x = Graph(23), Fed(3, 3, 3, low=0.1, high=3)
    g.check(listed(BY_AXIS[op_type](g, x, axis) for axis in (-1, -2, -3)), [(0, 0)])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


erf = np.vectorize(math.erf, otypes=[float])
UNARY = {
    **{op: getattr(np, op.lower()) for op in ["Abs", "Ceil", "Cos", "Cosh", "Exp", "Floor", "Log", "Reciprocal"]},
    **{op: getattr(np, op.lower()) for op in ["Round", "Sign", "Sin", "Sinh", "Sqrt", "Tan", "Tanh", "Log1p", "Expm1"]},
    **{f"A{op}": getattr(np, f"arc{op}") for op in ["cos", "cosh", "sin", "sinh", "tan", "tanh"]},
    "Neg": np.negative,
    "Identity": lambda x: x,
    "Erf": erf,
    "Sigmoid": sigmoid,
    "Relu": lambda x: np.maximum(x, 0),
    "LeakyRelu": lambda x: np.where(x < 0, 0.01 * x, x),
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Celu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Selu": lambda x: 1.05070102 * np.where(x < 0, 1.67326319 * np.expm1(x), x),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Softsign": lambda x: x / (1 + abs(x)),
    "HardSigmoid": lambda x: np.clip(0.2 * x + 0.5, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Swish": lambda x: x * sigmoid(x),
    "Mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "Gelu": lambda x: x * (1 + erf(x / math.sqrt(2))) / 2,
    "ThresholdedRelu": lambda x: np.where(x > 1, x, 0),
}
BINARY = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "Max": np.maximum,
    "Min": np.minimum,
    "Sum": np.add,
    "Mean": lambda a, b: (a + b) / 2,
    "PRelu": lambda a, b: np.where(a < 0, a * b, a),
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}
SPECIAL = F32([np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 2.5, -0.5, 1e-9, -1e-9, 1e-30, 100, -100, 3e30, -3e30])


def in_float64(functions):
    """A reference for a graph with an output for each function of all its inputs."""

    def reference(feed):
        with np.errstate(all="ignore"):
            results = [np.asarray(function(*(x.astype("float64") for x in feed.values()))) for function in functions]
            return [y.astype("float32") if y.dtype.kind == "f" else y for y in results]

    return reference


@pytest.mark.parametrize("table", [UNARY, BINARY], ids=["unary", "binary"])
@pytest.mark.parametrize("values", [SPECIAL, F32(0.5), np.zeros((2, 0), "float32")], ids=["special", "rank 0", "empty"])
def test_elementwise_operators_on_special_values_and_shapes(table, values):
    g = Graph(29)
    operands = [fed(values, "float32")]
    if table is BINARY:
        operands.insert(0, fed(values[..., None, None] if values.ndim else values, "float32"))
    results = [getattr(g, op)(*operands) for op in table]
    g.check(results, [(0, 0)], reference=in_float64(table.values()), rtol=1e-5, atol=1e-37)


def test_reductions_keep_nan_and_infinity():
    rows = F32([[1, np.nan, 2], [np.nan, 3, 1], [np.inf, 1, -np.inf], [np.inf, 2, 3], [-np.inf] * 3, [-np.inf, 1, 0]])
    g, x = Graph(18), fed(rows, "float32")
    image = g.Unsqueeze(x, [0])

    def softmax(x):
        powers = np.exp(x - x.max(1, keepdims=True))
        return powers / powers.sum(1, keepdims=True)

    expected = {
        **{
            getattr(g, f"Reduce{op}")(x, [1], keepdims=0): operator.methodcaller(op.lower(), 1)
            for op in ["Sum", "Prod", "Mean", "Min", "Max"]
        },
        g.ReduceL1(x, [1], keepdims=0): lambda x: abs(x).sum(1),
        g.ReduceL2(x, [1], keepdims=0): lambda x: np.sqrt((x * x).sum(1)),
        g.ReduceLogSumExp(x, [1], keepdims=0): lambda x: np.logaddexp.reduce(x, 1),
        g.ArgMax(x, axis=1, keepdims=0): lambda x: x.argmax(1),
        g.ArgMin(x, axis=1, keepdims=0): lambda x: x.argmin(1),
        g.Softmax(x): softmax,
        g.LogSoftmax(x): lambda x: np.log(softmax(x)),
        g.CumSum(x, 1): lambda x: x.cumsum(1),
        g.Clip(x, F32(0), F32(2)): lambda x: x.clip(0, 2),
        g.MatMul(x, F32([0, 1, 1])): lambda x: (x * [0, 1, 1]).sum(1),
        g.Mul(x, F32(0)): lambda x: x * 0,
        g.Sub(x, x): lambda x: x - x,
        g.Equal(x, x): lambda x: x == x,
        g.MaxPool(image, kernel_shape=[3]): lambda x: x.max(1)[None, :, None],
        g.GlobalMaxPool(image): lambda x: x.max(1)[None, :, None],
        g.AveragePool(image, kernel_shape=[3]): lambda x: x.mean(1)[None, :, None],
        g.Cast(x, to=TensorProto.BOOL): lambda x: x != 0,
    }
    g.check(list(expected), [(0, 0)], reference=in_float64(expected.values()))


def test_statistics_do_not_cancel_beside_a_large_mean():
    g, x = Graph(21), fed(4096 + np.random.default_rng(0).integers(-8, 8, (1, 2, 32)) / 4, "float32")
    ones, zeros = np.ones(2, "float32"), np.zeros(2, "float32")
    results = [
        g.LayerNormalization(x, np.ones(32, "float32")),
        g.InstanceNormalization(x, ones, zeros),
        g.GroupNormalization(x, ones, zeros, num_groups=2),
        g.MeanVarianceNormalization(x, axes=[2]),
        g.BatchNormalization(x, ones, zeros, zeros, ones, training_mode=1, outputs=3)[0],
    ]
    standardized = in_float64([lambda x: (x - x.mean(2, keepdims=True)) / x.std(2, keepdims=True)] * len(results))
    g.check(results, [(0, 0)], reference=standardized)


# Each is given a tensor of [n, 3], where n may be 0, and the function that NumPy has for it.
ON_EMPTY = [
    (lambda g, x: g.ReduceSum(x, [0], keepdims=0), lambda x: x.sum(0)),
    (lambda g, x: g.ReduceProd(x, [0], keepdims=0), lambda x: x.prod(0)),
    (lambda g, x: g.ReduceMax(x, [0], keepdims=0), lambda x: x.max(0, initial=-np.inf)),
    (lambda g, x: g.ReduceMin(x, keepdims=0), lambda x: x.min(initial=np.inf)),
    (lambda g, x: g.ReduceMean(x, [1], keepdims=0), lambda x: x.mean(1)),
    (lambda g, x: g.ReduceL2(x, keepdims=0), lambda x: np.sqrt((x * x).sum())),
    (lambda g, x: g.ReduceLogSumExp(x, [0], keepdims=0), lambda x: np.log(np.exp(x).sum(0))),
    (lambda g, x: g.ArgMax(x, axis=1, keepdims=0), lambda x: x.argmax(1)),
    (lambda g, x: g.Softmax(x, axis=0), lambda x: np.exp(x) / np.exp(x).sum(0)),
    (lambda g, x: g.Hardmax(x), lambda x: 1.0 * (x == x.max(1, keepdims=True))),
    (lambda g, x: g.CumSum(x, 0), lambda x: x.cumsum(0)),
    (lambda g, x: g.MatMul(g.Transpose(x), x), lambda x: x.T @ x),
    (lambda g, x: g.Gemm(x, x, F32(2), transA=1), lambda x: x.T @ x + 2),
    (lambda g, x: g.Einsum(x, x, equation="ij,kj->ik"), lambda x: x @ x.T),
    (lambda g, x: g.Reshape(x, [3, -1]), lambda x: x.reshape(3, -1)),
    (lambda g, x: g.Reshape(x, [0, 1, 3]), lambda x: x[:, None]),
    (lambda g, x: g.Flatten(x, axis=0), lambda x: x.reshape(1, -1)),
    (lambda g, x: g.Expand(x, [2, 1, 1]), lambda x: np.stack([x, x])),
    (lambda g, x: g.Tile(x, [2, 2]), lambda x: np.tile(x, [2, 2])),
    (lambda g, x: g.Tile(x, [1, 0]), lambda x: x[:, :0]),
    (lambda g, x: g.Concat(x, np.ones((1, 3), "float32"), x, axis=0), lambda x: np.r_[x, np.ones((1, 3)), x]),
    (lambda g, x: g.Split(x, [1, 2], axis=1, outputs=2)[1], lambda x: x[:, 1:]),
    (lambda g, x: g.Slice(x, [1], [-1]), lambda x: x[1:-1]),
    (lambda g, x: g.Slice(x, [-1], [-9], [0], [-1]), lambda x: x[::-1]),
    (lambda g, x: g.Pad(x, [1, 0, 2, 1]), lambda x: np.pad(x, [(1, 2), (0, 1)])),
    (lambda g, x: g.Pad(x, [0, 1, 0, 1], mode="reflect"), lambda x: np.c_[x[:, 1], x, x[:, 1]]),
    (lambda g, x: g.Gather(x, [2, 0], axis=1), lambda x: x[:, [2, 0]]),
    (lambda g, x: g.Gather(x, np.int64([])), lambda x: x[:0]),
    (lambda g, x: g.GatherND(x, g.Transpose(g.NonZero(x))), lambda x: x[x != 0]),
    (lambda g, x: g.ScatterND(x, g.Transpose(g.NonZero(x)), g.Neg(g.Reshape(x, [-1]))), lambda x: -x),
    (lambda g, x: g.Compress(x, [False, True], axis=1), lambda x: x[:, 1:2]),
    (lambda g, x: g.TopK(x, [2], outputs=2)[0], lambda x: np.sort(x)[:, :0:-1]),
    (lambda g, x: g.TopK(x, [0], axis=0, outputs=2)[0], lambda x: x[:0]),
    (lambda g, x: g.Unique(x), np.unique),
    (lambda g, x: g.Trilu(x), np.triu),
    (lambda g, x: g.EyeLike(x), lambda x: np.eye(*x.shape)),
    (lambda g, x: g.Range(0, g.Size(x), 2), lambda x: np.arange(0, x.size, 2)),
    (lambda g, x: g.ConstantOfShape(g.Shape(x)), np.zeros_like),
    (lambda g, x: g.Where(g.Less(x, F32(0)), x, F32(1)), lambda x: np.where(x < 0, x, 1)),
    (lambda g, x: g.Conv(g.Unsqueeze(x, [1]), F32([[[1, 1]]])), lambda x: (x[:, 1:] + x[:, :2])[:, None]),
    (lambda g, x: g.MaxPool(g.Unsqueeze(x, [1]), kernel_shape=[3]), lambda x: x.max(1)[:, None, None]),
    (lambda g, x: g.Resize(x, None, F32([1, 2])), lambda x: x.repeat(2, 1)),
    (lambda g, x: g.LayerNormalization(x, np.zeros(3, "float32")), np.zeros_like),
]


@pytest.mark.parametrize("rows", [0, "n"])
def test_empty_tensors(rows):
    g, x = Graph(18), Fed(rows, 3)
    results = [build(g, x) for build, _ in ON_EMPTY]
    g.check(results, [(0, 0), (4, 0)], reference=in_float64([function for _, function in ON_EMPTY]))


def test_tensors_of_rank_0():
    g, x = Graph(18), Fed(low=1, high=2)
    none = np.int64([])
    results = [
        *(getattr(g, op)(x, keepdims=keeps) for op in REDUCTIONS for keeps in (0, 1)),
        *(getattr(g, op)(x) for op in ["Shape", "Size", "Transpose", "Squeeze", "Dropout", "IsNaN", "IsInf"]),
        g.Reshape(x, [1, -1]),
        g.Reshape(g.Unsqueeze(x, [0, -1]), none),
        g.Flatten(x, axis=0),
        g.Expand(x, none),
        g.Expand(x, [2, 1]),
        g.ConstantOfShape(g.Shape(x)),
        g.Gather(W(3), g.Cast(x, to=TensorProto.INT64)),
        g.Where(g.Less(x, x), x, F32(1)),
        g.Clip(x, x, F32(1.1)),
        g.MatMul(g.Expand(x, [3]), W(3)),
        g.Einsum(x, W(2), equation=",i->i"),
        g.Range(F32(0), x, F32(0.5)),
        g.QuantizeLinear(x, F32(0.1)),
    ]
    g.check(results, [(0, 0)])


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint64"])
def test_integer_division_signs(dtype):
    most = int(np.iinfo(dtype).max)
    signs = [1] if dtype[0] == "u" else [1, -1]
    pairs = [(a * s, b * t) for a in (0, 6, 7, most) for b in (1, 2, 7, most - 1) for s in signs for t in signs]
    g = Graph(18)
    a, b = (fed(column, dtype) for column in zip(*pairs, strict=True))
    results = [
        g.Div(a, b),
        g.Mod(a, b),
        g.Mod(a, b, fmod=1),
        g.Div(a, np.array(4, dtype)),
        g.Mod(a, np.array(4, dtype)),
    ]
    exact = [
        truncated,
        operator.mod,
        lambda a, b: a - b * truncated(a, b),
        lambda a, _: truncated(a, 4),
        lambda a, _: a % 4,
    ]
    g.check(results, [(0, 0)], reference=lambda _: [np.array([f(*pair) for pair in pairs], dtype) for f in exact])


def test_division_signs_in_arithmetic_on_shapes():
    g = Graph(18)
    below = g.Sub(g.Shape(Fed("n", "m")), [7, 8])
    results = [g.Div(below, 2), g.Div(below, -3), g.Mod(below, 3), g.Mod(below, -3), g.Mod(below, 3, fmod=1)]
    g.check(
        [
            *results,
            g.Abs(below),
            g.Cast(below, to=TensorProto.UINT8),
            g.Mul(below, 2**62),
            g.Div(g.Mul(below, 2**62), 2**62),
        ]
    )


def test_integers_above_2_to_the_53():
    big = 2**53 + 1
    values = np.int64([big + 1, big, -big, big + 2])
    g, x = Graph(18), fed(values)
    expected = {
        g.Add(x, 2): values + 2,
        g.Sub(x, big): values - big,
        g.Mul(x, 3): values * 3,
        g.Div(x, 1): values,
        g.Pow(x, 1): values,
        g.Pow(g.Sign(x), big): np.sign(values),
        g.Pow(g.Mul(g.Sign(x), 3), 39): np.sign(values) * 3**39,
        g.Abs(x): abs(values),
        g.Neg(x): -values,
        g.Max(x, big): np.maximum(values, big),
        g.Min(x, big): np.minimum(values, big),
        g.Clip(x, big, big + 1): values.clip(big, big + 1),
        g.Relu(x): values.clip(0),
        g.Equal(x, big): values == big,
        g.Greater(x, big): values > big,
        g.Where(g.Less(x, big + 1), x, big + 4): np.where(values <= big, values, big + 4),
        g.BitwiseAnd(x, big): values & big,
        g.Cast(x, to=TensorProto.UINT64): values.astype("uint64"),
        g.Cast(x, to=TensorProto.INT32): values.astype("int32"),
        **{getattr(g, f"Reduce{op}")(x, keepdims=0): getattr(values, op.lower())() for op in ["Sum", "Min", "Max"]},
        g.ReduceMean(x, keepdims=0): values.sum() // 4,
        g.ReduceL1(x, keepdims=0): abs(values).sum(),
        g.ReduceProd(g.Slice(x, [1], [2]), keepdims=0): big,
        g.ArgMax(x, keepdims=0): 3,
        g.ArgMin(g.Abs(x), keepdims=0): 1,
        g.TopK(x, [3], outputs=2)[0]: values[[3, 0, 1]],
        g.Unique(x): np.sort(values),
        g.CumSum(x, 0): values.cumsum(),
        g.MatMul(x, [1, 1, 0, 1]): values @ [1, 1, 0, 1],
        g.Gemm(g.Unsqueeze(x, [0]), [[1], [1], [0], [1]], [[big]]): [[values @ [1, 1, 0, 1] + big]],
        g.Einsum(x, equation="i->"): values.sum(),
        g.Range(g.Gather(x, 1), g.Gather(x, 3), 1): [big, big + 1],
        g.Pad(x, [1, 0], big): [big, *values],
        g.OneHot([1], 2, g.Slice(x, [0], [2])): [values[:2]],
        g.ScatterElements(x, [2], [big + 2], reduction="add"): [big + 1, big, 2, big + 2],
        g.ConstantOfShape([1], value=onnx.numpy_helper.from_array(np.int64([big]))): [big],
        g.Constant(value_int=big): big,
    }
    g.check(list(expected), [(0, 0)], reference=lambda _: [np.asarray(y) for y in expected.values()])


def moved(g, op_type, x, opset, outputs=1, **lists):
    """The lists are attributes before `opset`, and inputs from then on."""
    add = getattr(g, op_type)
    return add(x, outputs=outputs, **lists) if g.opset < opset else add(x, *lists.values(), outputs=outputs)


# With every attribute at its default. Each is given a tensor of [2, 4, 3, 3].
BY_OPSET = {
    **{
        op: lambda g, x, op=op: getattr(g, op)(x)
        for op in [
            *["Softmax", "LogSoftmax", "Hardmax", "ArgMax", "ArgMin", "Flatten", "Transpose", "Clip", "Squeeze"],
            *["Selu", "Elu", "LeakyRelu", "HardSigmoid", "Shrink", "ThresholdedRelu", "Dropout", "LpNormalization"],
            *["MeanVarianceNormalization", "GlobalLpPool", "Shape", "Trilu"],
        ]
    },
    **{
        op: lambda g, x, op=op: [getattr(g, op)(x), moved(g, op, x, 13 if op == "ReduceSum" else 18, axes=[1])]
        for op in REDUCTIONS
    },
    **{
        op: lambda g, x, op=op: getattr(g, op)(x, kernel_shape=[2, 2], pads=[1, 0, 0, 1])
        for op in ["MaxPool", "AveragePool", "LpPool"]
    },
    "Unsqueeze": lambda g, x: moved(g, "Unsqueeze", x, 13, axes=[0, 3]),
    "Split": lambda g, x: moved(g, "Split", x, 13, outputs=2, split=[1, 1]),
    "Slice": lambda g, x: moved(g, "Slice", x, 10, starts=[1, -3], ends=[9, -1]),
    "Pad": lambda g, x: moved(g, "Pad", x, 11, pads=[0, 0, 1, 0, 0, 0, 0, 2]),
    "TopK": lambda g, x: g.TopK(x, k=2, outputs=2) if g.opset < 10 else g.TopK(x, [2], outputs=2),
    "Reshape": lambda g, x: g.Reshape(x, [0, -1, 0]),
    "DepthToSpace": lambda g, x: g.DepthToSpace(g.Concat(x, g.Neg(x), axis=1), blocksize=2),
    "Resize": lambda g, x: g.Resize(x, *[F32([])] * (g.opset > 10), F32([1, 1, 1.7, 0.7])),
    "BatchNormalization": lambda g, x: g.BatchNormalization(x, W(4), W(4), W(4), W(4, low=1, high=2)),
    "GridSample": lambda g, x: g.GridSample(x, W(2, 3, 2, 2, low=-1.2, high=1.2)),
    "RoiAlign": lambda g, x: g.RoiAlign(x, F32([[0.2, 0.1, 1.9, 2.4]]), [1]),
    "Gemm": lambda g, x: g.Gemm(g.Flatten(x), W(36, 2), W(2)),
    "LRN": lambda g, x: g.LRN(x, size=3),
}


@pytest.mark.parametrize("opset", [7, 9, 10, 11, 12, 13, 16, 18, 21])
def test_defaults_in_each_opset(opset):
    g, x = Graph(opset), Fed(2, 4, 3, 3, low=0.1, high=2)
    known = [op for op in BY_OPSET if onnx.defs.has(op, opset)]
    g.check(listed(BY_OPSET[op](g, x) for op in known), [(0, 0)], evaluates=False, folds=False)


WINDOWS = [
    *({"pads": pads, "strides": [s], "dilations": [d]} for pads in ([0, 0], [2, 1]) for s in (1, 3) for d in (1, 2)),
    *({"auto_pad": pad, "strides": [s]} for pad in ("SAME_UPPER", "SAME_LOWER", "VALID") for s in (1, 2)),
]
SLIDING = {
    "Conv": lambda g, x, **window: g.Conv(x, W(2, 1, 4), group=2, **window),
    "ConvTranspose": lambda g, x, **window: g.ConvTranspose(x, W(2, 1, 4), **window),
    "ConvInteger": lambda g, x, **window: g.ConvInteger(
        g.Cast(g.Abs(x), to=TensorProto.UINT8), np.uint8([[[1, 2, 3], [4, 5, 6]]]), np.uint8(1), **window
    ),
    "MaxPool": lambda g, x, **window: g.MaxPool(x, kernel_shape=[3], outputs=2, **window),
    "AveragePool": lambda g, x, **window: g.AveragePool(x, kernel_shape=[3], **window),
    "LpPool": lambda g, x, **window: g.LpPool(x, kernel_shape=[3], **window),
}


@pytest.mark.parametrize("op_type", SLIDING)
def test_padding_ceil_mode_and_dilation(op_type):
    g, x = Graph(19), Fed(1, 2, "n")
    windows = list(WINDOWS)
    if op_type.endswith("Pool"):
        windows += [window | {"ceil_mode": 1} for window in WINDOWS if window["strides"] == [3]]
    if op_type == "AveragePool":
        windows += [w | {"count_include_pad": 1} for w in windows if "ceil_mode" not in w or w["dilations"] == [1]]
    g.check(listed(SLIDING[op_type](g, x, **window) for window in windows), [(7, 0), (8, 0), (9, 0)], folds=False)


def test_indices_of_a_pool_in_both_orders():
    g, x = Graph(12), Fed(2, 2, "n", 3, "m", dtype="int8", low=0, high=4)
    window = {"kernel_shape": [2, 2, 3], "pads": [1, 0, 1, 0, 1, 1], "strides": [2, 1, 2], "outputs": 2}
    g.check(listed(g.MaxPool(x, storage_order=order, **window) for order in (0, 1)), [(5, 3), (1, 2)], folds=False)


def test_shapes_that_arrive_as_values_may_change_from_call_to_call():
    g, x, size = Graph(18), Fed(1, 2, 4, 6), Fed(2, dtype="int64")
    first = g.Slice(size, [0], [1])
    whole = g.Concat([1, 2], size, axis=0)
    results = [
        g.Reshape(x, g.Concat(first, [-1], axis=0)),
        g.Expand(W(2, 1, 1), size),
        g.ConstantOfShape(size),
        g.Tile(x, whole),
        g.Resize(x, None, None, whole, mode="linear"),
        g.Pad(x, g.Sub(size, 2), None, [3]),
        g.CenterCropPad(x, size, axes=[2, 3]),
        g.Slice(x, g.Neg(size), [9, 9], [2, 3], size),
        *g.Split(x, g.Concat(first, g.Sub([6], first), axis=0), axis=3, outputs=2),
        *g.TopK(x, first, outputs=2),
        g.OneHot([0, 2], first, F32([0, 1])),
        g.Range(0, g.Gather(size, 1), 1),
        g.HannWindow(g.Gather(size, 1)),
    ]
    model = g.model(results)
    compiled, reference = relaxc.InferenceSession(model.SerializeToString()), peer(model)
    for values in [(3, 5), (1, 1), (6, 2)]:
        feed = g.feed(0, 0) | {g.inputs[size]: np.int64(values)}
        for got, wanted in zip(compiled.run(None, feed), reference.run(None, feed), strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-6, strict=True)


VIEWS = [
    lambda g, x: g.Reshape(x, [-1]),
    lambda g, x: g.Flatten(x, axis=0),
    lambda g, x: g.Squeeze(g.Unsqueeze(x, [0]), [0]),
    lambda g, x: g.Identity(x),
    lambda g, x: g.Dropout(x),
    lambda g, x: g.Cast(x, to=TensorProto.FLOAT),
    lambda g, x: g.Expand(x, [1, 1, 1]),
    lambda g, x: g.Slice(x, [1], [99]),
    lambda g, x: g.Concat(x, axis=0),
    lambda g, x: g.SequenceAt(g.SequenceConstruct(x, x), 1),
    lambda g, x: g.Transpose(g.Unsqueeze(x, [0]), perm=[1, 0, 2]),
]


def test_storage_is_not_reused_while_a_view_of_it_is_alive():
    g, x = Graph(18), Fed("n", 8)
    kept = []
    for view in VIEWS:
        x = g.MatMul(x, W(8, 8, low=-0.6, high=0.6))
        kept.append(view(g, x))
        x = g.ScatterND(x, [[0]], W(1, 8))
    # Half are results, and half are read only once everything else has been computed.
    last = g.ReduceSum(x, keepdims=0)
    results = [view if i % 2 else g.Add(view, last) for i, view in enumerate(kept)]
    model = g.model([*results, *(g.Sub(view, last) for view in kept[1::2])])
    compiled, reference = relaxc.compile(model.SerializeToString()), peer(model)
    feeds = [g.feed(n, 0) for n in (5, 40, 5, 1)]
    feeds[2]["x0"] *= -1
    for feed, outputs in [(feed, compiled(**feed)) for feed in feeds]:
        for got, wanted in zip(outputs, reference.run(None, feed), strict=True):
            np.testing.assert_allclose(got.numpy(), wanted, rtol=1e-4, atol=1e-5)
