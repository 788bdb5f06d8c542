"""What the passes make of quantised and 16-bit graphs, and what `quantize=` does to float ones."""

import math
import re

import numpy as np
import pytest
from narrow_cases import codes, module_of
from support import parse, random, run_passes
from test_convolutions import before_legalizing, convolve, weight, windows

import relaxc
from relaxc import _core


def steps(x, scale, zero, dtype):
    return np.clip(np.rint(x / scale) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_tensors_between_quantised_operators_are_bytes(dtype):
    """The scales are powers of two, so that no rounding differs."""
    zero = 100 if dtype == "uint8" else -28
    a, b, c = codes("int8", 16, 16, 3, 3), codes("int8", 16, 16, 1, 1), codes("int8", 16, 1, 3, 3)

    def rounded(x, scale):
        parameters = f'R.const({scale}), R.const({zero}, "{dtype}")'
        return f'R.dequantize(R.quantize({x}, {parameters}, out_dtype="{dtype}"), {parameters})'

    def conv(x, w, attributes=""):
        return f'R.nn.conv2d({x}, R.dequantize({w}, R.const({2**-9}), R.const(0, "int8")){attributes})'

    lines = [
        f"p = {rounded('x', 2**-7)}",
        f"q = {rounded(conv('p', 'a', ', padding=1'), 2**-5)}",
        f"r = {rounded('R.nn.max_pool2d(q, 2, 2)', 2**-5)}",
        f"s = {rounded(conv('r', 'b'), 2**-5)}",
        f"t = {rounded(conv('r', 'c', ', padding=1, groups=16'), 2**-5)}",
        f"return {conv(rounded('R.nn.relu(s + t)', 2**-4), 'b')}",
    ]
    module = module_of(("n", 16, 8, 10), "; ".join(lines), a=a, b=b, c=c)
    names = _core.pipeline()
    fused = run_passes(module, names[: names.index("ScheduleKernels")])["main"].script()
    stored = re.findall(r'R.Tensor\(\(n, .*?"(\w+)"\) = R.call_tir', fused)
    assert "int32" not in stored
    assert "float32" not in stored[:-2]

    def through(x, scale):
        return (steps(x, scale, zero, dtype) - zero) * scale

    x = random(2, 16, 8, 10)
    r = windows(through(convolve(through(x, 2**-7), a / 512, 1, (1,) * 4), 2**-5), (2, 2), 2).max((4, 5))
    total = through(convolve(r, b / 512), 2**-5) + through(convolve(r, c / 512, 1, (1,) * 4, 16), 2**-5)
    expected = convolve(through(np.maximum(total, 0), 2**-4), b / 512)
    np.testing.assert_array_equal(relaxc.compile(module)(x).numpy(), expected)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("softmax", ["R.nn.softmax({})", 'R.astype(R.nn.softmax(R.astype({}, "float32")), "DTYPE")'])
def test_patterns_are_found_in_16_bits(dtype, softmax):
    scores = 'R.matmul(h, R.permute_dims(h, [0, 1, 3, 2])) * R.const(0.25, "DTYPE")'
    module = parse(
        f"""
        @R.function
        def main(x: R.Tensor((1, 2, "n", 16), "float32")):
            h = R.astype(x, "DTYPE")
            a = R.matmul({softmax.format(scores)}, h)
            g = a * (R.erf(a / R.const({math.sqrt(2)}, "DTYPE")) + R.const(1, "DTYPE")) * R.const(0.5, "DTYPE")
            return R.astype(g, "float32")
        """.replace("DTYPE", dtype)
    )
    text = before_legalizing(module)
    assert "R.nn.attention(" in text
    assert "R.nn.gelu(" in text
    x = np.rint(random(1, 2, 19, 16) * 32) / 32
    weights = np.exp(x.astype("float64") @ x.swapaxes(2, 3) / 4)
    a = weights / weights.sum(-1, keepdims=True) @ x
    expected = a * (np.vectorize(math.erf)(a / math.sqrt(2)) + 1) / 2
    np.testing.assert_allclose(
        relaxc.compile(module)(x).numpy(), expected, 2**-10 if dtype == "float16" else 2**-7, 1e-6
    )


NORMS = {
    "layer_norm": "c = h - R.mean(h, -1, True); "
    "y = c / R.sqrt(R.mean(c * c, -1, True) + R.const(0.01, 'float16')) * g + g",
    "rms_norm": "c = R.astype(h, 'float32'); "
    "y = g * R.astype(c * R.rsqrt(R.mean(c * c, -1, True) + R.const(0.01)), 'float16')",
}


@pytest.mark.parametrize("norm", NORMS)
def test_norms_are_found_in_16_bits(norm):
    x, g = random(5, 48, dtype="float16").astype("float32"), random(48, dtype="float16")
    module = module_of(("n", 48), f"h = R.astype(x, 'float16'); {NORMS[norm]}; return R.astype(y, 'float32')", g=g)
    assert f"R.nn.{norm}(" in before_legalizing(module)
    is_layer = norm == "layer_norm"
    centered = x - x.mean(-1, keepdims=True, dtype="float64") * is_layer
    expected = centered / np.sqrt((centered**2).mean(-1, keepdims=True) + 0.01) * g + g * is_layer
    np.testing.assert_allclose(relaxc.compile(module)(x).numpy(), expected, 2**-10, 1e-4)


def test_a_constant_of_16_bits_makes_no_gelu_in_float32():
    body = "return x * (R.erf(x / R.const(1.4140625)) + R.const(1.0)) * R.const(0.5)"
    assert "gelu" not in before_legalizing(module_of(("n",), body))


# About twice the error that rounding uniform numbers to so many steps makes.
ERRORS = {"float16": 2**-11, "int8": 0.02, "q8": 0.012, "q4": 0.13}
LAYERS = {
    "a matrix": ((128,), "R.matmul(x, w)", (128, 75), np.matmul),
    "a matrix of odd depth": ((77,), "R.linear(x, w)", (90, 77), lambda x, w: x @ w.T),
    "a convolution": (
        (40, 5, 6),
        "R.nn.conv2d(x, w, padding=1)",
        (24, 40, 3, 3),
        lambda x, w: convolve(x, w, 1, (1,) * 4),
    ),
    "a table": (
        (3,),
        'R.take(w, R.astype(x * R.const(50.0), "int32"), 0)',
        (99, 64),
        lambda x, w: w[(x * 50).astype(int)],
    ),
}


@pytest.mark.parametrize("mode", ERRORS)
@pytest.mark.parametrize("layer", LAYERS)
def test_quantize_rounds_a_little(layer, mode):
    shape, expression, kernel, reference = LAYERS[layer]
    w = weight(*kernel)
    executable = relaxc.compile(module_of(("n", *shape), f"return {expression}", w=w), quantize=mode)
    for rows in (1, 20):
        x = random(rows, *shape)
        # Each row has a scale of its own.
        x *= np.float32(1 if layer == "a table" else 10.0 ** np.arange(rows).reshape(-1, *[1] * len(shape)))
        expected = reference(x, w.astype("float64")).reshape(rows, -1)
        errors = np.linalg.norm(executable(x).numpy().reshape(rows, -1) - expected, axis=1)
        assert np.all(errors < ERRORS[mode] * np.linalg.norm(expected, axis=1))
        assert np.all(errors > 1e-5 * np.linalg.norm(expected, axis=1))
    assert executable(random(0, *shape)).numpy().size == 0
    if layer != "a table":
        assert not executable(np.zeros((2, *shape), "float32")).numpy().any()


@pytest.mark.parametrize(("mode", "outlier"), [("float16", 1e6), ("int8", np.inf), ("q8", 1e9), ("q4", np.nan)])
def test_weights_that_do_not_fit_stay_float(mode, outlier):
    w, x = weight(128, 64), random(3, 128)
    w[0, 0] = outlier
    result = relaxc.compile(module_of(("n", 128), "return R.matmul(x, w)", w=w), quantize=mode)(x).numpy()
    np.testing.assert_allclose(result, x.astype("float64") @ w, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("mode", ["float16", "q8", "q4"])
def test_weights_below_float16_stay_float(mode):
    w, x = weight(128, 64) * np.float32(1e-8), random(3, 128)
    result = relaxc.compile(module_of(("n", 128), "return R.matmul(x, w)", w=w), quantize=mode)(x).numpy()
    np.testing.assert_allclose(result, x.astype("float64") @ w, rtol=1e-5, atol=1e-14)


@pytest.mark.parametrize("mode", ["int8", "q8", "q4"])
def test_nan_spreads_through_its_own_row(mode):
    x = random(3, 128)
    x[1, 70] = np.nan
    result = relaxc.compile(module_of(("n", 128), "return R.matmul(x, w)", w=weight(128, 64)), quantize=mode)(x).numpy()
    np.testing.assert_array_equal(np.isnan(result), np.repeat([[False], [True], [False]], 64, 1))
