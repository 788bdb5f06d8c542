"""Long sums and chains of 16-bit arithmetic keep their digits. The references are in float64."""

import ml_dtypes
import numpy as np
import pytest
from support import TARGETS, build, build_for

# Equal terms make the rounding errors of a running sum all point one way.
TERM = np.float32(0.7)


def function(signature, body):
    return f"@R.function\ndef main({signature}):\n    " + "\n    ".join(body.split("; "))


@pytest.mark.parametrize("is_symbolic", [False, True])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((2_000_003,), [0]),
        ((500_001, 9), [0]),
        ((700_000, 2), [0]),
        ((3, 1_000_000), [1]),
        ((900, 3, 701), [0, 2]),
        ((70_001, 2, 3, 8), [0, 2]),
    ],
)
@pytest.mark.parametrize("target", TARGETS)
def test_the_error_of_a_sum_does_not_grow_with_its_length(target, shape, axes, is_symbolic):
    declared = tuple(f"n{axis}" for axis in range(len(shape))) if is_symbolic else shape
    total = build_for(target, function(f"x: R.Tensor({declared}, 'float32')", f"return R.sum(x, axis={axes})"))
    x = np.full(shape, TERM)
    x.flat[::7] = 0.3
    np.testing.assert_allclose(total(x).numpy(), x.sum(tuple(axes), "float64"), rtol=4e-6)


@pytest.mark.parametrize("rows", [1, 5])
def test_a_deep_product_is_summed_in_blocks(rows):
    product = build(
        function("x: R.Tensor(('m', 'k'), 'float32'), y: R.Tensor(('k', 3), 'float32')", "return R.matmul(x, y)")
    )
    depth = 2_000_000
    result = product(np.full((rows, depth), TERM), np.ones((depth, 3), "float32")).numpy()
    np.testing.assert_allclose(result, np.full((rows, 3), float(TERM) * depth), rtol=2e-4)


def test_a_running_sum_stays_accurate():
    running = build(function("x: R.Tensor(('n',), 'float32')", "return R.cumsum(x, axis=0)"))
    x = np.full(1_000_000, TERM)
    np.testing.assert_allclose(running(x).numpy(), np.cumsum(x, dtype="float64"), rtol=1e-7)


def half(dtype, body, *arrays):
    signature = ", ".join(f"{name}: R.Tensor({x.shape}, '{dtype}')" for name, x in zip("xy", arrays, strict=False))
    kind = ml_dtypes.bfloat16 if dtype == "bfloat16" else np.float16
    executable = build(function(signature, body))
    return executable(*(x.astype(kind) for x in arrays)).__array__(kind).astype("float64")


def test_a_spelled_out_norm_survives_squares_beyond_float16():
    x = np.array([[800.0, 1, -2, 3, 0, 5, -7, 2]])
    body = "c = x - R.mean(x, axis=[1], keepdims=True); s = R.reshape(c * c, (8,)); return c / R.sqrt(R.mean(s))"
    np.testing.assert_allclose(half("float16", body, x), (x - x.mean()) / x.std(), rtol=1e-3)


def test_a_product_is_scaled_before_it_is_rounded():
    x = np.full((2, 64), 60.0)
    body = "return R.matmul(x, y) * R.const(0.125, 'float16')"
    np.testing.assert_allclose(half("float16", body, x, x.T.copy()), x @ x.T / 8, rtol=1e-3)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_chain_is_rounded_only_where_it_is_cast(dtype):
    x, y = np.array([4096.0, 8192.0]), np.array([1.0, 0.5])
    assert half(dtype, "return x + y - x", x, y).tolist() == [1, 0.5]
    assert half(dtype, f"return R.astype(R.astype(x + y, 'float32'), '{dtype}') - x", x, y).tolist() == [0, 0]
