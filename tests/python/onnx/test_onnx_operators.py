import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx_models import SIZES, WITH_EMPTY, Fed, Graph, fed, peer

import relaxc

LARGEST = 2**63 - 1
X = Fed("n", "m")
ROW = Fed("m")
CUBE = Fed("n", 4, "m")
POSITIVE = Fed("n", "m", low=1.1, high=3)
SMALL = Fed("n", "m", low=-0.9, high=0.9)
SPECIAL = fed([np.nan, np.inf, -np.inf, 0, 1.5], "float32")
INTEGERS = Fed("n", "m", dtype="int32", low=-99, high=99)
DIVISORS = Fed("m", dtype="int32", low=-9, high=-2)
TRUTHS = Fed("n", "m", dtype="bool"), Fed("m", dtype="bool")
REDUCTIONS = ["Sum", "Prod", "Mean", "Min", "Max", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]


def case(op_type, opset, *operands, sizes=SIZES, **attributes):
    return pytest.param(op_type, opset, operands, attributes, sizes, id=f"{op_type}-{opset}")


CASES = [
    *(case(op, 18, X) for op in ["Abs", "Asinh", "Atan", "Ceil", "Cos", "Cosh", "Erf", "Exp", "Floor", "Neg", "Relu"]),
    *(
        case(op, 18, X)
        for op in ["Round", "Sigmoid", "Sign", "Sin", "Sinh", "Softplus", "Softsign", "Tanh", "Identity"]
    ),
    *(case(op, 20, X) for op in ["Elu", "Selu", "HardSigmoid", "HardSwish", "LeakyRelu", "Gelu"]),
    *(case(op, 13, SMALL) for op in ["Acos", "Asin", "Atanh", "Tan"]),
    *(case(op, 13, POSITIVE) for op in ["Acosh", "Log", "Sqrt", "Reciprocal"]),
    *(case(op, 18, X, ROW, sizes=WITH_EMPTY) for op in ["Add", "Sub", "Mul", "Div", "Greater", "Less", "PRelu"]),
    *(case(op, 18, INTEGERS, DIVISORS) for op in ["Div", "Mod", "Equal", "GreaterOrEqual", "LessOrEqual"]),
    *(case(op, 18, INTEGERS, DIVISORS) for op in ["BitwiseAnd", "BitwiseOr", "BitwiseXor"]),
    *(case(op, 7, *TRUTHS) for op in ["And", "Or", "Xor"]),
    *(case(op, 13, X, ROW, np.float32(0.5)) for op in ["Max", "Min", "Sum"]),
    case("Mean", 13, X, POSITIVE, SMALL),
    case("Add", 13, Fed("n", 2), Fed("m", 1), sizes=[(3, 3), (1, 4), (4, 1)]),
    case("Not", 13, TRUTHS[0]),
    case("BitwiseNot", 18, INTEGERS),
    *(
        case("BitShift", 11, Fed("n", dtype="uint8", low=0, high=255), np.uint8(3), direction=d)
        for d in ["LEFT", "RIGHT"]
    ),
    case("Mod", 13, X, POSITIVE, fmod=1),
    case("Pow", 15, POSITIVE, ROW),
    case("Pow", 15, X, np.int64(3)),
    case("Pow", 15, INTEGERS, np.float32(2)),
    case("IsNaN", 13, SPECIAL),
    *(case("IsInf", 10, SPECIAL, detect_negative=a, detect_positive=b) for a in [0, 1] for b in [0, 1]),
    case("Where", 16, TRUTHS[1], X, np.float32(7)),
    *(case("Cast", 19, X, to=to) for to in [TensorProto.INT64, TensorProto.BOOL, TensorProto.FLOAT16]),
    case("CastLike", 15, INTEGERS, ROW),
    case("Clip", 10, X, min=-0.5),
    case("Clip", 13, X, None, fed(0.5, "float32")),
    case("Clip", 13, INTEGERS, np.int32(9), np.int32(-9)),
    case("Gelu", 20, X, approximate="tanh"),
    case("Elu", 13, X, alpha=0.5),
    *(case(f"Reduce{op}", 11, POSITIVE, axes=[-1], keepdims=0) for op in REDUCTIONS),
    *(case(f"Reduce{op}", 18, POSITIVE, [0]) for op in REDUCTIONS),
    *(case(f"Reduce{op}", 18, X, keepdims=0) for op in ["Max", "LogSumExp"]),
    case("ReduceSum", 13, X, np.int64([]), noop_with_empty_axes=1),
    case("ReduceSum", 13, X, [0], sizes=WITH_EMPTY),
    case("ReduceLogSumExp", 18, Fed("n", low=200, high=201)),
    *(
        case(op, 13, Fed("n", "m", dtype="int32"), axis=-1, select_last_index=last)
        for op in ["ArgMax", "ArgMin"]
        for last in [0, 1]
    ),
    *(case(op, opset, CUBE) for op in ["Softmax", "LogSoftmax"] for opset in [11, 13]),
    case("Softmax", 13, CUBE, axis=1),
    case("MatMul", 13, CUBE, Fed("m", 7), sizes=WITH_EMPTY),
    case("Gemm", 13, X, Fed(4, "m"), Fed(4), transB=1, alpha=0.5, beta=2.0),
    case("Gemm", 11, X, Fed("n", 4), transA=1),
    case("LayerNormalization", 17, CUBE, ROW, Fed("m"), sizes=SIZES[::2]),
    case("LayerNormalization", 17, CUBE, Fed(4, "m"), axis=1, epsilon=0.1, outputs=3),
    case("LayerNormalization", 17, CUBE, Fed(1, 4, "m"), sizes=SIZES[::2]),
    case("Constant", 13, value=numpy_helper.from_array(np.float16([[1, 2]]))),
    *(
        case("Constant", 13, **{k: v})
        for k, v in {"value_int": 3, "value_ints": [1, 2], "value_float": 0.5, "value_floats": [0.5]}.items()
    ),
    case("ConstantOfShape", 9, fed([2, 3])),
    case("ConstantOfShape", 9, [2, 0], value=numpy_helper.from_array(np.int32([7]))),
    case("Shape", 13, CUBE, sizes=WITH_EMPTY),
    *(case("Shape", 15, CUBE, start=start, end=end) for start, end in [(-2, 9), (2, 1), (-9, -1)]),
    case("Size", 13, CUBE),
    *(
        case("Reshape", 14, CUBE, form(shape))
        for shape in [[0, -1], [-1, 2, 0], [0, 0, 0, 1]]
        for form in [np.int64, fed]
    ),
    *(case("Reshape", 14, Fed(0, 3), form([3, 0]), allowzero=1) for form in [np.int64, fed]),
    case("Reshape", 14, Fed(1, 1), np.int64([])),
    *(case("Flatten", 13, CUBE, axis=axis, sizes=WITH_EMPTY) for axis in [0, -1, 3]),
    case("Squeeze", 11, Fed(1, "n", 1), axes=[-1]),
    case("Squeeze", 13, Fed(1, "n", 1), [0, 2]),
    case("Squeeze", 13, Fed(1, 3, 1)),
    case("Unsqueeze", 11, X, axes=[3, 0]),
    case("Unsqueeze", 13, X, [-1]),
    *(case("Expand", 13, Fed("n", 1, 3), form(shape)) for shape in [[2, 1, 4, 1], [3]] for form in [np.int64, fed]),
    case("Slice", 9, CUBE, starts=[1, -3], ends=[99, -1]),
    *(
        case("Slice", 13, CUBE, form([start]), form([end]), [-1], form([step]))
        for start, end, step in [(1, LARGEST, 2), (-1, -LARGEST, -1), (2, 1, 1), (-99, -LARGEST, -2), (-99, -1, 1)]
        for form in [np.int64, fed]
    ),
    case("Slice", 13, CUBE, fed([-2, 1]), fed([LARGEST, 3])),
    case("Split", 11, CUBE, axis=1, split=[1, 0, 3], outputs=3),
    case("Split", 13, CUBE, fed([3, 1]), axis=-2, outputs=2),
    case("Split", 13, X, outputs=2, sizes=[(4, 3)]),
    case("Split", 18, X, num_outputs=2, outputs=2, sizes=SIZES[::2]),
    case("Transpose", 13, CUBE),
    case("Transpose", 13, CUBE, perm=[1, 2, 0]),
    case("Concat", 13, X, Fed("n", 0), Fed("n", 2), axis=-1, sizes=WITH_EMPTY),
    case("Gather", 13, CUBE, Fed(2, "n", dtype="int32", low=-4, high=3), axis=1),
    case("Gather", 13, X, -1),
    case("GatherElements", 13, CUBE, Fed("n", 2, "m", dtype="int64", low=-4, high=3), axis=1),
    case("GatherND", 13, CUBE, Fed("n", 2, 1, dtype="int64", low=-4, high=3), batch_dims=1),
]


@pytest.mark.parametrize(("op_type", "opset", "operands", "attributes", "sizes"), CASES)
def test_operator(op_type, opset, operands, attributes, sizes):
    graph = Graph(opset)
    graph.check(getattr(graph, op_type)(*operands, **attributes), sizes)


@pytest.mark.parametrize("shape", [(3,), (2, 3, 4)])
def test_gemm_takes_any_rank_from_opset_29(shape):
    graph = Graph(29)
    weight = np.arange(6, dtype="float32").reshape(3, 2)
    model = graph.model(graph.Gemm(Fed(*shape), weight, transA=1))
    (x,) = graph.feed(0, 0).values()
    expected = (x if x.ndim == 1 else x.swapaxes(-1, -2)) @ weight
    np.testing.assert_allclose(relaxc.compile(model.SerializeToString())(x).numpy(), expected, atol=1e-5)


@pytest.mark.parametrize("dtype", ["bool", "float32"])
@pytest.mark.parametrize(("opset", "keys"), [(23, 1), (23, 3), (24, 1), (24, 2)])
def test_the_mask_of_attention_broadcasts_along_the_keys_until_opset_24(dtype, opset, keys):
    def attention(mask):
        g = Graph(opset)
        return g, g.Attention(Fed(1, 2, 2, 4), Fed(1, 2, 3, 4), Fed(1, 2, 3, 4), mask)

    mask = np.array([[1, 0, 2], [3, 1, 0]], dtype)[:, :keys]
    hidden = np.full((2, 3 - keys), False if dtype == "bool" else -np.inf, dtype)
    full, result = attention(np.broadcast_to(mask, (2, 3)) if opset == 23 else np.hstack([mask, hidden]))
    expected = peer(full.model(result)).run(None, full.feed(1, 1))
    for given in (mask, Fed(2, "n", dtype=dtype, values=mask)):
        graph, result = attention(given)
        graph.check(result, [(keys, 1)], reference=lambda feed: expected)


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize("places", [[3, 0, 4, 1, 2], [1, 2, 3, 4, 0]])
def test_the_weights_of_tf_idf_are_in_the_order_of_the_pool(mode, places):
    g = Graph(17)
    pool = {"pool_int64s": [1, 2, 3, 1, 2, 2, 3], "ngram_counts": [0, 3], "ngram_indexes": places}
    lengths = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 1}
    tokens = Fed("n", 9, dtype="int32", low=1, high=5)
    g.check(g.TfIdfVectorizer(tokens, mode=mode, weights=[2.0, 3.0, 5.0, 7.0, 11.0], **pool, **lengths))


def test_batch_normalization_takes_a_vector_as_one_channel():
    g = Graph(15)
    g.check(g.BatchNormalization(Fed("n"), *np.float32([[2], [1], [0.5], [3]])))
