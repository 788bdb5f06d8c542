"""Single quantised operators, against ONNX Runtime, ONNX's reference evaluator or NumPy."""

import re

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from onnx_models import MICROSOFT, Fed, Graph, Weights, fed, peer

import relaxc
from relaxc.relax.frontend.onnx import from_onnx

W = Weights()
U8, I8, F32 = np.uint8, np.int8, np.float32
SIZES = [(5, 6, 2), (3, 4, 1)]


def codes(*shape, dtype=U8):
    """Signed ones have 7 bits, as ONNX Runtime's sums of pairs saturate on processors without VNNI."""
    low, high = (0, 256) if dtype == U8 else (-64, 64)
    return np.random.default_rng(2).integers(low, high, shape).astype(dtype)


def scales(*shape):
    return W(*shape, low=0.005, high=0.02)


def fed_codes(*shape, dtype=U8):
    return Fed(*shape, dtype=dtype, low=np.iinfo(dtype).min, high=np.iinfo(dtype).max)


def reference(model):
    return lambda feed: ReferenceEvaluator(model).run(None, feed)


def translated(graph, results):
    return from_onnx(graph.model(results).SerializeToString()).script()


def microsoft(graph, op_type, *operands, **attributes):
    return getattr(graph, op_type)(*operands, domain=MICROSOFT, **attributes)


@pytest.mark.parametrize("dtype", [U8, I8, np.int16, np.uint16])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((), {}),
        ((1,), {"axis": 0}),
        ((5,), {}),
        ((2, 2, 3), {"block_size": 3}),
        ((2, 5, 2), {"block_size": 2, "axis": -1}),
    ],
)
def test_there_and_back(dtype, shape, attributes):
    g, scale, zero = Graph(21), scales(*shape), codes(*shape).astype(dtype)
    y = g.QuantizeLinear(Fed(2, 5, 3), scale, zero, **attributes)
    results = [y, g.DequantizeLinear(y, scale, zero, **attributes)]
    g.check(results, SIZES[:1])
    assert re.findall(r"= R\.([\w.]+)\(", translated(g, results)) == ["quantize", "dequantize"]


def test_a_low_precision_rounds_the_quotient():
    g, x, scale = Graph(23), np.linspace(-200, 200, 101, dtype=F32), F32(0.0123)
    y = g.QuantizeLinear(fed(x, F32), scale, np.int16(3), precision=TensorProto.FLOAT16)
    expected = np.rint(x.astype("float16") / np.float16(scale)).astype("int16") + np.int16(3)
    g.check(y, SIZES[:1], reference=lambda feed: [expected])


def test_zero_points_for_rows_and_columns():
    g, a_zero, b, b_zero = Graph(21), codes(4), codes(70, 3, dtype=I8), I8([1, -2, 3])
    y = g.MatMulInteger(fed_codes("k", 4, 70), b, a_zero, b_zero)
    g.check(
        y, SIZES, reference=lambda feed: [(feed["x0"].astype("int32") - a_zero[:, None]) @ (b.astype("int32") - b_zero)]
    )
    assert translated(g, y).count("subtract_zero_point") == 2


@pytest.mark.parametrize("zero", [None, U8(77), fed(77, U8)], ids=["none", "constant", "fed"])
@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER"])
def test_padding_at_run_time_is_the_zero_point(zero, auto_pad):
    g = Graph(21)
    y = g.ConvInteger(fed_codes("k", 2, "n", "m"), codes(4, 2, 3, 3), zero, U8(9), auto_pad=auto_pad, strides=[2, 2])
    g.check(y, SIZES)


def unary(dtype, *shape):
    return [fed_codes(*shape, dtype=dtype), F32(0.0313), dtype(9), F32(0.0171), dtype(23)]


def linear_cases(t):
    x, other = (fed_codes("n", 4, dtype=t), F32(0.0313), t(9)), (fed_codes("n", 4, dtype=t), F32(0.0137), t(70))
    output = F32(0.0271), t(30)
    pool = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], "strides": [2, 1]}
    filters = codes(5, 3, 3, 3, dtype=I8), scales(5), np.zeros(5, I8)
    matrix = codes(4, 3, dtype=I8), scales(3), np.zeros(3, I8)
    image = fed_codes("k", "n", "m", 3, dtype=t)
    return [
        ("QLinearLeakyRelu", unary(t, "n", 40), {"alpha": 0.2}),
        ("QLinearSoftmax", [*unary(t, "k", 3, "n")[:3], F32(1 / 256), t(np.iinfo(t).min)], {"opset": 13, "axis": 1}),
        ("QLinearSoftmax", [*unary(t, "k", 3, "n")[:3], F32(1 / 256), t(np.iinfo(t).min)], {"opset": 11, "axis": 1}),
        ("QLinearAveragePool", unary(t, "k", 2, "n", "m"), pool),
        ("QLinearAveragePool", unary(t, "k", "n", "m", 2), {**pool, "channels_last": 1, "count_include_pad": 1}),
        ("QLinearConcat", [*output, *x, *other], {"axis": -1}),
        ("QLinearWhere", [Fed("n", 4, dtype="bool"), *x, *other, *output], {}),
        ("QGemm", [*x, *matrix, np.int32([500, -600, 7]), *output], {"alpha": 0.7}),
        ("QLinearConv", [image, *x[1:], *filters, F32(0.31), t(50), np.int32(range(5))], {**pool, "channels_last": 1}),
        ("NhwcMaxPool", [image], pool),
    ]


@pytest.mark.parametrize(
    ("op_type", "operands", "attributes"),
    [pytest.param(*case, id=f"{case[0]}-{t.__name__}") for t in (U8, I8) for case in linear_cases(t)],
)
def test_operator_on_codes(op_type, operands, attributes):
    g = Graph(17)
    g.check(microsoft(g, op_type, *operands, **attributes), SIZES, folds=False)


@pytest.mark.parametrize("dtype", [U8, I8])
def test_float_operators_that_the_quantiser_leaves_on_codes(dtype):
    g, x = Graph(21), fed_codes("k", 2, "n", "m", dtype=dtype)
    results = [
        g.ArgMax(x, axis=2),
        g.MaxPool(x, kernel_shape=[2, 3], strides=[2, 2], auto_pad="SAME_UPPER"),
        g.Resize(x, None, F32([1, 1, 2, 2]), mode="linear"),
        g.Pad(x, [0, 0, 1, 2, 0, 0, 2, 1], dtype(100)),
        g.Pad(x, [0, 0, 1, 2, 0, 0, 2, 1], mode="reflect"),
        g.Clip(x, dtype(5), dtype(90)),
    ]
    g.check(results, SIZES)


def test_mean_of_codes():
    g, (x, scale, zero, y_scale, y_zero) = Graph(17), unary(U8, "n", 7)

    def mean(feed):
        real = ((feed["x0"].astype(F32) - zero) * scale).mean(1)
        return [np.clip(np.rint(real / y_scale) + y_zero, 0, 255).astype(U8)]

    y = microsoft(g, "QLinearReduceMean", x, scale, zero, y_scale, y_zero, axes=[1], keepdims=0)
    g.check(y, SIZES, reference=mean)


@pytest.mark.parametrize("dtype", [U8, I8])
@pytest.mark.parametrize("columns", [(), (48,)])
def test_attention(dtype, columns):
    g = Graph(17)
    weights = codes(16, 48, dtype=dtype), W(48), F32(0.004), scales(*columns) / 4
    zeros = U8(120), codes(*columns, dtype=dtype)
    past = Fed(2, 2, 2, "m", 8)
    results = microsoft(
        g,
        "QAttention",
        fed_codes(2, "n", 16),
        *weights,
        fed([7, 5], "int32"),
        *zeros,
        past,
        num_heads=2,
        unidirectional=1,
        outputs=2,
    )
    g.check(results, SIZES)


@pytest.mark.parametrize(("dtype", "zero"), [(U8, 120), (I8, 0)])
@pytest.mark.parametrize(("direction", "shape"), [("forward", (1,)), ("bidirectional", (2, 24))])
def test_lstm(dtype, zero, direction, shape):
    g, ways = Graph(17), shape[0]
    weights = codes(ways, 5, 24, dtype=dtype), codes(ways, 6, 24, dtype=dtype), W(ways, 48)
    parameters = [each for _ in "WR" for each in (scales(*shape) / 3, np.full(shape, zero, dtype))]
    states = None, Fed(ways, "k", 6), Fed(ways, "k", 6), W(ways, 18)
    results = microsoft(
        g,
        "DynamicQuantizeLSTM",
        Fed("n", "k", 5),
        *weights,
        *states,
        *parameters,
        hidden_size=6,
        direction=direction,
        outputs=3,
    )
    g.check(results, SIZES)
    folded = relaxc.relax.transform.FoldConstant()(from_onnx(g.model(results).SerializeToString())).script()
    assert len(re.findall(r"subtract_zero_point\((metadata|R\.const)", folded)) == 2 * ways


@pytest.mark.parametrize("has_segments", [False, True])
def test_embeddings(has_segments):
    g, ids = Graph(17), [Fed("k", "n", dtype="int32", low=0, high=high) for high in (9, 2, 2)]

    def five(values):
        return [value if has_segments or i != 2 else None for i, value in enumerate(values)]

    tables = five([codes(9, 8), codes(12, 8), codes(2, 8), codes(8), codes(8)[::-1]])
    operands = [ids[0], ids[1] if has_segments else None, *tables, fed([[1, 1, 1, 0, 0], [1] * 5], "int32")]
    g.check(
        microsoft(g, "QEmbedLayerNormalization", *operands, *five(scales(5)), *five(codes(5)), outputs=2), SIZES[:1]
    )


def n_bits(g, bits, depth, zeros=None, *more, dtype=F32, **attributes):
    blocks = -(-depth // 32)
    zero = {None: None, "packed": codes(7, -(-blocks * bits // 8)), "float": W(7, blocks, low=0, high=3).astype(dtype)}
    operands = codes(7, blocks, 4 * bits), scales(7, blocks).astype(dtype), zero[zeros], *more
    x = Fed("k", "n", depth, dtype=dtype)
    return microsoft(g, "MatMulNBits", x, *operands, K=depth, N=7, bits=bits, block_size=32, **attributes)


@pytest.mark.parametrize("depth", [96, 70])
@pytest.mark.parametrize(
    ("bits", "zeros"), [(2, None), (2, "packed"), (4, None), (4, "packed"), (4, "float"), (8, None), (8, "packed")]
)
def test_n_bits(bits, zeros, depth):
    g = Graph(17)
    g.check(n_bits(g, bits, depth, zeros, None, W(7)), SIZES, folds=False)


def test_n_bits_in_float16():
    g = Graph(17)
    g.check(n_bits(g, 4, 64, "packed", dtype=np.float16), SIZES, rtol=2e-3)


GROUPS = np.random.default_rng(0).permutation(96).astype("int32") // 32


def test_n_bits_with_a_block_named_for_each_row():
    g = Graph(17)
    g.check(n_bits(g, 4, 96, None, GROUPS), SIZES)


def test_named_blocks_choose_the_zero_points_too():
    """ONNX Runtime 1.32 passes over packed zero points here."""
    g, weights, scale, zeros = Graph(17), codes(7, 48), scales(7, 3), codes(7, 2)
    y = microsoft(g, "MatMulNBits", Fed("n", 96), weights, scale, zeros, GROUPS, K=96, N=7, block_size=32)
    weights, zeros = (np.stack([x & 15, x >> 4], -1).reshape(7, -1).astype(F32) for x in (weights, zeros))
    g.check(y, SIZES, reference=lambda feed: [feed["x0"] @ ((weights - zeros[:, GROUPS]) * scale[:, GROUPS]).T])


def test_n_bits_may_round_the_activations():
    g, plain = Graph(17), Graph(17)
    exact = peer(plain.model(n_bits(plain, 4, 64)))
    y = n_bits(g, 4, 64, accuracy_level=4)
    g.initializers[:] = plain.initializers

    def on_rounded(feed):
        blocks = feed["x0"].reshape(-1, 32)
        step = np.abs(blocks).max(1, keepdims=True) / 127
        return exact.run(None, {"x0": (np.rint(blocks / step) * step).reshape(feed["x0"].shape)})

    g.check(y, SIZES, reference=on_rounded)


def test_n_bits_without_weights_gives_the_bias():
    g, bias = Graph(17), W(7)
    y = microsoft(g, "MatMulNBits", Fed("n", 32), codes(0, 1, 16), W(0), None, None, bias, K=32, N=7, block_size=32)
    g.check(y, SIZES, reference=lambda feed: [np.tile(bias, (len(feed["x0"]), 1))])


@pytest.mark.parametrize("quant_type", [0, 1])
@pytest.mark.parametrize("depth", [32, 21])
def test_bnb4(quant_type, depth):
    g, count = Graph(17), 7 * depth
    weights = codes(-(-count // 2)), W(-(-count // 16), low=0.5, high=2)
    y = microsoft(g, "MatMulBnb4", Fed("n", depth), *weights, K=depth, N=7, block_size=16, quant_type=quant_type)
    g.check(y, SIZES)


INDICES = fed([[0, 4, -1], [-5, 2, 2]])


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_gather_of_packed_bytes(bits, has_zeros):
    g, zeros = Graph(21), codes(5, -(-3 * bits // 8)) if has_zeros else None
    y = microsoft(g, "GatherBlockQuantized", codes(5, 6 * bits), INDICES, scales(5, 3), zeros, bits=bits, block_size=16)
    g.check(y, SIZES[:1])


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize(("gather_axis", "quantize_axis"), [(0, 1), (1, 1), (1, 0)])
def test_gather_of_four_bit_integers(dtype, has_zeros, gather_axis, quantize_axis):
    g, shape = Graph(21), (19, 3) if quantize_axis else (2, 35)
    operands = codes(19, 35).astype(dtype), INDICES, scales(*shape), codes(*shape).astype(dtype) if has_zeros else None
    y = microsoft(
        g, "GatherBlockQuantized", *operands, gather_axis=gather_axis, quantize_axis=quantize_axis, block_size=16
    )
    g.check(y, SIZES[:1])


def test_gather_of_small_floats_gives_zeros_out_of_range():
    g, table, scale = Graph(21), W(5, 20).astype(ml_dtypes.float8_e4m3fn), scales(5, 1)
    y = microsoft(g, "GatherBlockQuantized", table, fed([1, 5, -6, -1]), scale, block_size=0)
    g.check(
        y, SIZES[:1], reference=lambda feed: [(table.astype(F32) * scale)[[1, 0, 0, 4]] * F32([[1], [0], [0], [1]])]
    )


GGUF = {
    "q1_0": (128, 18), "q2_0": (64, 18), "q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22), "q5_1": (32, 24),
    "q8_0": (32, 34), "q8_1": (32, 36), "q2_k": (256, 84), "q3_k": (256, 110), "q4_k": (256, 144), "q5_k": (256, 176),
    "q6_k": (256, 210), "q8_k": (256, 292), "iq4_nl": (32, 18), "iq4_xs": (256, 136), "tq1_0": (256, 54),
    "tq2_0": (256, 66), "mxfp4": (32, 17), "nvfp4": (64, 36),
}  # fmt: skip


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", GGUF)
def test_gguf_blocks(name):
    g, (elements, size) = Graph(29), GGUF[name]
    y = g.DequantizePacked(fed(codes(6 * size), U8), format=f"gguf:{name}", shape=[3, 2 * elements])
    g.check(y, SIZES[:1], reference=reference(g.model(y)))


@pytest.mark.parametrize(
    ("name", "number"),
    [("q4_0", 2), ("q5_0", 6), ("q8_0", 8), ("q5_k", 13), ("q6_k", 14), ("iq4_nl", 20), ("iq4_xs", 23), ("q2_0", 42)],
)
def test_gather_of_gguf_blocks(name, number):
    g, (elements, size) = Graph(21), GGUF[name]
    # Without this bit, no scale is infinite.
    table = codes(5, 2 * size) & 0xBF
    y = microsoft(g, "GatherPacked", table, fed([[4, -1], [5, 2]]), K=2 * elements, packed_type=number, output_dtype=1)
    g.check(y, SIZES[:1])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g: g.DequantizePacked(codes(66), format="gguf:iq2_xxs", shape=[256]), "only these are supported"),
        (lambda g: g.DequantizePacked(codes(18), format="gguf:q4_0", shape=[31]), "a multiple of 32"),
        (lambda g: g.DequantizePacked(codes(17), format="gguf:q4_0", shape=[32]), "shape-mismatch"),
        (lambda g: g.QuantizeLinear(Fed(2), F32(1), F32(0)), "codes cannot be float32"),
        (lambda g: g.MatMulInteger(codes(2, 2), codes(2, 2), F32(0)), "input 2 is a zero point"),
        (lambda g: n_bits(g, 3, 32), "`bits` must be 2, 4 or 8"),
        (lambda g: n_bits(g, 4, 32, None, np.full(32, 1, "int32")), "`g_idx` has the value 1"),
    ],
)
def test_faults(build, message):
    g = Graph(29)
    content = g.model(build(g)).SerializeToString()
    with pytest.raises(relaxc.Error, match=message):
        relaxc.compile(content)(**g.feed(2, 2))


@pytest.mark.parametrize(
    "build",
    [
        lambda g, x: microsoft(g, "MatMulNBits", x, codes(512, 16, 16), scales(512, 16), K=512, N=512, block_size=32),
        lambda g, x: microsoft(
            g, "MatMulBnb4", x, codes(1 << 17), scales(4096), K=512, N=512, block_size=64, quant_type=1
        ),
        lambda g, x: microsoft(g, "DynamicQuantizeMatMul", x, codes(512, 512), F32(1)),
        lambda g, x: g.MatMul(x, g.DequantizeLinear(codes(512, 512).astype(ml_dtypes.int4), F32(1))),
        lambda g, x: g.MatMul(x, g.DequantizeLinear(W(512, 512).astype(ml_dtypes.float8_e5m2), F32(1))),
        lambda g, x: g.MatMul(x, g.DequantizePacked(codes(8192 * 18), format="gguf:q4_0", shape=[512, 512])),
    ],
    ids=["MatMulNBits", "MatMulBnb4", "DynamicQuantizeMatMul", "int4", "float8", "DequantizePacked"],
)
def test_folding_leaves_weights_narrow(build):
    g = Graph(29)
    module = from_onnx(g.model(build(g, Fed("n", 512))).SerializeToString())
    script = relaxc.relax.transform.FoldConstant()(module).script()
    assert re.search(r"\(512, 512\), .* = R\.(unpack_bits|astype|builtin\.subtract_zero_point)\(metadata", script)
