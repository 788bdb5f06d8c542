"""The parts of transformers, in the ways that exporters spell them, against NumPy."""

import math
import re

import numpy as np
import pytest
from support import TARGETS, assert_close, build, build_for, parse, random, run_passes

from relaxc import _core

# Batch, queries and keys: decoding, both sides of a tile, and several tiles.
SIZES = [(1, 1, 1), (2, 1, 70), (1, 2, 33), (2, 25, 16), (1, 50, 131)]


def through(text, last):
    names = _core.pipeline()
    return run_passes(parse(text), names[: names.index(last)]).script()


def kernel_count(text):
    return through(text, "ScheduleKernels").count("R.call_tir(")


def softmax(x):
    with np.errstate(invalid="ignore"):
        weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def attention(weights, heads=6, repeated="{}"):
    return f"""
    @R.function
    def main(q: R.Tensor(("b", 6, "n", 20), "float32"), k: R.Tensor(("b", {heads}, "m", 20), "float32"),
             v: R.Tensor(("b", {heads}, "m", 20), "float32"), bias: R.Tensor(("b", 1, "n", "m"), "float32"),
             mask: R.Tensor(("b", 1, "n", "m"), "bool")):
        b = T.int64()
        m = T.int64()
        kt = R.permute_dims({repeated.format("k")}, [0, 1, 3, 2])
        {weights}
        return R.permute_dims(R.matmul(w, {repeated.format("v")}), [0, 2, 1, 3])
    """


def check(exe, reference, heads=6):
    for b, n, m in SIZES:
        q, k, v = random(b, 6, n, 20), random(b, heads, m, 20, seed=1), random(b, heads, m, 20, seed=2)
        bias = random(b, 1, n, m)
        mask = random(b, 1, n, m, seed=1) > 0
        mask[:, :, -1] = False
        all_k, all_v = (np.repeat(x.astype("float64"), 6 // heads, 1) for x in (k, v))
        expected = reference(q @ all_k.swapaxes(2, 3), bias, mask) @ all_v
        assert_close(exe(q, k, v, bias, mask), expected.swapaxes(1, 2))


GUARDED = """s = R.matmul(q * R.const(0.5), kt * R.const(0.5)) + R.where(mask, R.const(0.0), R.const(float("-inf")))
        p = R.nn.softmax(s)
        w = R.where(R.isnan(p), R.const(0.0), p)"""


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("heads", "repeated"),
    [
        (6, "{}"),
        (2, "R.repeat({}, 3, 1)"),
        (2, "R.reshape(R.broadcast_to(R.expand_dims({}, 2), (b, 2, 3, m, 20)), (b, 6, m, 20))"),
    ],
)
def test_shared_heads_and_rows_that_see_nothing(target, heads, repeated):
    text = attention(GUARDED, heads, repeated)
    assert kernel_count(text) == 2  # The bias, and attention with every transpose and repeat read in place.
    check(build_for(target, text), lambda s, _, mask: np.nan_to_num(softmax(np.where(mask, s / 4, -np.inf))), heads)


def test_heads_that_are_tiled_are_not_taken_for_repeated_ones():
    tiled = "R.reshape(R.broadcast_to(R.expand_dims({}, 1), (b, 3, 2, m, 20)), (b, 6, m, 20))"
    q, k, v = random(1, 6, 3, 20), random(1, 2, 5, 20), random(1, 2, 5, 20, seed=1)
    actual = build(attention("w = R.nn.softmax(R.matmul(q, kt))", 2, tiled))(
        q, k, v, random(1, 1, 3, 5), np.ones((1, 1, 3, 5), bool)
    )
    all_k, all_v = (np.tile(x.astype("float64"), (1, 3, 1, 1)) for x in (k, v))
    assert_close(actual, (softmax(q @ all_k.swapaxes(2, 3)) @ all_v).swapaxes(1, 2))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("weights", "reference"),
    [
        ("w = R.nn.softmax(bias + R.matmul(q, kt) / R.const(3.0))", lambda s, bias, _: softmax(s / 3 + bias)),
        (
            "w = R.nn.softmax(R.where(mask, R.matmul(q, kt), R.const(-1e4)))",
            lambda s, _, mask: softmax(np.where(mask, s, -1e4)),
        ),
        (
            "w = R.nn.softmax(R.tanh(R.matmul(q, kt)) * R.const(5.0) + bias) * bias",
            lambda s, bias, _: softmax(np.tanh(s) * 5 + bias) * bias,
        ),
    ],
)
def test_any_spelling_of_attention_keeps_its_scores_in_cache(target, weights, reference):
    text = attention(weights)
    scheduled = through(text, "PlanMemory")
    assert "(b, 6, n, m)" not in scheduled
    assert not re.search(r"T\.decl_buffer\(\((b \* )?(n \* m|m \* n)( \* b)? \* 6", scheduled)
    check(build_for(target, text), reference)


def on_rows(expression):
    return f"""
    @R.function
    def main(x: R.Tensor(("n", 40), "float32"), g: R.Tensor((40,), "float32")):
        half = R.const(0.5)
        one = R.const(1.0)
        return {expression}
    """


def exact(x, _, scale=0.5**0.5):
    return x * (1 + np.vectorize(math.erf)(x * scale)) / 2


def by_tanh(x, _):
    return x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2


@pytest.mark.parametrize(
    ("expression", "operator", "reference"),
    [
        ("x * (R.erf(x / R.const(1.4142135)) + one) * half", "gelu(", exact),
        ("(half * x) * (one + R.erf(R.const(0.70710677) * x))", "gelu(", exact),
        ("x * (half * (one + R.erf(x * R.const(0.7))))", "erf(", lambda x, g: exact(x, g, 0.7)),
        (
            "x * half * (R.tanh((x + R.power(x, R.const(3.0)) * R.const(0.044715)) * R.const(0.7978846)) + one)",
            "gelu_tanh(",
            by_tanh,
        ),
        (
            "half * (x * (one + R.tanh(R.const(0.7978846) * (R.const(0.044715) * (x * (x * x)) + x))))",
            "gelu_tanh(",
            by_tanh,
        ),
        (
            "g * (x * (one / R.sqrt(R.mean(x * x, -1, keepdims=True) + R.const(0.01))))",
            "rms_norm(",
            lambda x, g: g * x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.01),
        ),
    ],
)
def test_spellings_of_activations_and_norms(expression, operator, reference):
    assert operator in through(on_rows(expression), "LegalizeOps")
    x, g = random(7, 40) * 4, random(40)
    assert_close(build(on_rows(expression))(x, g), reference(x.astype("float64"), g))


def test_flattened_rows_and_sliced_heads_cost_no_kernel():
    text = """
    @R.function
    def main(x: R.Tensor(("b", "n", 8), "float32"), w: R.Tensor((8, 48), "float32"), bias: R.Tensor((48,), "float32")):
        b = T.int64()
        n = T.int64()
        y = R.tanh(R.reshape(R.matmul(R.reshape(x, (b * n, 8)), w) + bias, (b, n, 48)))
        q = R.reshape(R.strided_slice(y, [2], [0], [16]), (b, n, 2, 8))
        k = R.reshape(R.strided_slice(y, [2], [16], [32]), (b, n, 2, 8))
        v = R.reshape(R.strided_slice(y, [2], [32], [48]), (b, n, 2, 8))
        return R.nn.attention(q, k, v, scale=1.0)
    """
    assert kernel_count(text) == 2
    x, w, bias = random(2, 9, 8), random(8, 48), random(48)
    q, k, v = np.tanh(x.astype("float64") @ w + bias).reshape(2, 9, 3, 2, 8).transpose(2, 0, 3, 1, 4)
    assert_close(build(text)(x, w, bias), (softmax(q @ k.swapaxes(2, 3)) @ v).swapaxes(1, 2))
