"""No operand or intermediate of a node is narrower than its result needs, and the result is rounded once."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx_models import MICROSOFT, Fed, Graph, check, fed, peer

import relaxc

F16, F32 = np.float16, np.float32


def half(*shape, low=-2, high=2):
    return Fed(*shape, dtype="float16", low=low, high=high)


def in_float32(model):
    wide = onnx.ModelProto.FromString(model.SerializeToString())
    for value in wide.graph.input:
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    for tensor in wide.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT16:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(F32), tensor.name))
    return wide


def node(op_type, *operands, **attributes):
    return pytest.param(op_type, operands, attributes, id=op_type)


def fused(op_type, *operands, **attributes):
    return node(op_type, *operands, domain=MICROSOFT, **attributes)


ROWS, IMAGE, TOKENS = half(8, 40), half(2, 4, 7, 6), half(2, 5, 16)
# Each square, and the sum of two, is more than float16 holds.
LARGE = half(8, 40, low=33000, high=60000)
HALF_NODES = [
    *(node(op, ROWS) for op in ["Softmax", "LogSoftmax", "HardSigmoid", "HardSwish", "Softsign", "LeakyRelu", "Gelu"]),
    *(node(op, ROWS) for op in ["Selu", "Elu", "Mish", "Softplus", "Sigmoid", "Shrink"]),
    *(node(op, LARGE, [1]) for op in ["ReduceMean", "ReduceLogSum"]),
    *(node(op, ROWS, [1]) for op in ["ReduceL1", "ReduceSum", "ReduceSumSquare", "ReduceLogSumExp"]),
    node("ReduceL2", half(8, 40, low=300, high=600), [1]),
    node("ReduceProd", half(8, 40, low=0.7, high=1.3), [1]),
    node("Mean", LARGE, LARGE, half(40)),
    node("Sum", LARGE, LARGE, half(8, 40, low=-65000, high=-60000)),
    node("CumSum", ROWS, 1),
    node("Pow", half(40, low=1.1, high=1.2), F32(50.03)),
    node("Gemm", ROWS, half(40, 5), half(5), alpha=0.3, beta=1.7),
    node("Gemm", LARGE, half(40, 5), alpha=1e-6),
    node("Einsum", ROWS, half(40, 5), half(5, 3), equation="ij,jk,kl->il"),
    node("Conv", IMAGE, half(3, 4, 3, 3), half(3)),
    node("ConvTranspose", IMAGE, half(4, 3, 2, 2), half(3), strides=[2, 1]),
    node("AveragePool", Fed(1, 1, "n", 9, dtype="float16"), kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_UPPER"),
    node("GlobalAveragePool", half(2, 2, 9, 9, low=33000, high=60000)),
    node("Col2Im", half(1, 4, 9), [4, 4], [2, 2]),
    node("ScatterElements", half(2), Fed(40, dtype="int64", low=0, high=2), half(40), reduction="add"),
    node("LayerNormalization", LARGE, half(40), half(40)),
    node("LayerNormalization", ROWS, half(1), half(8, 40)),
    node("RMSNormalization", LARGE, half(40)),
    node("InstanceNormalization", IMAGE, half(4), half(4)),
    node("BatchNormalization", IMAGE, half(4), half(4), half(4), half(4, low=0.1)),
    node("LpNormalization", LARGE),
    node("Resize", IMAGE, None, F32([1, 1, 1.7, 2.3]), mode="cubic"),
    node("GridSample", IMAGE, half(2, 5, 5, 2, low=-1, high=1)),
    node("AffineGrid", half(2, 2, 3), [2, 1, 5, 7]),
    node("RotaryEmbedding", half(2, 2, 5, 8), half(2, 5, 4), half(2, 5, 4)),
    node("Attention", *[half(1, 2, 5, 8) for _ in range(3)]),
    *(fused(op, TOKENS, half(16)) for op in ["BiasGelu", "FastGelu"]),
    fused("QuickGelu", TOKENS),
    fused("FusedMatMul", LARGE, half(40, 5), alpha=1e-6),
    fused("FusedGemm", ROWS, half(40, 5), half(5), activation="Tanh"),
    fused("FusedConv", IMAGE, half(3, 4, 3, 3), half(3), activation="Sigmoid"),
    fused("SkipLayerNormalization", *[half(2, 5, 16, low=33000, high=60000) for _ in range(2)], half(16), half(16)),
    fused("SkipSimplifiedLayerNormalization", *[half(2, 5, 16, low=33000, high=60000) for _ in range(2)], half(16)),
    fused(
        "EmbedLayerNormalization",
        fed([[2, 0, 1]], "int32"),
        None,
        half(3, 8),
        half(4, 8),
        None,
        half(8),
        half(8),
        outputs=2,
    ),
    fused("Attention", TOKENS, half(16, 48, low=-0.5, high=0.5), half(48), num_heads=2),
    fused("MultiHeadAttention", TOKENS, half(2, 3, 16), half(2, 3, 16), half(48), num_heads=2),
]


@pytest.mark.parametrize(("op_type", "operands", "attributes"), HALF_NODES)
def test_a_node_of_float16_is_that_of_float32_rounded(op_type, operands, attributes):
    graph = Graph(23)
    model = graph.model(getattr(graph, op_type)(*operands, **attributes))
    feed = graph.feed(7, 7)
    wide_feed = {name: x.astype(F32) if x.dtype == F16 else x for name, x in feed.items()}
    expected = peer(in_float32(model)).run(None, wide_feed)[0]
    actual = relaxc.InferenceSession(model.SerializeToString()).run(None, feed)[0]
    assert actual.dtype == F16
    # Half a unit in the last place, and what float32 itself loses.
    np.testing.assert_allclose(actual.astype(F32), expected, rtol=2**-11, atol=1e-5)


@pytest.mark.parametrize(
    ("base", "exponent"),
    [
        (F16([-1, -1, 1.001]), np.int64([2049, 4098, 2051])),
        (F16([1.001, 0.999]), F32([3000.7, 2049.3])),
        (F32([-1, -1]), np.int64([2**24 + 1, 2**24 + 2])),
        (F32([-1, 1.0000001]), np.int32([2**24 + 1, 2**28 + 9])),
        (F32([1e30, 2]), np.float64([1.00000005, 0.5])),
        (np.int32([-1, 0, 3]), np.int64([2**32 + 1, 2**32, 4])),
        (np.int64([9, 1000]), F32([0.5, 1.5])),
    ],
)
def test_pow_rounds_neither_operand(base, exponent):
    g = Graph(15)
    x = fed(base, base.dtype)
    exact = (base.astype("float64") ** exponent.astype("float64")).astype(base.dtype)
    results = [g.Pow(x, exponent), g.Pow(x, fed(exponent, exponent.dtype))]
    g.check(results, [(1, 1)], reference=lambda feed: [exact, exact], rtol=1e-3 if base.dtype == F16 else 2e-7)


@pytest.mark.parametrize("op_type", ["ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceMean", "ReduceLogSum"])
@pytest.mark.parametrize(("dtype", "size"), [("int32", 50_000), ("int32", 2_000_000_000), ("int64", 4_000_000_000)])
def test_integer_norms_do_not_wrap_on_the_way(op_type, dtype, size):
    g = Graph(18)
    g.check(getattr(g, op_type)(fed([[size, size - 7], [3, 4]], dtype), [1]), [(1, 1)])


def test_the_factors_of_an_integer_gemm_are_not_truncated():
    g = Graph(13)
    a, b, c = np.int32([[3, 5], [7, -9]]), np.int32([[2, 4], [6, 8]]), np.int32([10, 20])
    result = g.Gemm(fed(a, "int32"), b, c, alpha=0.5, beta=2.5)
    g.check(result, [(1, 1)], reference=lambda feed: [(a @ b * 0.5 + c * 2.5).astype("int32")])


def test_quantizing_float16_divides_in_float32():
    g, x, scale = Graph(21), half(2000, low=-30, high=30), F16(0.2371)
    steps = np.round(x.make(np.random.default_rng(0), {}).astype(F32) / F32(scale))
    g.check(g.QuantizeLinear(x, scale, np.int8(0)), [(1, 1)], reference=lambda feed: [steps.astype("int8")])


def test_range_has_as_many_floats_as_onnx_runtimes():
    g = Graph(11)
    model = g.model(g.Range(Fed(), Fed(), Fed()))
    bounds = itertools.product([0, 0.1, -0.7, 1], [1, 0.3, 2.2, -3], [0.1, 0.01, 0.3, -0.1, 0.7])
    check(model, [{f"x{i}": np.array(value, F32) for i, value in enumerate(each)} for each in bounds], atol=1e-4)


def test_a_range_of_constant_floats_has_a_constant_length():
    g = Graph(11)
    content = g.model(g.Range(F32(0), F32(1), F32(0.01))).SerializeToString()
    assert relaxc.relax.frontend.onnx.from_onnx(content)["main"].ret_struct_info.shape[0] == 101


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize("transform", ["half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners"])
def test_nearest_resize_breaks_ties_as_onnx_runtime(rounding, transform):
    g = Graph(19)
    result = g.Resize(Fed("n"), None, None, fed([1]), nearest_mode=rounding, coordinate_transformation_mode=transform)
    sizes = itertools.product(range(1, 31), range(1, 41))
    feeds = [{"x0": np.arange(old, dtype=F32), "x1": np.int64([new])} for old, new in sizes]
    check(g.model(result), feeds, evaluates=False)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("aligns", [0, 1])
def test_nearest_grid_sample_breaks_ties_as_onnx_runtime(padding, aligns):
    g = Graph(20)
    result = g.GridSample(
        Fed(1, 1, 1, "n"), Fed(1, 1, "m", 2), mode="nearest", padding_mode=padding, align_corners=aligns
    )
    feeds = []
    for width in range(2, 14):
        halves = np.arange(-4 * width, 6 * width) / 2
        across = halves * 2 / (width - 1) - 1 if aligns else (halves * 2 + 1) / width - 1
        grid = np.stack([across, np.zeros_like(across)], -1).astype(F32)
        feeds.append({"x0": np.arange(1, width + 1, dtype=F32).reshape(1, 1, 1, -1), "x1": grid[None, None]})
    check(g.model(result), feeds)


def test_sampling_the_nearest_keeps_every_digit_of_an_integer():
    g, values = Graph(20), np.int64([[[[2**60 + 1, 2**60 + 3]]]])
    result = g.GridSample(fed(values), F32([[[[-0.5, 0], [0.5, 0]]]]), mode="nearest")
    g.check(result, [(1, 1)], reference=lambda feed: [values])
