"""The operators of the `com.microsoft` domain, against ONNX Runtime, which defines them."""

import numpy as np
import onnxruntime
import pytest
from onnx_models import MICROSOFT, Fed, Graph, Weights, fed

import relaxc

W = Weights()
SIZES = [(5, 3, 2), (1, 4, 1), (7, 0, 3)]
U8, I8, F32 = np.uint8, np.int8, np.float32


def tokens(width=16, length="n"):
    return Fed("k", length, width)


def cache(heads=2, width=8):
    return Fed("k", heads, "m", width)


def derived(make, *shape, dtype="int32"):
    """An input whose values follow from the sizes."""
    x = Fed(*shape, dtype=dtype)
    x.make = lambda rng, sizes: np.array(make(rng=rng, **sizes), dtype)
    return x


def flags(*shape):
    def make(rng, n, m, k):
        mask = rng.integers(0, 2, [{"n": n, "k": k, "total": n + m}[name] for name in shape])
        mask[..., 0] = 1
        return mask

    return derived(make, *shape)


def ids(*shape, high, dtype="int32"):
    return Fed(*shape, dtype=dtype, low=0, high=high)


def codes(*shape, dtype=U8):
    return np.random.default_rng(2).integers(0, 256, shape).astype(dtype)


def case(op_type, *operands, sizes=SIZES, **attributes):
    return pytest.param(op_type, operands, attributes, sizes, id=op_type)


def grouped(*operands, ragged=False, sizes=((5, 0, 2), (1, 4, 3), (3, 6, 1)), packed=False, **attributes):
    """With `ragged`, later sequences have filled less of the cache when a token is added."""
    ends = derived(lambda rng, n, m, k: n + m - 1 - np.arange(k) * (ragged and n == 1), "k")
    total = derived(lambda rng, n, m, k: n + m)
    given = [tokens(128), None, None] if packed else [tokens(64), tokens(32), tokens(32)]
    return case(
        "GroupQueryAttention",
        *[*given, cache(2, 16), cache(2, 16), ends, total, *operands],
        sizes=sizes,
        **{"num_heads": 4, "kv_num_heads": 2, "outputs": 3, **attributes},
    )


LENGTHS = derived(lambda rng, n, m, k: rng.integers(1, n + 1, k), "k")
PROJECTION = tokens(), W(16, 48), W(48)
BYTES = Fed("n", 6, dtype="uint8", low=0, high=255)
CASES = [
    *(case(op, tokens()) for op in ["Gelu", "FastGelu", "QuickGelu"]),
    *(case(op, tokens(), W(16)) for op in ["BiasGelu", "FastGelu"]),
    case("SkipLayerNormalization", tokens(), tokens(), W(16), W(16), W(16), outputs=(0, 3)),
    case("SkipLayerNormalization", tokens(), Fed(1, "n", 16), W(16), epsilon=0.1),
    case("SkipSimplifiedLayerNormalization", tokens(), tokens(), W(16), W(16), epsilon=0.1, outputs=(0, 3)),
    case(
        "EmbedLayerNormalization",
        *[ids("k", "n", high=9), ids("k", "n", high=2), W(9, 8), W(12, 8), W(2, 8), W(8), W(8), flags("k", "n")],
        outputs=3,
    ),
    case(
        "EmbedLayerNormalization",
        *[ids("k", "n", high=9), None, W(9, 8), W(12, 8), None, W(8), W(8), None, ids(1, "n", high=12)],
        outputs=2,
    ),
    *(case("Attention", *PROJECTION, mask, num_heads=2) for mask in [None, LENGTHS, flags("k", "n")]),
    case("Attention", *PROJECTION, flags("k", "n", "n"), None, Fed(1, 2, "n", "n"), num_heads=2, scale=0.3),
    case("Attention", *PROJECTION, fed([4, 5, 1, 0], "int32"), num_heads=2, sizes=[(5, 0, 2)]),
    case("Attention", tokens(), W(16, 40), W(40), num_heads=2, qkv_hidden_sizes=[16, 16, 8]),
    case(
        "Attention", *PROJECTION, flags("k", "total"), Fed(2, "k", 2, "m", 8), num_heads=2, unidirectional=1, outputs=2
    ),
    case("MultiHeadAttention", tokens(), tokens(16, 6), tokens(8, 6), W(40), num_heads=2, scale=0.2),
    case("MultiHeadAttention", tokens(), Fed("k", 2, 6, 8), Fed("k", 2, 6, 8), num_heads=2),
    case("MultiHeadAttention", tokens(), tokens(), tokens(), None, LENGTHS, Fed("k", 1, "n", "n"), num_heads=2),
    case(
        "MultiHeadAttention",
        *[tokens(), tokens(), tokens(), W(48), flags("k", "total"), None, cache(), cache()],
        num_heads=2,
        unidirectional=1,
        mask_filter_value=-3.0,
        outputs=3,
    ),
    grouped(),
    grouped(ragged=True, scale=0.4, softcap=2.0),
    grouped(W(20, 8), W(20, 8), do_rotary=1, ragged=True, packed=True),
    grouped(W(20, 8), W(20, 8), do_rotary=1, rotary_interleaved=1, local_window_size=2),
    grouped(None, None, None, None, W(4), smooth_softmax=1),
    case("RotaryEmbedding", tokens(), ids("k", "n", high=9, dtype="int64"), W(9, 4), W(9, 4)),
    case("RotaryEmbedding", Fed("k", 2, "n", 8), fed([2]), W(9, 4), W(9, 4), interleaved=1),
    case("RotaryEmbedding", tokens(), fed([1]), W(9, 2), W(9, 2), num_heads=2, rotary_embedding_dim=4),
    case("FusedMatMul", tokens(), Fed("k", 5, 16), transB=1, alpha=0.5),
    case("FusedMatMul", Fed("n", "k", 4), Fed("n", "k", 3), transA=1, transBatchA=1, transBatchB=1),
    case("FusedGemm", Fed("n", 4), W(3, 4), W(3), transB=1, activation="LeakyRelu", activation_alpha=0.2),
    case("FusedConv", Fed("k", 2, "n", 4), W(3, 2, 1, 2), W(3), activation="Clip", activation_params=[-0.2, 0.3]),
    case("FusedConv", Fed("k", 2, "n", 4), W(3, 2, 1, 1), W(3), Fed("k", 3, "n", 4), activation="Relu"),
    case("MatMulNBits", tokens(40), codes(5, 3, 8), W(15), K=40, N=5, bits=4, block_size=16),
    case("MatMulNBits", tokens(48), codes(5, 3, 8), W(5, 3), codes(5, 2), None, W(5), K=48, N=5, bits=4, block_size=16),
    case("QuantizeLinear", tokens(), F32(0.02), I8(3)),
    case("DequantizeLinear", BYTES, F32(0.02), U8(3)),
    *(
        case(op, BYTES, F32(0.013), U8(99), codes(6), F32(0.0217), U8(7), F32(0.071), U8(50))
        for op in ["QLinearAdd", "QLinearMul"]
    ),
    case("QLinearSigmoid", BYTES, F32(0.03), U8(120), F32(1 / 256), U8(0)),
    case(
        "QLinearGlobalAveragePool",
        Fed("k", 2, "n", 3, dtype="uint8", low=0, high=255),
        F32(0.013),
        U8(9),
        F32(0.017),
        U8(3),
    ),
    case(
        "QGemm",
        BYTES,
        F32(0.01),
        U8(99),
        codes(3, 6),
        F32([0.01, 0.02, 0.03]),
        U8([1, 99, 200]),
        np.int32([5, 6, 7]),
        transB=1,
    ),
    case("DynamicQuantizeMatMul", tokens(6), codes(6, 3), F32([0.01, 0.02, 0.03]), U8([1, 99, 200]), W(3)),
    case("MatMulIntegerToFloat", BYTES, codes(6, 3), F32([0.01]), F32([0.02]), U8([9]), U8([99]), W(3)),
]


def add(graph, op_type, operands, outputs=1, **attributes):
    """`outputs` is a count, or the positions of those that are wanted."""
    wanted = range(outputs) if isinstance(outputs, int) else outputs
    getattr(graph, op_type)(*operands, domain=MICROSOFT, outputs=wanted[-1] + 1, **attributes)
    names = graph.nodes[-1].output
    names[:] = [name if i in wanted else "" for i, name in enumerate(names)]
    return [names[i] for i in wanted]


@pytest.mark.parametrize(("op_type", "operands", "attributes", "sizes"), CASES)
def test_operator(op_type, operands, attributes, sizes):
    graph = Graph(17)
    graph.check(add(graph, op_type, operands, **attributes), sizes, folds=False)


def test_the_norms_that_onnx_runtime_adds_to_the_default_domain():
    g = Graph(11)
    g.check(
        [g.SimplifiedLayerNormalization(tokens(), W(16), epsilon=0.1), g.LayerNormalization(tokens(), W(16), W(16))],
        SIZES,
    )


def test_operators_that_onnx_runtime_has_only_for_other_devices():
    g, x, bias, weight = Graph(17), tokens(), W(16), W(16, 16)
    results = [
        *add(g, "BiasAdd", [x, bias, x]),
        *add(g, "BiasSplitGelu", [x, bias]),
        *add(g, "GemmFastGelu", [x, weight, bias]),
    ]
    plain = Graph(20)
    left, right = plain.Split(plain.Add(x, bias), axis=-1, num_outputs=2, outputs=2)
    spelled_out = [
        plain.Add(plain.Add(x, bias), x),
        plain.Mul(left, plain.Gelu(right)),
        plain.Gelu(plain.Add(plain.MatMul(x, weight), bias), approximate="tanh"),
    ]
    reference = onnxruntime.InferenceSession(plain.model(spelled_out).SerializeToString())
    g.check(results, SIZES, reference=lambda feed: reference.run(None, feed))


@pytest.mark.parametrize(
    ("operands", "attributes", "message"),
    [
        (PROJECTION, {"past_present_share_buffer": 1}, "`past_present_share_buffer` is supported only as 0"),
        ([*PROJECTION, None, None, None, np.int32(0)], {}, r"input 6 \('w2'\) is not supported"),
    ],
)
def test_what_is_not_implemented_is_refused(operands, attributes, message):
    graph = Graph(17)
    results = add(graph, "Attention", operands, num_heads=2, **attributes)
    with pytest.raises(relaxc.Error, match=message):
        relaxc.compile(graph.model(results).SerializeToString())


def two_heads(graph, queries, fresh, ends, total, *more, past="m", **attributes):
    caches = [Fed(2, 1, past, 16), Fed(2, 1, past, 16)] if past else [None, None]
    given = [
        Fed(2, queries, 32),
        Fed(2, fresh, 16),
        Fed(2, fresh, 16),
        *caches,
        fed(ends, "int32"),
        fed(total, "int32"),
    ]
    return add(graph, "GroupQueryAttention", [*given, *more], 3, num_heads=2, kv_num_heads=1, **attributes)


@pytest.mark.parametrize(("queries", "ends"), [(1, [4, 2]), (5, [4, 4])], ids=["decoding", "prompt"])
@pytest.mark.parametrize("options", [{}, {"do_rotary": 1}, {"local_window_size": 2}], ids=str)
def test_grouped_attention_with_no_fresh_keys_reads_another_layers_cache(queries, ends, options):
    g, tables = Graph(17), [W(9, 8), W(9, 8)] if "do_rotary" in options else []
    g.check(two_heads(g, queries, "n", ends, 5, *tables, **options), [(0, 5)], folds=False)


@pytest.mark.parametrize(
    ("length", "past", "positions"),
    [(3, 0, [[2, 7, 5], [0, 1, 8]]), (1, 4, [[7], [2]])],
    ids=["prompt", "decoding"],
)
def test_grouped_attention_uses_every_position_only_after_a_first_prompt(length, past, positions):
    g, total = Graph(17), length + past
    tables = W(9, 8), W(9, 8), fed(positions)
    g.check(
        two_heads(g, length, length, [total - 1] * 2, total, *tables, past=past, do_rotary=1), [(1, 1)], folds=False
    )
