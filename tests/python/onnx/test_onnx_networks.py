"""Small seeded networks and the operators that they are made of, against ONNX Runtime at several shapes."""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_models import SIZES, WITH_EMPTY, Fed, Graph, Weights, fed


def test_a_residual_network_with_dynamic_batch_height_and_width():
    g, w = Graph(17), Weights()

    def layer(x, channels, inputs, size, **attributes):
        y = g.Conv(x, w(channels, inputs, size, size), pads=[size // 2] * 4, **attributes)
        return g.BatchNormalization(y, w(channels), w(channels), w(channels), w(channels, low=0.5, high=2))

    x = g.Relu(layer(Fed("k", 3, "n", "m"), 8, 3, 7, strides=[2, 2]))
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = g.Relu(g.Add(x, layer(g.Relu(layer(x, 8, 8, 3)), 8, 1, 3, group=8)))
    x = g.Relu(g.Add(layer(x, 16, 8, 1, strides=[2, 2]), layer(x, 16, 8, 3, strides=[2, 2])))
    x = g.AveragePool(x, kernel_shape=[2, 2], strides=[2, 2], pads=[1, 1, 0, 0], ceil_mode=1)
    logits = g.Gemm(g.Flatten(g.GlobalAveragePool(x)), w(10, 16), w(10), transB=1)
    g.check([logits, x], [(32, 32, 1), (17, 41, 3), (1, 1, 2)])


def test_a_decoder_with_a_cache_that_starts_empty():
    g, w = Graph(23), Weights()
    tokens = Fed("k", "n", dtype="int64", low=0, high=20)
    caches = [(Fed("k", 2, "m", 8), Fed("k", 2, "m", 8)) for _ in range(2)]
    past = g.Gather(g.Shape(caches[0][0]), 2)
    total = g.Add(past, g.Gather(g.Shape(tokens), 1))
    positions = g.Range(past, total, 1)
    is_seen = g.LessOrEqual(g.Range(0, total, 1), g.Unsqueeze(positions, [1]))
    x = g.Add(g.Gather(w(20, 16), tokens), g.Gather(w(32, 16), positions))
    presents = []
    for past_key, past_value in caches:
        normal = g.RMSNormalization(x, w(16, low=0.5, high=1))
        query, key, value = (
            g.Transpose(g.Reshape(g.MatMul(normal, w(16, 16)), [0, 0, 2, 8]), perm=[0, 2, 1, 3]) for _ in range(3)
        )
        key, value = g.Concat(past_key, key, axis=2), g.Concat(past_value, value, axis=2)
        presents += [key, value]
        scores = g.Where(is_seen, g.MatMul(query, g.Transpose(key, perm=[0, 1, 3, 2])), np.float32("-inf"))
        x = g.Add(x, g.Reshape(g.Transpose(g.MatMul(g.Softmax(scores), value), perm=[0, 2, 1, 3]), [0, 0, 16]))
        x = g.Add(x, g.MatMul(g.Gelu(g.MatMul(x, w(16, 32)), approximate="tanh"), w(32, 16)))
    g.check([g.MatMul(x, w(16, 20)), *presents], [(5, 0, 2), (1, 5, 2), (1, 6, 1), (3, 9, 3)])


def image():
    return Fed(2, 4, "n", "m")


W = Weights()
SAME = {"kernel_shape": [3, 2], "strides": [2, 2]}
OPERATORS = {
    "conv same": (11, lambda g: g.Conv(image(), W(6, 2, 3, 2), W(6), group=2, auto_pad="SAME_LOWER", **SAME)),
    "transposed same": (
        11,
        lambda g: g.ConvTranspose(image(), W(4, 3, 3, 2), W(6), group=2, auto_pad="SAME_UPPER", **SAME),
    ),
    "transposed to few channels": (
        11,
        lambda g: g.ConvTranspose(
            Fed(2, 9, "n", "m"), W(9, 2, 4, 3), W(2), strides=[3, 2], dilations=[1, 2], output_padding=[1, 0]
        ),
    ),
    "transposed to one signal": (
        11,
        lambda g: g.ConvTranspose(Fed(1, 20, "n"), W(20, 1, 16), strides=[8], pads=[4, 4]),
    ),
    "transposed without overlap": (11, lambda g: g.ConvTranspose(image(), W(4, 5, 2, 2), strides=[2, 2])),
    "max same": (12, lambda g: g.MaxPool(image(), auto_pad="SAME_UPPER", **SAME)),
    "average same": (11, lambda g: g.AveragePool(image(), auto_pad="SAME_LOWER", **SAME)),
    "lp ceil": (18, lambda g: g.LpPool(image(), pads=[1, 1, 1, 0], ceil_mode=1, **SAME)),
    "instance norm": (7, lambda g: g.InstanceNormalization(image(), W(4), W(4))),
    "batch norm 7": (7, lambda g: g.BatchNormalization(image(), W(4), W(4), W(4), W(4, low=1, high=2), spatial=1)),
    "group norm": (21, lambda g: g.GroupNormalization(image(), W(4), W(4), num_groups=2)),
    "pad 2": (7, lambda g: g.Pad(Fed("n", "m"), pads=[1, 0, 2, 3], value=1.5)),
    "pad edge": (18, lambda g: g.Pad(Fed("n", 5), [2, -1, 1, 3], mode="edge")),
    "pad reflect": (18, lambda g: g.Pad(Fed("n", 6), [-1, 3], None, [-1], mode="reflect")),
    "pad crop": (18, lambda g: g.Pad(Fed("n", 6), [1, -2, 0, 1], np.float32(7))),
    "pad at run time": (18, lambda g: g.Pad(Fed(2, "n", "m"), fed([-1, 0, 2, 1, 3, -1]), Fed())),
    "upsample": (7, lambda g: g.Upsample(image(), scales=[1.0, 1.0, 2.0, 1.5])),
    "resize 10": (10, lambda g: g.Resize(Fed(1, 2, 9, "m"), np.float32([1, 1, 0.6, 2]))),
    "resize linear": (13, lambda g: g.Resize(image(), None, np.float32([1, 1, 2, 1.7]), mode="linear")),
    "resize cubic": (13, lambda g: g.Resize(image(), None, None, [2, 4, 7, 6], mode="cubic")),
    "top k 1": (9, lambda g: g.TopK(Fed("n", 6), k=2, outputs=2)),
    "top k ties": (11, lambda g: g.TopK(Fed("n", 9, dtype="int64"), [4], outputs=2)),
    "tile": (13, lambda g: g.Tile(Fed("n", "m"), [2, 3])),
    "trilu": (14, lambda g: g.Trilu(Fed("n", "m"), -1, upper=0)),
    "cumsum": (14, lambda g: g.CumSum(Fed(2, "n", "m"), -2, reverse=1, exclusive=1)),
    "nonzero": (13, lambda g: g.NonZero(Fed("n", "m", dtype="bool"))),
    "one hot": (11, lambda g: g.OneHot(Fed("n", dtype="int64", low=-5, high=5), [3], np.float32([2, 5]), axis=0)),
    "range": (11, lambda g: g.Range(fed(2**60 + 7), fed(2**60), fed(-3))),
    "squeeze at run time": (13, lambda g: g.Squeeze(Fed("n", 1, "m", 1), fed([-1, 1]))),
    "sum at run time": (13, lambda g: g.ReduceSum(Fed("n", 2, "m"), fed([-1, 0]), keepdims=0)),
    "unique": (11, lambda g: g.Unique(Fed("n", 2, dtype="int64", low=0, high=2), axis=0, outputs=4)),
    "unique in order": (11, lambda g: g.Unique(Fed("n", "m", dtype="int64"), sorted=0, outputs=4)),
    "suppression": (
        11,
        lambda g: g.NonMaxSuppression(
            Fed(2, "n", 4), Fed(2, "m", "n"), [4], np.float32([0.1]), fed([-1], "float32"), center_point_box=0
        ),
    ),
    **{
        f"roi align {mode}": (
            16,
            lambda g, mode=mode: g.RoiAlign(
                image(), Fed(3, 4, low=[-3, -3, 4, 4], high=[3, 3, 30, 30]), [1, 0, 1], mode=mode, output_height=2
            ),
        )
        for mode in ["avg", "max"]
    },
    "roi pool": (
        16,
        lambda g: g.MaxRoiPool(
            image(), Fed(3, 5, low=[0, -3, -3, 4, 4], high=[2, 3, 3, 9, 9]), pooled_shape=[2, 3], spatial_scale=0.7
        ),
    ),
    "unpool": (
        12,
        lambda g: g.MaxUnpool(
            *g.MaxPool(x := image(), kernel_shape=[2, 2], strides=[2, 2], pads=[0, 0, 1, 1], outputs=2),
            g.Shape(x),
            kernel_shape=[1, 1],
        ),
    ),
    "determinant": (11, lambda g: g.Det(Fed("m", "n", "n", low=-0.5, high=0.5))),
    "dft": (17, lambda g: g.DFT(Fed(2, "n", "m", 2, low=-0.1, high=0.1), axis=1)),
    "stft": (17, lambda g: g.STFT(Fed("n", 20, 1), 3, W(8))),
    "attention": (23, lambda g: g.Attention(Fed(1, 4, "n", 8), Fed(1, 2, "m", 8), Fed(1, 2, "m", 4))),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_on_symbolic_shapes(name):
    opset, build = OPERATORS[name]
    graph = Graph(opset)
    graph.check(build(graph), SIZES)


def branch(op_type, *inputs, **attributes):
    node = helper.make_node(op_type, inputs, [op_type], **attributes)
    return helper.make_graph([node], op_type, [], [onnx.ValueInfoProto(name=op_type)])


def test_a_branch_is_chosen_at_run_time():
    g = Graph(17)
    x = g.Relu(Fed("n", "m"))
    is_tall = g.Greater(g.Gather(g.Shape(x), 0), 1)
    y = g.If(is_tall, then_branch=branch("Concat", x, x, axis=1), else_branch=branch("Neg", x))
    g.check(g.Exp(y), WITH_EMPTY)


def test_branches_may_differ_in_rank_if_the_condition_follows_from_shapes():
    g = Graph(11)
    x = g.Relu(Fed("n", 1))
    is_one = g.Equal(g.Gather(g.Shape(x), [1]), [1])
    g.check(g.If(is_one, then_branch=branch("Squeeze", x, axes=[1]), else_branch=branch("Identity", x)))
