"""Arithmetic in float16 goes on in float32 from node to node, however each node is translated."""

import numpy as np
import pytest
from text_models import compiled, model

X = np.float16([[300, 400], [500, 1200]])
WIDE = X.astype("float64")


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("s = ReduceSumSquare(x) y = Sqrt(s)", np.sqrt((WIDE**2).sum(keepdims=True))),
        ("s = Gemm(x, x, x) y = Sqrt(s)", np.sqrt(WIDE @ WIDE + WIDE)),
        ("s = Mul(x, x) r = LeakyRelu(s) h = HardSwish(r) y = Div(h, x)", WIDE),
        ("s = Mul(x, x) t = Sum(s, s, s) m = Mean(t, s) y = Sqrt(m)", WIDE * 2**0.5),
        ("s = Mul(x, x) c = Concat<axis=0>(s, x) y = Sqrt(c)", np.concatenate([WIDE, WIDE**0.5])),
        ("s = Mul(x, x) g = Gemm<alpha=0.5>(s, x) y = Sqrt(g)", np.sqrt(WIDE**2 @ WIDE / 2)),
        ("s = Mul(x, x) t = Trilu(s) y = Sqrt(t)", np.triu(WIDE)),
        ('s = Einsum<equation="ij,kj->ik">(x, x) y = Sqrt(s)', np.sqrt(WIDE @ WIDE.T)),
        ("s = Mul(x, x) y = Cast<to=1>(s)", WIDE**2),
        ("s = Mul(x, x) y = LayerNormalization(s, one)", np.array([[-1, 1], [-1, 1]])),
    ],
)
def test_what_passes_between_nodes_may_be_beyond_float16(nodes, expected):
    proto = model(f"(float16[2,2] x) => (float16[] y) {{ {nodes} }}", one=np.float16([1, 1]))
    np.testing.assert_allclose(compiled(proto)(X).numpy(), expected, rtol=1e-3)


def test_a_cast_rounds():
    proto = model("(float[2] x) => (float16[2] y) { h = Cast<to=10>(x) y = Sub(h, big) }", big=np.float16(4096))
    assert compiled(proto)(np.float32([4097, 4099])).numpy().tolist() == [0, 4]


def test_positions_are_found_before_rounding_makes_ties():
    text = "(float16[3] x) => (int64[] a, int64[] t) { s = Add(x, big) a = ArgMax(s) v, t = TopK(s, two) }"
    results = compiled(model(text, big=np.float16(4096), two=[2]))(np.float16([0.25, 1, 0.5]))
    assert [result.numpy().tolist() for result in results] == [[1], [1, 2]]
