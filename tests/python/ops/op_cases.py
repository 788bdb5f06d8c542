"""Runs a table of operator calls, compiled and evaluated, against references.

A case is an expression over `x`, `y`, `z`, `u` and `v`. Its inputs may have the symbolic extents `n` and `m`; it is
compiled once, and run with those large, odd, 1 and 0.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest

import relaxc

NAMES = "xyzuv"
SIZES = [(5, 3), (1, 1), (37, 18), (0, 2), (2, 0)]
NONEMPTY = SIZES[:3]
TOLERANCES = {"float16": 2e-3, "float32": 2e-5, "float64": 1e-11}
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0]


@dataclass
class Input:
    dtype: str
    shape: tuple
    fill: Callable

    def annotation(self):
        return f'R.Tensor({self.shape!r}, "{self.dtype}")'

    def make(self, rng, symbols):
        shape = [eval(str(extent), symbols) for extent in self.shape]
        return np.array(self.fill(rng, shape, symbols), dtype=self.dtype).reshape(shape)


def real(*shape, dtype="float32", low=-2.0, high=2.0, special=False):
    """With `special`, some elements are NaN, infinite or zero."""

    def fill(rng, extents, _):
        values = rng.uniform(low, high, extents)
        return np.where(rng.random(extents) < 0.15, rng.choice(SPECIAL, extents), values) if special else values

    return Input(dtype, shape, fill)


def whole(*shape, dtype="int32", low=-9, high=9, nonzero=False):
    """The bounds are inclusive, and may mention the symbols."""

    def fill(rng, extents, symbols):
        first, last = (eval(str(bound), symbols) for bound in (low, high))
        values = rng.integers(
            first, max(first, last), extents, dtype="uint64" if dtype == "uint64" else "int64", endpoint=True
        )
        return np.where(values == 0, 1, values) if nonzero else values

    return Input(dtype, shape, fill)


def anything(*shape, dtype):
    """Integers over the whole range of `dtype`."""
    return whole(*shape, dtype=dtype, low=np.iinfo(dtype).min, high=np.iinfo(dtype).max)


def truth(*shape):
    return whole(*shape, dtype="bool", low=0, high=1)


def index(extent, *shape, dtype="int64"):
    """Positions along an axis, of which some count from its end."""
    return whole(*shape, dtype=dtype, low=f"-({extent})", high=f"{extent} - 1")


def given(values, dtype="float32"):
    return Input(dtype, np.shape(values), lambda *_: values)


def program(expression, inputs):
    params = ", ".join(f"{name}: {spec.annotation()}" for name, spec in zip(NAMES, inputs, strict=False))
    symbols = [name for name in "nm" if any(name in spec.shape for spec in inputs)]
    *statements, result = [f"{name} = T.int64()" for name in symbols] + expression.split("; ")
    body = "".join(f"        {statement}\n" for statement in [*statements, f"return {result}"])
    return f"@I.ir_module\nclass Module:\n    @R.function(pure=False)\n    def main({params}):\n{body}"


def runners(expression, inputs):
    module = relaxc.script.from_source(program(expression, inputs))
    return {"evaluated": relaxc.evaluate(module), "compiled": relaxc.compile(module, threads=2)}


def assert_matches(result, expected, float_dtype, where):
    if isinstance(expected, tuple | list):
        assert len(result) == len(expected), where
        for part, wanted in zip(result, expected, strict=True):
            assert_matches(part, wanted, float_dtype, where)
        return
    result, expected = result.numpy(), np.asarray(expected)
    assert result.shape == expected.shape, where
    if expected.dtype.kind != "f":
        assert result.dtype == expected.dtype, where
        np.testing.assert_array_equal(result, expected, err_msg=where)
        return
    assert result.dtype == float_dtype, where
    tolerance = TOLERANCES[float_dtype]
    np.testing.assert_allclose(result, expected.astype(float_dtype), rtol=tolerance, atol=tolerance, err_msg=where)


class Case:
    """`reference` is given the inputs with floats as float64. Float results are `dtype`, or like the inputs."""

    def __init__(self, expression, reference, *inputs, sizes=SIZES, dtype=None):
        self.expression, self.reference, self.inputs = expression, reference, inputs
        self.dtype = dtype or next((spec.dtype for spec in inputs if spec.dtype in TOLERANCES), "float32")
        is_symbolic = any(isinstance(extent, str) for spec in inputs for extent in spec.shape)
        self.sizes = sizes if is_symbolic else sizes[:1]

    def __str__(self):
        inputs = ",".join(f"{spec.dtype}[{','.join(map(str, spec.shape))}]" for spec in self.inputs)
        return f"{self.expression}:{inputs}".replace(" ", "")

    def check(self):
        functions = runners(self.expression, self.inputs)
        rng = np.random.default_rng(0)
        for n, m in self.sizes:
            args = [spec.make(rng, {"n": n, "m": m}) for spec in self.inputs]
            with np.errstate(all="ignore"):
                expected = self.reference(*(a.astype("float64") if a.dtype.kind == "f" else a.copy() for a in args))
                for name, function in functions.items():
                    assert_matches(function(*args), expected, self.dtype, f"{name}, n={n}, m={m}")


class Failure:
    """A call that is well typed, and must fail when it is run."""

    def __init__(self, expression, code, *inputs, size=(5, 3)):
        self.expression, self.code, self.inputs, self.size = expression, code, inputs, size

    def __str__(self):
        return f"{self.expression}:{self.code}".replace(" ", "")

    def check(self):
        args = [spec.make(np.random.default_rng(0), dict(zip("nm", self.size, strict=True))) for spec in self.inputs]
        for name, function in runners(self.expression, self.inputs).items():
            with pytest.raises(relaxc.Error) as raised:
                function(*args)
            assert raised.value.code == self.code, f"{name}: {raised.value}"


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=str)
