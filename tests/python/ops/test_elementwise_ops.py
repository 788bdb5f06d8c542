import math

import numpy as np
from op_cases import Case, Failure, anything, each, given, real, truth, whole

erf = np.vectorize(math.erf, otypes=[float])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def truncated(x, y):
    return ((x - np.fmod(x, y)) // y).astype(x.dtype)


def same_dtype(function):
    return lambda *args: function(*args).astype(args[0].dtype)


def saturated(x, dtype):
    limits = np.iinfo(dtype)
    return np.array([0 if v != v else int(min(max(v, limits.min), limits.max)) for v in x.tolist()], dtype)


ON_NUMBERS = {
    "abs": np.abs,
    "negative": np.negative,
    "sign": np.sign,
    "square": np.square,
    "floor": same_dtype(np.floor),
    "ceil": same_dtype(np.ceil),
    "trunc": same_dtype(np.trunc),
    "round": np.round,
    "isnan": np.isnan,
    "isinf": np.isinf,
    "isfinite": np.isfinite,
    "logical_not": same_dtype(np.logical_not),
    "nn.relu": lambda x: np.maximum(x, 0),
    "nn.relu6": lambda x: np.clip(x, 0, 6),
}
ON_FLOATS = {
    **{name: getattr(np, name) for name in ["exp", "log", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": erf,
    "sigmoid": sigmoid,
    "nn.gelu": lambda x: x * (1 + erf(x / math.sqrt(2))) / 2,
    "nn.gelu_tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "nn.silu": lambda x: x * sigmoid(x),
    "nn.selu": lambda x: 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x)),
    "nn.leakyrelu": lambda x: np.where(x > 0, x, 0.01 * x),
    "nn.softplus": lambda x: np.logaddexp(x, 0),
}
ON_PAIRS = {
    **{name: getattr(np, name) for name in ["add", "subtract", "multiply", "minimum", "maximum"]},
    **{name: getattr(np, name) for name in ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]},
    **{f"logical_{name}": same_dtype(getattr(np, f"logical_{name}")) for name in ["and", "or", "xor"]},
}
DIVISIONS = {"divide": truncated, "floor_divide": np.floor_divide, "mod": np.fmod, "floor_mod": np.mod}
ON_FLOAT_PAIRS = {
    "divide": np.divide,
    "floor_divide": lambda x, y: np.floor(x / y),
    "mod": np.fmod,
    "floor_mod": np.mod,
    "power": np.power,
    "atan2": np.arctan2,
    "log_add_exp": np.logaddexp,
}
ON_BITS = {name: getattr(np, name) for name in ["bitwise_and", "bitwise_or", "bitwise_xor"]}
SHIFTS = {"left_shift": np.left_shift, "right_shift": np.right_shift}
EXTREMES = [np.nan, np.inf, -np.inf, 3e9, -3e9, 1e30, 200.7, -0.9, -200.7, 127.9, 128, 256, 2.0**31, 2.0**63, 2.0**64]


def over(table, *inputs):
    """One program that applies every operator of `table`."""
    operands = ", ".join("xy"[: len(inputs)])
    calls = ", ".join(f"R.{name}({operands})" for name in table)
    return Case(f"({calls},)", lambda *args: [function(*args) for function in table.values()], *inputs)


CASES = [
    *(
        over(ON_NUMBERS | ON_FLOATS, real("n", "m", dtype=d, low=-4, high=4, special=True))
        for d in ["float16", "float32", "float64"]
    ),
    over(ON_NUMBERS | ON_FLOATS, real(low=0.1, high=0.9)),
    *(over(ON_NUMBERS | {"bitwise_not": np.invert}, anything("n", "m", dtype=d)) for d in ["int8", "uint16", "int32"]),
    over({"logical_not": np.logical_not, "bitwise_not": np.invert, "abs": np.abs}, truth("n", "m")),
    Case("R.round(x)", np.round, given([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5])),
    *(
        over(ON_PAIRS, real("n", "m", dtype=d, special=True), real("m", dtype=d, special=True))
        for d in ["float16", "float32", "float64"]
    ),
    *(
        over(ON_FLOAT_PAIRS, real("n", "m", dtype=d, special=True), real("n", "m", dtype=d, special=True))
        for d in ["float32", "float64"]
    ),
    *(
        over(ON_PAIRS | ON_BITS, anything("n", 1, dtype=d), anything("m", dtype=d))
        for d in ["int8", "uint8", "int32", "int64", "uint64"]
    ),
    over({name: f for name, f in ON_PAIRS.items() if name != "subtract"} | ON_BITS, truth("n", "m"), truth("m")),
    over(ON_PAIRS | ON_FLOAT_PAIRS, real(low=0.1), real()),
    *(
        over(DIVISIONS, whole("n", "m", dtype=d, low=-99, high=99), whole("m", dtype=d, nonzero=True))
        for d in ["int8", "int64"]
    ),
    over(DIVISIONS, anything("n", dtype="uint64"), whole("n", dtype="uint64", low=1)),
    Case("R.divide(x, y)", lambda x, y: x, given([-(2**31)], "int32"), given([-1], "int32")),
    Failure("R.divide(x, y)", "division-by-zero", whole(2), given([1, 0], "int32")),
    *(
        over(SHIFTS, anything("n", "m", dtype=d), whole("m", dtype=d, low=0, high=70))
        for d in ["int8", "uint32", "int64"]
    ),
    Case("R.power(x, y)", np.power, whole("n", "m", dtype="int64"), whole("m", dtype="int64", low=0, high=70)),
    Case("R.power(x, y)", np.power, anything("n", dtype="uint8"), anything("n", dtype="uint8")),
    Case(
        "R.power(x, y)",
        lambda *_: np.int32([1, -1, 1, 0]),
        given([1, -1, -1, 2], "int32"),
        given([-3, -3, -2, -1], "int32"),
    ),
    *(Case(f"R.power(x, R.const({e}.0))", lambda x, e=e: x**e, real("n", special=True)) for e in [-1, 0, 1, 2, 3, 4]),
    Case("R.power(x, R.const(5))", lambda x: x**5, whole("n")),
    # Which of two symbolic extents is 1 is known only at run time.
    Case("R.subtract(x, y)", np.subtract, real("n", 3), real("m", 1), sizes=[(4, 4), (1, 20), (20, 1), (0, 1), (1, 0)]),
    Case(
        "R.add(R.exp(R.add(x, y)), y)",
        lambda x, y: np.exp(x + y) + y,
        real("n"),
        real("m"),
        sizes=[(4, 4), (1, 20), (20, 1)],
    ),
    Failure("R.add(x, y)", "shape-mismatch", real("n"), real("m")),
    Case("R.multiply(x, R.prim_value(n))", lambda x: x * len(x), whole("n", dtype="int64")),
    Case(
        "R.multiply(x, R.add(R.prim_value(n), R.prim_value(2)))", lambda x: x * (len(x) + 2), whole("n", dtype="int64")
    ),
    Case("R.where(x, y, z)", np.where, truth("n", 1), real("m", special=True), real()),
    Case("R.masked_fill(x, y, R.const(7.0))", lambda x, y: np.where(y, 7, x), real("n", "m"), truth("m")),
    Case("R.ewise_fma(x, y, z)", lambda x, y, z: x * y + z, real("n", "m"), real("n", "m"), real("n", "m")),
    Case("R.clip(x, -0.5, 1)", lambda x: np.clip(x, -0.5, 1), real("n", "m", special=True)),
    Case("R.clip(x, -3, 1000)", lambda x: np.maximum(x, -3), anything("n", dtype="int8")),
    Case("R.clip(x, 0, n)", lambda x: np.clip(x, 0, len(x)), whole("n")),
    *(
        Case(f'R.astype(x, "{d}")', lambda x, d=d: saturated(x, d), given(EXTREMES))
        for d in ["int8", "uint8", "int32", "int64", "uint64"]
    ),
    *(
        Case(f'R.astype(x, "{d}")', lambda x, d=d: x.astype(d), anything("n", dtype="int64"))
        for d in ["int8", "uint32", "bool", "float32"]
    ),
    Case('R.astype(x, "bool")', lambda x: x != 0, real("n", special=True)),
    Case('R.astype(x, "float64")', lambda x: x.astype(float), anything("n", dtype="uint64"), dtype="float64"),
    Case('R.builtin.change_precision(x, "float16")', lambda x: x, real("n", special=True), dtype="float16"),
    Case('R.wrap_param(x, "float16")', lambda x: x, real("n", special=True), dtype="float16"),
    Case(
        'R.astype(R.astype(x, "bfloat16"), "float32")',
        lambda x: np.array([1, 1 + 2**-6, np.nan]),
        given([1 + 2**-8, 1 + 3 * 2**-8, np.nan]),
    ),
    Case('b = R.astype(x, "bfloat16"); R.astype(R.add(b, R.square(b)), "int32")', lambda x: x + x * x, whole("n")),
    Case(
        "R.nn.softplus(x, beta=2.0, threshold=3.0)",
        lambda x: np.where(2 * x > 3, x, np.logaddexp(2 * x, 0) / 2),
        real("n"),
    ),
    Case("R.nn.prelu(x, y)", lambda x, y: np.where(x > 0, x, x * y[:, None]), real("n", "m", 2), real("m")),
    Case("R.nn.prelu(x, y, axis=-1)", lambda x, y: np.where(x > 0, x, x * y), real("n", "m"), real(1)),
    Case("R.nn.dropout(x)", lambda x: (x, np.ones_like(x)), real("n", "m")),
]


@each(CASES)
def test_elementwise(case):
    case.check()
