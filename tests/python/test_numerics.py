"""Scalar semantics in compiled code, and the error bounds of the vector maths."""

import math
import os

import numpy as np
import pytest
from support import TARGETS, build, build_for, parse, raises

import relaxc

SPECIAL = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 1e-45, -1e-45, 3.4e38, -3.4e38], "float32")
# One float32 in every 4099, so every exponent and both signs.
SAMPLE = np.concatenate([np.arange(0, 2**32, 4099, dtype="uint64").astype("uint32").view("float32"), SPECIAL])


def elementwise(expression, inputs, output):
    buffers = "".join(f'    {name} = T.match_buffer({name}_, (n,), "{dtype}")\n' for name, dtype in inputs.items())
    return (
        f"@T.prim_func\ndef main({', '.join(f'{name}_: T.handle' for name in inputs)}, out_: T.handle):\n"
        f'    n = T.int64()\n{buffers}    out = T.match_buffer(out_, (n,), "{output}")\n'
        f"    for i in range(n):\n        out[i] = {expression}\n"
    )


def apply(function, output, *arrays):
    out = np.zeros(len(arrays[0]), output)
    function(*arrays, out)
    return out


BOUNDS = {"exp": 1.5, "log": 1, "tanh": 7, "erf": 7, "log1p": 1.5, "sin": 2, "cos": 2}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", BOUNDS)
def test_error_bound_over_the_whole_range(name, target):
    actual = apply(build_for(target, elementwise(f"T.{name}(x[i])", {"x": "float32"}, "float32")), "float32", SAMPLE)
    with np.errstate(all="ignore"):
        exact = (np.vectorize(math.erf) if name == "erf" else getattr(np, name))(SAMPLE.astype("float64"))
        rounded = exact.astype("float32")
        finite = np.isfinite(rounded)
        errors = np.abs(actual - exact)[finite] / np.spacing(np.abs(rounded[finite]))
    assert errors.max() <= BOUNDS[name]
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    np.testing.assert_array_equal(np.signbit(actual[rounded == 0]), np.signbit(rounded[rounded == 0]))


@pytest.mark.skipif("RELAXC_EVERY_FLOAT" not in os.environ, reason="takes minutes: `make every-float` runs it")
@pytest.mark.parametrize("target", ["host", "x86-64"])  # With fused multiply-add, and without.
@pytest.mark.parametrize("name", BOUNDS)
def test_error_bound_on_every_float(name, target):
    """The reference is the C library's function in float64."""
    errors_from = build_for(
        target,
        f"""
        @T.prim_func
        def main(first: T.int64, errors: T.Buffer(({1 << 22},), "float32")):
            for i in range({1 << 22}):
                x: T.float32 = T.reinterpret("float32", T.Cast("uint32", first + i))
                actual: T.float32 = T.{name}(x)
                exact: T.float64 = T.{name}(T.Cast("float64", x))
                rounded: T.float32 = T.Cast("float32", exact)
                exponent: T.uint32 = T.bitwise_and(T.reinterpret("uint32", rounded), T.uint32(0x7F800000))
                unit: T.float64 = T.max(T.Cast("float64", T.reinterpret("float32", exponent)), 2.0**-126) * 2.0**-23
                error: T.float32 = T.Cast("float32", T.abs(T.Cast("float64", actual) - exact) / unit)
                agrees: T.bool = actual == rounded or (T.isnan(actual) and T.isnan(rounded))
                errors[i] = T.Select(T.isfinite(rounded), error, T.Select(agrees, T.float32(0), T.float32("inf")))
        """,
    )
    errors = np.zeros(1 << 22, "float32")
    worst = []
    for first in range(0, 1 << 32, errors.size):
        errors_from(first, errors)
        worst.append(errors.max())
    print(f"{name} on {target}: {np.max(worst):.3f} units in the last place")
    assert 0.5 <= np.max(worst) <= BOUNDS[name]


@pytest.mark.parametrize("target", ["host", "x86-64"])
def test_float16_conversions(target):
    def convert(array, dtype):
        return apply(build_for(target, elementwise("x[i]", {"x": array.dtype}, dtype)), dtype, array)

    halves = np.arange(2**16, dtype="uint16").view("float16")
    with np.errstate(all="ignore"):
        ties = (halves[:-1].astype("float64") + halves[1:]) / 2
        doubles = np.concatenate([ties, ties * (1 + 2**-40), ties * (1 - 2**-40)])
        np.testing.assert_array_equal(convert(halves, "float32"), halves.astype("float32"))
        for source in [SAMPLE, ties.astype("float32"), doubles]:
            np.testing.assert_array_equal(convert(source, "float16"), source.astype("float16"))


def test_bfloat16_rounds_to_nearest_even():
    exe = build(elementwise('T.Cast("bfloat16", x[i])', {"x": "float32"}, "float32"))
    given = np.array([1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-20, 3.4e38, -np.inf, np.nan], "float32")
    np.testing.assert_array_equal(apply(exe, "float32", given), [1, 1 + 2**-6, 1 + 2**-7, np.inf, -np.inf, np.nan])


def wrap(value, dtype):
    info = np.iinfo(dtype)
    return (value - info.min) % 2**info.bits + info.min


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


INTEGER_RULES = {
    "a[i] // b[i]": lambda a, b, bits: a // b,
    "a[i] % b[i]": lambda a, b, bits: a % b,
    "T.truncdiv(a[i], b[i])": lambda a, b, bits: truncated(a, b),
    "T.truncmod(a[i], b[i])": lambda a, b, bits: a - truncated(a, b) * b,
    "a[i] * b[i] + a[i]": lambda a, b, bits: a * b + a,
    "a[i] << b[i]": lambda a, b, bits: a << b if 0 <= b < bits else 0,
    "a[i] >> b[i]": lambda a, b, bits: a >> (b if 0 <= b < bits else bits),
}


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "uint64"])
@pytest.mark.parametrize("expression", INTEGER_RULES)
def test_integers_wrap_and_never_trap(expression, dtype):
    info = np.iinfo(dtype)
    values = sorted({wrap(v, dtype) for v in [info.min, info.max, -7, -1, 0, 1, 2, 7, 64, 100]})
    pairs = [(a, b) for a in values for b in values if b != 0]
    expected = [wrap(INTEGER_RULES[expression](a, b, info.bits), dtype) for a, b in pairs]
    module = parse(elementwise(expression, {"a": dtype, "b": dtype}, dtype))
    a, b = (np.array(column, dtype) for column in zip(*pairs, strict=True))
    for function in [relaxc.compile(module), relaxc.evaluate(module)]:
        assert apply(function, dtype, a, b).tolist() == expected


def test_division_by_zero_is_an_error_but_not_in_lanes_that_are_off():
    exe = build(elementwise("T.if_then_else(a[i] > 0, a[i] // b[i], -1)", {"a": "int32", "b": "int32"}, "int32"))
    assert apply(exe, "int32", np.array([6, 0, 9], "int32"), np.array([3, 0, 2], "int32")).tolist() == [2, -1, 4]
    with raises("division-by-zero", "integer division by zero"):
        apply(exe, "int32", np.array([6, 1], "int32"), np.array([3, 0], "int32"))


def test_data_divided_by_an_empty_extent_is_an_error():
    exe = build("""
        @R.function
        def main(x: R.Tensor(("n",), "int8")):
            n = T.int64()
            return R.floor_divide(R.arange(2, 4, dtype="int64"), R.shape_to_tensor(R.shape([n])))
        """)
    assert exe(np.zeros(3, "int8")).numpy().tolist() == [0, 1]
    with raises("division-by-zero", "integer division by zero"):
        exe(np.zeros(0, "int8"))


@pytest.mark.parametrize("dtype", ["int8", "uint32", "int64"])
def test_casts_to_integers_saturate(dtype):
    info = np.iinfo(dtype)
    exe = build(elementwise("x[i]", {"x": "float32"}, dtype))
    given = np.array([np.nan, np.inf, -np.inf, 1e30, -1e30, 2.9, -0.9], "float32")
    assert apply(exe, dtype, given).tolist() == [0, info.max, info.min, info.max, info.min, 2, 0]
