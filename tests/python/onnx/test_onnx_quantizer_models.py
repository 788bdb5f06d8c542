"""Models as `onnxruntime.quantization` writes them, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx_models import MICROSOFT, Fed, Graph, Weights, check, peer
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

import relaxc

F32 = np.float32
SIZES = [(8, 6, 2), (4, 10, 1)]
UNSIGNED, SIGNED = QuantType.QUInt8, QuantType.QInt8


def convolutional():
    """It has each operator that the static quantiser converts, or leaves on codes."""
    g, w = Graph(21), Weights()
    x = g.Relu(g.Conv(Fed("k", 3, "n", "m"), w(8, 3, 3, 3), w(8), pads=[1] * 4))
    y = g.LeakyRelu(g.Conv(x, w(8, 1, 3, 3), w(8), group=8, pads=[1] * 4), alpha=0.1)
    x = g.Add(x, g.Mul(y, g.Sigmoid(y)))
    a, b = g.Split(g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]), axis=1, num_outputs=2, outputs=2)
    a = g.AveragePool(g.Pad(a, [0, 0, 1, 1, 0, 0, 1, 1]), kernel_shape=[3, 3])
    x = g.Resize(g.Concat(a, b, axis=1), None, F32([1, 1, 2, 2]), mode="nearest")
    x = g.Where(
        np.arange(4).reshape(4, 1, 1) % 2 == 0, g.ConvTranspose(x, w(8, 4, 1, 1), w(4)), g.Conv(x, w(4, 8, 1, 1))
    )
    pooled = g.Gemm(g.Flatten(g.GlobalAveragePool(x)), w(6, 4), w(6), transB=1)
    rows = g.MatMul(g.Transpose(g.Reshape(x, [0, 4, -1]), perm=[0, 2, 1]), w(4, 5))
    return g, {g.Softmax(pooled): 2, rows: 3}


def sequential():
    """It has each operator that the dynamic quantiser converts."""
    g, w = Graph(21), Weights()
    ids = Fed("k", "n", dtype="int32", low=0, high=9)
    tables = w(9, 16), w(12, 16), None, w(16), w(16)
    x, _ = g.EmbedLayerNormalization(ids, None, *tables, domain=MICROSOFT, outputs=2)
    x = g.Attention(g.Add(x, g.Gather(w(9, 16), ids)), w(16, 48), w(48), num_heads=2, domain=MICROSOFT)
    x = g.Conv(g.Transpose(g.MatMul(x, w(16, 8)), perm=[0, 2, 1]), w(6, 8, 3), w(6), pads=[1, 1])
    y = g.LSTM(
        g.Transpose(x, perm=[2, 0, 1]), w(2, 16, 6), w(2, 16, 4), w(2, 32), hidden_size=4, direction="bidirectional"
    )
    return g, {y: 4}


def declared(graph, ranks):
    model = graph.model(list(ranks))
    model.ir_version = 10
    # ONNX cannot infer these, and the quantiser passes over what follows a tensor of unknown type.
    for node in graph.nodes:
        if node.domain == MICROSOFT:
            model.graph.value_info.append(
                onnx.helper.make_tensor_value_info(node.output[0], onnx.TensorProto.FLOAT, [None] * 3)
            )
    for output in model.graph.output:
        output.CopyFrom(
            onnx.helper.make_tensor_value_info(output.name, onnx.TensorProto.FLOAT, [None] * ranks[output.name])
        )
    return model


def operators(model):
    return {node.op_type for node in model.graph.node}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, graph):
        self.feeds = (graph.feed(*size) for size in SIZES)

    def get_next(self):
        return next(self.feeds, None)


def assert_within_a_step(model, graph):
    """A tie that rounds the other way moves a few results to the next code."""
    scales = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
    steps = {
        node.output[0]: scales.get(node.input[1]) for node in model.graph.node if node.op_type == "DequantizeLinear"
    }
    ours, theirs = relaxc.InferenceSession(model.SerializeToString()), peer(model)
    for feed in (graph.feed(*size) for size in SIZES):
        for output, got, wanted in zip(model.graph.output, ours.run(None, feed), theirs.run(None, feed), strict=True):
            apart = np.rint(np.abs(got - wanted) / steps[output.name])
            assert apart.max() <= 1
            assert apart.mean() <= 0.1


# Weights have 7 bits where ONNX Runtime's own sums would saturate on processors without VNNI.
@pytest.mark.parametrize(
    ("form", "activations", "weights", "per_channel"),
    [
        (QuantFormat.QOperator, UNSIGNED, UNSIGNED, False),
        (QuantFormat.QOperator, UNSIGNED, SIGNED, True),
        (QuantFormat.QOperator, SIGNED, SIGNED, False),
        (QuantFormat.QDQ, UNSIGNED, UNSIGNED, False),
        (QuantFormat.QDQ, SIGNED, SIGNED, True),
        (QuantFormat.QDQ, UNSIGNED, QuantType.QInt4, True),
    ],
    ids=str,
)
def test_static(tmp_path, form, activations, weights, per_channel):
    graph, ranks = convolutional()
    quantization.quantize_static(
        declared(graph, ranks),
        tmp_path / "model.onnx",
        Calibration(graph),
        form,
        per_channel=per_channel,
        reduce_range=weights == SIGNED,
        activation_type=activations,
        weight_type=weights,
        extra_options={"ForceQuantizeNoInputCheck": True},
    )
    model = onnx.load(tmp_path / "model.onnx")
    if form == QuantFormat.QOperator:
        names = "Conv MatMul Add Mul Sigmoid LeakyRelu AveragePool GlobalAveragePool Concat Softmax Where"
        assert {"QGemm", *(f"QLinear{name}" for name in names.split())} <= operators(model)
    assert_within_a_step(model, graph)


@pytest.mark.parametrize(("weights", "per_channel"), [(UNSIGNED, False), (SIGNED, False), (SIGNED, True)], ids=str)
def test_dynamic(tmp_path, weights, per_channel):
    graph, ranks = sequential()
    quantization.quantize_dynamic(
        declared(graph, ranks),
        tmp_path / "model.onnx",
        per_channel=per_channel,
        reduce_range=True,  # An LSTM's weights are signed whatever is asked for.
        weight_type=weights,
    )
    model = onnx.load(tmp_path / "model.onnx")
    assert {
        "QAttention",
        "QEmbedLayerNormalization",
        "MatMulInteger",
        "ConvInteger",
        "DynamicQuantizeLSTM",
    } <= operators(model)
    check(model, [graph.feed(*size) for size in SIZES], folds=False)


@pytest.mark.parametrize("is_symmetric", [False, True])
@pytest.mark.parametrize("form", [QuantFormat.QOperator, QuantFormat.QDQ], ids=str)
def test_four_bit_weights(form, is_symmetric):
    tool = pytest.importorskip("onnxruntime.quantization.matmul_nbits_quantizer", exc_type=ImportError)
    g, w = Graph(21), Weights()
    y = g.MatMul(g.MatMul(g.Gather(w(9, 64), Fed("n", dtype="int64", low=0, high=9)), w(64, 40)), w(40, 7))
    kinds = ("MatMul", "Gather") if form == QuantFormat.QOperator else ("MatMul",)
    quantizer = tool.MatMulNBitsQuantizer(
        declared(g, {y: 2}), block_size=32, is_symmetric=is_symmetric, quant_format=form, op_types_to_quantize=kinds
    )
    quantizer.process()
    model = quantizer.model.model
    assert ({"MatMulNBits", "GatherBlockQuantized"} if len(kinds) == 2 else {"DequantizeLinear"}) <= operators(model)
    check(model, [g.feed(*size) for size in SIZES])
