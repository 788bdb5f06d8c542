"""Operators that work element by element."""

import math
from collections.abc import Callable

from ..._graph import Term
from ..table import Call, Scalar, is_float, translates


def formula(*names: str) -> Callable[[Callable[..., Term]], Callable[..., Term]]:
    """For a function of all the arguments, once they have the working dtype. `prims` has many under the same name."""

    def register(function: Callable[..., Term]) -> Callable[..., Term]:
        translates(*names)(lambda c, *args: function(*c.operands(*args)))
        return function

    return register


def _both(name: str) -> tuple[str, str]:
    return name, f"prims::{name}"


def _overloads(name: str) -> tuple[str, ...]:
    return f"{name}.Tensor", f"{name}.Scalar", f"{name}.Scalar_Tensor", f"{name}.Tensor_Scalar", f"prims::{name}"


for _name in (
    *("abs", "acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "erf", "exp", "log", "rsqrt"),
    *("sigmoid", "sin", "sinh", "sqrt", "tan", "tanh"),
):
    formula(*_both(_name))(lambda x, name=_name: x.op(name))
for _name in ("ceil", "floor", "round", "trunc"):
    formula(*_both(_name))(lambda x, name=_name: x.op(name) if is_float(x) else x)
for _name in ("maximum", "minimum", "atan2"):
    formula(*_both(_name))(lambda x, y, name=_name: x.apply(name, y))

formula(*_both("neg"))(lambda x: -x)
formula(*_both("reciprocal"))(lambda x: 1 / x)
formula(*_both("sign"), "sgn")(lambda x: (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype))
formula(*_both("exp2"))(lambda x: 2**x)
formula(*_both("log2"))(lambda x: x.op("log") / math.log(2))
formula(*_both("log10"))(lambda x: x.op("log") / math.log(10))
formula(*_both("expm1"))(lambda x: (x * 0.5).op("tanh") * (x.op("exp") + 1))
formula("angle")(lambda x: x.like(math.pi).where(x < 0, x.where(x.ne(x), 0)))
formula("square")(lambda x: x * x)
formula("relu")(lambda x: x.op("nn.relu"))
formula("silu")(lambda x: x.op("nn.silu"))
formula("hardsigmoid")(lambda x: (x / 6 + 0.5).op("clip", 0.0, 1.0))
formula("hardswish")(lambda x: x * (x / 6 + 0.5).op("clip", 0.0, 1.0))
formula("leaky_relu")(lambda x, slope: x.where(x > 0, x * slope))
formula("logaddexp")(lambda x, y: x.apply("log_add_exp", y))
formula(*_overloads("mul"))(lambda x, y: x * y)
formula(*_overloads("div"), "true_divide.Tensor")(lambda x, y: x / y)
formula(*_overloads("fmod"))(lambda x, y: x.apply("mod", y))
formula(*_overloads("remainder"))(lambda x, y: x % y)
formula(*_both("fmax"))(lambda x, y: x.where((x > y) | y.ne(y), y))
formula(*_both("fmin"))(lambda x, y: x.where((x < y) | y.ne(y), y))
formula("clamp_min", "clamp_min.Tensor")(lambda x, least: x.apply("maximum", least))
formula("clamp_max", "clamp_max.Tensor")(lambda x, most: x.apply("minimum", most))
formula(*_overloads("bitwise_left_shift"), "prims::shift_left", "__lshift__.Tensor", "__lshift__.Scalar")(
    lambda x, y: x.apply("left_shift", y)
)
formula(*_overloads("bitwise_right_shift"), "prims::shift_right_arithmetic", "__rshift__.Tensor", "__rshift__.Scalar")(
    lambda x, y: x.apply("right_shift", y)
)


@formula(*_both("log1p"))
def log1p(x: Term) -> Term:
    # The quotient undoes the rounding of the sum.
    total = x + 1
    return x.where(total.eq(1) | x.eq(math.inf), total.op("log") * (x / (total - 1)))


@formula(*_both("hypot"))
def hypot(x: Term, y: Term) -> Term:
    large, small = x.op("abs").apply("maximum", y.op("abs")), x.op("abs").apply("minimum", y.op("abs"))
    ratio = (small / large).where(large.ne(0), 0)
    return x.like(math.inf).where(x.op("isinf") | y.op("isinf"), large * (1 + ratio * ratio).op("sqrt"))


@translates("round.decimals")
def round_to(c: Call, x: Term, decimals: int) -> Term:
    x, scale = c.working(x), 10.0 ** abs(decimals)
    if not is_float(x):
        return x
    return (x * scale).op("round") / scale if decimals >= 0 else (x / scale).op("round") * scale


@translates(*_both("signbit"))
def sign_bit(c: Call, x: Term) -> Term:
    return (x < 0) | (1 / x < 0) if is_float(x) else x.astype("int64") < 0


@translates("copysign.Tensor", "copysign.Scalar")
def copy_sign(c: Call, x: Term, sign: Scalar) -> Term:
    x, sign = c.operands(x, sign)
    return (-x.op("abs")).where(sign_bit(c, sign), x.op("abs"))


@translates(*_overloads("add"))
def add(c: Call, x: Scalar, y: Scalar, alpha: Scalar = 1) -> Term:
    x, y = c.operands(x, y)
    return x + (y if alpha == 1 else y * c.working(alpha))


@translates(*_overloads("sub"))
def subtract(c: Call, x: Scalar, y: Scalar, alpha: Scalar = 1) -> Term:
    x, y = c.operands(x, y)
    return x - (y if alpha == 1 else y * c.working(alpha))


@translates("div.Tensor_mode", "div.Scalar_mode", "floor_divide", "floor_divide.Scalar")
def divide(c: Call, x: Scalar, y: Scalar, rounding: str | None = "floor") -> Term:
    x, y = c.operands(x, y)
    if rounding != "floor":
        return (x / y).op("trunc") if rounding and is_float(x) else x / y
    if not is_float(x):
        return x // y
    # As in Python, the quotient agrees with the exact remainder: 1 // 0.1 is 9.
    remainder = x.apply("mod", y)
    quotient = ((x - remainder) / y).op("round") - (remainder.ne(0) & (y < 0).ne(remainder < 0)).astype(x.dtype)
    return quotient.where(y.ne(0), x / y)


@translates("pow.Tensor_Tensor", "pow.Tensor_Scalar", "pow.Scalar", "prims::pow")
def power(c: Call, x: Scalar, exponent: Scalar) -> Term:
    x, y = c.operands(x, exponent)
    return x.op("sqrt") if exponent == 0.5 else x.op("rsqrt") if exponent == -0.5 else x**y


@translates("clamp", "clamp.Tensor", "hardtanh")
def clamp(c: Call, x: Term, least: Scalar | None, most: Scalar | None) -> Term:
    x = c.working(x)
    for name, limit in (("maximum", least), ("minimum", most)):
        if limit is not None:
            x, limit = c.operands(x, limit)
            x = x.apply(name, limit)
    return x


@translates("gelu")
def gelu(c: Call, x: Term, approximation: str) -> Term:
    return c.working(x).op("nn.gelu_tanh" if approximation == "tanh" else "nn.gelu")


@translates("softplus")
def softplus(c: Call, x: Term, beta: float, threshold: float) -> Term:
    return c.working(x).op("nn.softplus", beta=float(beta), threshold=float(threshold))


@translates("where.self", "prims::where")
def where(c: Call, condition: Term, x: Scalar, y: Scalar) -> Term:
    condition, x, y = c.aligned(condition.astype("bool"), c.graph.scalar(x, c.dtype), c.graph.scalar(y, c.dtype))
    return x.where(condition, y)


translates("masked_fill.Scalar", "masked_fill.Tensor")(lambda c, x, mask, value: where(c, mask, value, x))


def _comparison(name: str, operator: str) -> None:
    def translate(c: Call, x: Scalar, y: Scalar) -> Term:
        x, y = c.aligned(*(c.graph.scalar(each, c.promoted(0, 1)) for each in (x, y)))
        return x.apply(operator, y)

    translates(*_overloads(name))(translate)


_comparison("eq", "equal")
_comparison("ne", "not_equal")
_comparison("lt", "less")
_comparison("le", "less_equal")
_comparison("gt", "greater")
_comparison("ge", "greater_equal")


def _bitwise(operator: str) -> Callable[[Call, Scalar, Scalar], Term]:
    def translate(c: Call, x: Scalar, y: Scalar) -> Term:
        x, y = c.aligned(c.graph.scalar(x, c.dtype), c.graph.scalar(y, c.dtype))
        return x.apply(f"logical_{operator}" if c.dtype == "bool" else f"bitwise_{operator}", y)

    return translate


for _name in ("and", "or", "xor"):
    translates(*_overloads(f"bitwise_{_name}"), f"python::bitwise_{_name}", f"logical_{_name}")(_bitwise(_name))


@translates(*_both("bitwise_not"), "logical_not")
def invert(c: Call, x: Term) -> Term:
    return x.astype("bool").op("logical_not") if c.dtype == "bool" else ~x


for _name, _of_integers in (("isnan", False), ("isinf", False), ("isfinite", True)):
    translates(*_both(_name))(
        lambda c, x, name=_name, other=_of_integers: x.op(name) if is_float(x) else c.full(x.shape, other)
    )


@translates("_to_copy", "prims::convert_element_type")
def convert(c: Call, x: Term, *_: object) -> Term:
    if is_float(x) and c.dtype in ("uint8", "int8", "int16"):
        x = x.astype("int64")  # It wraps, as PyTorch's does.
    return x if x.dtype == c.dtype else x.op("astype", dtype=c.dtype)
