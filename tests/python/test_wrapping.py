"""Integer data wraps, wherever fusion puts it. NumPy's arithmetic wraps too."""

import numpy as np
import pytest
from support import build, raises

FACTORS = {"int32": 1103515245, "int64": 6364136223846793005}
TABLE = np.arange(1000, dtype="float32")
HASHES = [
    "x * k",
    "x * k * k + x",
    "(x * k) // eight",
    "(x + top) // eight",
    "(x * thousand) * k",
    "(x + top) // minus",
    "x * x * k - top",
]


def constants(dtype):
    return {"k": FACTORS[dtype], "eight": 8, "thousand": 1000, "top": np.iinfo(dtype).max, "minus": -1}


def expected(formula, x):
    with np.errstate(over="ignore"):
        return TABLE[eval(formula, {"x": x} | {n: x.dtype.type(v) for n, v in constants(x.dtype.name).items()}) % 1000]


@pytest.mark.parametrize("source", ["ids", "R.arange(0, n, 1, dtype={dtype!r})"])
@pytest.mark.parametrize("formula", HASHES)
@pytest.mark.parametrize("dtype", FACTORS)
def test_operators_wrap_before_a_lookup(dtype, formula, source):
    names = "; ".join(f"{name} = R.const({value}, '{dtype}')" for name, value in constants(dtype).items())
    lookup = build(f"""
        @R.function
        def main(table: R.Tensor((1000,), "float32"), ids: R.Tensor(("n",), "{dtype}")):
            n = T.int64()
            {names}
            x = {source.format(dtype=dtype)}
            return R.take(table, R.floor_mod({formula}, thousand), axis=0)
    """)
    ids = np.arange(21, dtype=dtype)
    np.testing.assert_array_equal(lookup(TABLE, ids).numpy(), expected(formula, ids))


@pytest.mark.parametrize("formula", HASHES)
@pytest.mark.parametrize("dtype", FACTORS)
def test_a_kernel_wraps_what_it_loads_even_in_an_index(dtype, formula):
    spelled = formula
    for name, value in constants(dtype).items():
        spelled = spelled.replace(name, f"T.{dtype}({value})")
    lookup = build(f"""
        @T.prim_func
        def main(table: T.Buffer((1000,), "float32"), ids: T.Buffer((21,), "{dtype}"), y: T.Buffer((21,), "float32")):
            for i in range(21):
                x = ids[i]
                y[i] = table[({spelled}) % 1000]
    """)
    ids, y = np.arange(21, dtype=dtype), np.zeros(21, "float32")
    lookup(TABLE, ids, y)
    np.testing.assert_array_equal(y, expected(formula, ids))


def test_a_stored_value_wraps_though_it_follows_from_a_loop_variable():
    lookup = build("""
        @T.prim_func
        def main(table: T.Buffer((1000,), "float32"), y: T.Buffer((21,), "float32")):
            hashes = T.alloc_buffer((21,), "int32")
            for i in range(21):
                product = i * 1103515245
                hashes[i] = product % 1000
            for i in range(21):
                y[i] = table[hashes[i]]
    """)
    y = np.zeros(21, "float32")
    lookup(TABLE, y)
    np.testing.assert_array_equal(y, expected("x * k", np.arange(21, dtype="int32")))


@pytest.mark.parametrize(
    "table",
    ["R.const([7.0], 'float32')", "R.full((3,), R.const(7.0))", "R.broadcast_to(x, (3,))", "x + x + R.const(-7.0)"],
)
def test_an_index_is_checked_even_if_every_element_is_the_same(table):
    lookup = build(f"""
        @R.function
        def main(x: R.Tensor((1,), "float32"), ids: R.Tensor(("n",), "int64")):
            return R.take({table}, ids, axis=0)
    """)
    assert lookup(np.float32([7]), np.array([0, -1])).numpy().tolist() == [7, 7]
    with raises("index-out-of-range", "5"):
        lookup(np.float32([7]), np.array([0, 5]))
