"""Python's own arithmetic on sizes and on the numbers that `item` gives, and assertions about them."""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch

from ..._graph import Int, Size, Term, eq, maximum, minimum, ne, select
from ..table import Call, Scalar, is_float, name_of, product, translates
from ..tensors import formula_of, translated, unsupported


def _is_real(value: Scalar) -> bool:
    return isinstance(value, float | Term)


def _real(c: Call, value: Scalar) -> Term:
    return c.graph.scalar(value, "float64")


def _number(x: Term) -> Scalar:
    if is_float(x):
        return x.reshape([]).astype("float64")
    return x.as_integer() > 0 if x.dtype == "bool" else x.as_integer()


def _binary(name: str, on_sizes: Callable[[Any, Any], Any], on_reals: str) -> None:
    def translate(c: Call, a: Scalar, b: Scalar) -> Any:
        return _number(_real(c, a).apply(on_reals, _real(c, b))) if _is_real(a) or _is_real(b) else on_sizes(a, b)

    translates(f"python::{name}")(translate)


_binary("add", operator.add, "add")
_binary("sub", operator.sub, "subtract")
_binary("mul", operator.mul, "multiply")
_binary("floordiv", operator.floordiv, "floor_divide")
_binary("mod", operator.mod, "floor_mod")
_binary("eq", eq, "equal")
_binary("ne", ne, "not_equal")
_binary("lt", operator.lt, "less")
_binary("le", operator.le, "less_equal")
_binary("gt", operator.gt, "greater")
_binary("ge", operator.ge, "greater_equal")
_binary("and_", operator.and_, "bitwise_and")
_binary("or_", operator.or_, "bitwise_or")
_binary("lshift", lambda a, b: a * 2 ** int(b), "left_shift")
_binary("rshift", lambda a, b: a // 2 ** int(b), "right_shift")
for _name in ("sym_max", "max"):
    _binary(_name, maximum, "maximum")
for _name in ("sym_min", "min"):
    _binary(_name, minimum, "minimum")


def _rounding(name: str, how: str) -> None:
    def translate(c: Call, x: Scalar, digits: int | None = None) -> Scalar:
        if digits is not None:
            raise unsupported("it rounds to a number of digits")
        if not _is_real(x):
            return x + 0
        rounded = _real(c, x).op(how)
        is_extent = (
            isinstance(c.result, torch.SymInt) and c.result.node.shape_env.bound_sympy(c.result.node.expr).lower >= 0
        )
        return rounded.as_extent() if is_extent else rounded.as_integer()

    translates(f"python::{name}")(translate)


for _name in ("floor", "ceil", "trunc", "round"):
    _rounding(_name, _name)
_rounding("sym_int", "trunc")

for _name in ("sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan"):
    translates(f"python::sym_{_name}", f"python::_sym_{_name}")(lambda c, x, name=_name: _real(c, x).op(name))

translates("python::sym_log2", "python::_sym_log2")(lambda c, x: _real(c, x).op("log") / math.log(2))
translates("python::getitem")(lambda c, items, position: items[position])
translates("python::truediv")(lambda c, a, b: _real(c, a) / _real(c, b))
translates("python::neg")(lambda c, x: -x)
translates("python::pos")(lambda c, x: x)
translates("python::abs")(lambda c, x: _real(c, x).op("abs") if _is_real(x) else maximum(x, -x))
translates("python::sym_float")(_real)
translates("python::sym_not", "python::not_")(lambda c, x: eq(x, False))
translates("python::sym_sum")(lambda c, terms: sum(terms))
translates("sym_size.int")(lambda c, x, axis: x.shape[axis])
translates("sym_numel")(lambda c, x: product(x.shape))


@translates("sym_storage_offset", "sym_stride.int")
def layout(c: Call, *_: object) -> Int:
    """Where a view starts may depend on data. Then PyTorch asserts that it is not negative, which needs no number."""
    if (known := translated(formula_of(c.result), c.sizes)) is not None:
        return known
    if all(user.target is operator.ge and user.args[1] == 0 for user in c.node.users):
        return 0
    raise unsupported("compiled code does not lay tensors out as PyTorch does")


@translates("python::pow")
def power(c: Call, base: Any, exponent: Any) -> Scalar:
    if not _is_real(base) and isinstance(exponent, int) and exponent >= 0:
        return product([base] * exponent)
    result = _real(c, base) ** _real(c, exponent)
    return result.as_integer() if isinstance(c.result, torch.SymInt) else result


@translates("python::sym_ite")
def choice(c: Call, condition: Int, a: Any, b: Any) -> Scalar:
    if _is_real(a) or _is_real(b):
        return _real(c, a).where(c.graph.scalar(condition, "bool"), _real(c, b))
    return select(condition, a, b)


@translates("_local_scalar_dense", "prims::item")
def item(c: Call, x: Term) -> Scalar:
    return _number(x)


def _is_assumed(condition: Any) -> bool:
    """torchvision traces as if `nms` kept at least two boxes, as PyTorch does for the sizes of inputs."""
    if getattr(condition, "target", None) is not operator.ge or condition.args[1] != 2:
        return False
    return any(name_of(source.target) == "torchvision::nms" for source in condition.args[0].all_input_nodes)


@translates("_assert_scalar")
def assert_scalar(c: Call, condition: Int, message: str) -> None:
    if not _is_assumed(c.node.args[0]):
        c.graph.require(condition if isinstance(condition, Size) else bool(condition), message)


@translates("_assert_async", "_assert_async.msg")
def assert_tensor(c: Call, condition: Term, message: str = "an assertion on a tensor failed") -> None:
    c.graph.require(condition.astype("bool").reshape([]), message)


@translates("sym_constrain_range", "sym_constrain_range_for_size")
def constrain_range(c: Call, size: Int, least: int | None, most: int | None) -> None:
    if least is not None:
        c.graph.require(size >= least, f"a size is {{}}, but must be at least {least}", [size])
    if most is not None:
        c.graph.require(size <= most, f"a size is {{}}, but must be at most {most}", [size])


# The parameters' types have been checked, and all others follow from those.
translates("_assert_tensor_metadata")(lambda c, *_: None)
