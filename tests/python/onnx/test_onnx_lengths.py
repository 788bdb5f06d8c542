"""A length or a position that arrives as data is checked, and the executable runs on after a bad one."""

import numpy as np
import pytest
from onnx_models import MICROSOFT, Fed, Graph, Weights, assert_same, fed, peer, with_constants

import relaxc

W = Weights()
GIVEN = object()


def case(op_type, operands, good, *bad, dtype="int64", **attributes):
    """`GIVEN` among the operands stands for the input that is `good` or `bad`."""
    return pytest.param(op_type, operands, attributes, np.array(good, dtype), bad, id=op_type)


def contrib(op_type, operands, good, *bad, dtype="int32", **attributes):
    return case(op_type, operands, good, *bad, dtype=dtype, domain=MICROSOFT, **attributes)


def recurrent(op_type, gates, **attributes):
    operands = [Fed(3, 2, 4), W(1, 2 * gates, 4), W(1, 2 * gates, 2), None, GIVEN]
    return case(op_type, operands, [3, 1], [4, 1], [3, -1], dtype="int32", hidden_size=2, **attributes)


def heads(length):
    return Fed(2, 1, length, 16)


def tokens(length):
    return Fed(2, length, 16)


GROUPED = {"num_heads": 1, "kv_num_heads": 1, "outputs": 3}
DECODING = [tokens(1), tokens(1), tokens(1), heads(3), heads(3)]
CASES = [
    recurrent("RNN", 1),
    recurrent("GRU", 3, direction="reverse"),
    recurrent("LSTM", 4),
    case("ReverseSequence", [Fed(3, 2), GIVEN], [3, 0], [4, 1], [1, -1]),
    case("Split", [Fed(4), GIVEN], [1, 3], [-1, 5], [5, -1], [1, 2], [2, 3], outputs=2),
    case("TopK", [Fed(4), GIVEN], [2], [5], [-1], outputs=2),
    case("Tile", [Fed(2), GIVEN], [2], [-1]),
    case("Expand", [Fed(2), GIVEN], [3, 2], [3, 3], [-1, 2]),
    case("ConstantOfShape", [GIVEN], [2], [-2]),
    case("Reshape", [Fed(6), GIVEN], [2, -1], [4, -1], [-1, -1], [-2, -3], [2, 2]),
    case("Pad", [Fed(3), GIVEN], [1, -1], [-2, -2]),
    case("OneHot", [fed([0, 1]), GIVEN, W(2)], 3, -1),
    case("Range", [0, 5, GIVEN], 2, 0),
    case("Range", [np.float32(0), np.float32(5), GIVEN], 2, 0, dtype="float32"),
    case("Resize", [Fed(4), None, GIVEN], [1.5], [0], [-0.1], [np.nan], dtype="float32"),
    case("Resize", [Fed(4), None, None, GIVEN], [6], [-1]),
    case("Col2Im", [Fed(1, 4, 9), GIVEN, [2, 2]], [4, 4], [5, 4], [3, 3]),
    case("MaxUnpool", [Fed(1, 1, 2), GIVEN], [[[0, 3]]], [[[0, 4]]], [[[-1, 3]]], kernel_shape=[2], strides=[2]),
    case("STFT", [Fed(1, 8, 1), GIVEN, None, 4], 2, 0, -2),
    case("STFT", [Fed(1, 8, 1), 2, None, GIVEN], 4, 9, -1, 0),
    case("DFT", [Fed(1, 8, 1), GIVEN], 4, -1, 0),
    case("RoiAlign", [Fed(2, 1, 4, 4), np.float32([[0, 0, 2, 2]]), GIVEN], [1], [2], [-1]),
    case("NegativeLogLikelihoodLoss", [Fed(2, 3), GIVEN], [0, 2], [0, 3], [-1, 0]),
    case("TensorScatter", [heads(4), heads(2), GIVEN], [0, 2], [0, 3], [-1, 0]),
    case("Attention", [heads(2), heads(3), heads(3), None, None, None, GIVEN], [3, 1], [4, 1], [3, -1]),
    case("RotaryEmbedding", [heads(1), W(4, 8), W(4, 8), GIVEN], [[0], [3]], [[0], [4]], [[-1], [0]]),
    contrib("RotaryEmbedding", [heads(2), GIVEN, W(4, 8), W(4, 8)], [2], [3], [-1], dtype="int64"),
    contrib("Attention", [tokens(3), W(16, 48), W(48), GIVEN], [3, 1], [4, 1], [3, -1], num_heads=1),
    contrib("MultiHeadAttention", [*[tokens(3)] * 3, None, GIVEN], [3, 1], [4, 1], [3, -1], num_heads=1),
    contrib("GroupQueryAttention", [*DECODING, GIVEN, np.int32(4)], [3, 1], [4, 1], [9, 3], [3, -1], **GROUPED),
    contrib("GroupQueryAttention", [*DECODING, np.int32([3, 3]), GIVEN], 4, 3, 0, -4, **GROUPED),
    contrib(
        "GroupQueryAttention",
        [*DECODING, np.int32([3, 3]), np.int32(4), W(5, 8), W(5, 8), GIVEN],
        *([[4], [0]], [[5], [0]], [[-1], [0]]),
        dtype="int64",
        do_rotary=1,
        **GROUPED,
    ),
    contrib(
        "EmbedLayerNormalization",
        [GIVEN, None, W(3, 8), W(4, 8), None, W(8), W(8)],
        *([[0, 2]], [[0, 3]], [[-1, 0]]),
        outputs=2,
    ),
]


@pytest.mark.parametrize(("op_type", "operands", "attributes", "good", "bad"), CASES)
def test_a_bad_length_is_an_error(op_type, operands, attributes, good, bad):
    graph, given = Graph(16 if op_type == "RoiAlign" else 24), fed(good, good.dtype)
    results = getattr(graph, op_type)(*[given if x is GIVEN else x for x in operands], **attributes)
    model, feed = graph.model(results), graph.feed(1, 1)
    compiled = relaxc.compile(model.SerializeToString())
    for values in bad:
        faulty = feed | {graph.inputs[given]: np.array(values, good.dtype)}
        with pytest.raises(relaxc.Error, match=rf"\({op_type}\)"):
            compiled(**faulty)
        with pytest.raises(relaxc.Error, match=rf"\({op_type}\)"):
            relaxc.compile(with_constants(model, faulty).SerializeToString())()
    assert_same(compiled(**feed), peer(model).run(None, feed), "after the errors")


@pytest.mark.parametrize("sizes", [[-1, 5], [5, -1], [1, 2]])
def test_the_sizes_of_a_split_into_a_sequence(sizes):
    g = Graph(17)
    model = g.model(g.ConcatFromSequence(g.SplitToSequence(Fed(4), fed(sizes)), axis=0))
    with pytest.raises(relaxc.Error, match="SplitToSequence"):
        relaxc.compile(model.SerializeToString())(**g.feed(1, 1))


def test_the_message_gives_the_input_and_its_limits():
    g = Graph(17)
    compiled = relaxc.compile(g.model(g.ReverseSequence(Fed("n", 2), fed([1, 7]))).SerializeToString())
    with pytest.raises(relaxc.Error, match="`sequence_lens` has the value 7, but must be from 0 to 5"):
        compiled(**g.feed(5, 1))


def test_a_computed_extent_of_zero_in_a_reshape_is_taken_literally():
    g, x = Graph(17), Fed("n", "m")
    reversed_shape = g.Gather(g.Shape(x), [1, 0])
    g.check(
        g.Reshape(x, reversed_shape),
        [(3, 2), (3, 0)],
        reference=lambda feed: [feed["x0"].reshape(feed["x0"].shape[::-1])],
    )
