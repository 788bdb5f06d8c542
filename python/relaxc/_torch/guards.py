"""The conditions on its inputs that an exported program keeps as Python's text."""

import ast
import functools
import operator
import re
from collections import Counter
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from .._graph import Int, Size, Term, eq, maximum, minimum, ne
from .tensors import unsupported

# They are about where the elements are, which is up to the compiled code.
_ON_LAYOUT = re.compile(r"\.(stride|storage_offset|is_contiguous)\(|\._base\b")
# The tracer's own assumption that no extent is 0 or 1.
_ASSUMED = re.compile(r"(L\S*?\.size\(\)\[\d+\] ?\*? ?)+ != [01]")
# PyTorch writes 2^63 for no bound. This is as far beyond any size, and sums with it fit in 64 bits.
_BEYOND_SIZES = 2**62

_COMPARISONS: dict[Any, Callable[[Any, Any], Int]] = {
    **{ast.Eq: eq, ast.NotEq: ne},
    **{ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
}
# With a common denominator, these act on the numerators.
_ON_NUMERATORS: dict[Any, Callable[[Any, Any], Int]] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mod: operator.mod, "min": minimum, "max": maximum},
    **{ast.And: operator.and_, ast.Or: operator.or_},
}


class _Ratio(NamedTuple):
    """`below` is positive, as sizes are."""

    above: Int
    below: Int = 1


class _Unknown(Exception):
    pass


def condition_of(guard: str, inputs: Mapping[str, Any]) -> Int | None:
    """What a guard such as `L['x'].size()[0] % 2 == 0` says. None if it does not limit any size."""
    code = ast.parse(guard, mode="eval").body
    is_on_sizes = ".size(" in guard or any(isinstance(_input(each, inputs), Size) for each in ast.walk(code))
    if not is_on_sizes or _ON_LAYOUT.search(guard) or _ASSUMED.fullmatch(_cancelled(code) or guard):
        return None
    try:
        return _evaluated(code, inputs).above
    except _Unknown as unknown:
        message = f"the program is right only if {guard}, but `{unknown}` cannot be checked"
        raise unsupported(f"{message}\nhelp: export it with that size fixed") from None


def _cancelled(code: ast.expr) -> str | None:
    """`a % (b * a) != 0` says only that `b != 1`. It comes of comparing strides."""
    match code:
        case ast.Compare(ast.BinOp(left, ast.Mod(), right), [ast.NotEq()], [ast.Constant(0)]):
            part, whole = Counter(_factors(left)), Counter(_factors(right))
            if part < whole:
                return f"{' * '.join((whole - part).elements())} != 1"
    return None


def _factors(code: ast.expr) -> list[str]:
    match code:
        case ast.BinOp(left, ast.Mult(), right):
            return _factors(left) + _factors(right)
    return [ast.unparse(code)]


def _evaluated(code: ast.expr, inputs: Mapping[str, Any]) -> _Ratio:
    kind: Any
    match code:
        case ast.Constant(int(number) | float(number)):
            return _Ratio(*Fraction(str(max(-_BEYOND_SIZES, min(+number, _BEYOND_SIZES)))).as_integer_ratio())
        case ast.UnaryOp(ast.USub(), operand):
            kind, operands = ast.Sub, [ast.Constant(0), operand]
        case ast.UnaryOp(ast.Not(), operand):
            kind, operands = ast.Eq, [operand, ast.Constant(False)]
        case ast.BinOp(left, ast.Pow(), ast.Constant(int(power))) if power > 0:
            kind, operands = ast.Mult, [left] * power
        case ast.BinOp(left, symbol, right) | ast.Compare(left, [symbol], [right]):
            kind, operands = type(symbol), [left, right]
        case ast.Compare(left, [first, *symbols], [middle, *rest]):
            kind, operands = ast.And, [ast.Compare(left, [first], [middle]), ast.Compare(middle, symbols, rest)]
        case ast.BoolOp(symbol, operands):
            kind = type(symbol)
        case ast.Call(ast.Name(kind) | ast.Attribute(_, kind), [operand]):
            return _applied(kind, _evaluated(operand, inputs))
        case ast.Call(ast.Name(kind) | ast.Attribute(_, kind), operands) if operands:
            kind = kind.removeprefix("sym_")
        case ast.Subscript(ast.Call(ast.Attribute(tensor, "size")), ast.Constant(int(axis))) if isinstance(
            value := _input(tensor, inputs), Term
        ):
            return _Ratio(value.shape[axis])
        case _ if isinstance(value := _input(code, inputs), Size | int):
            return _Ratio(value)
        case _:
            raise _Unknown(ast.unparse(code))
    return functools.reduce(functools.partial(_combined, kind), [_evaluated(each, inputs) for each in operands])


def _combined(kind: Any, a: _Ratio, b: _Ratio) -> _Ratio:
    if kind is ast.Mult:
        return _Ratio(a.above * b.above, a.below * b.below)
    left, right, below = _scaled(a.above, b.below), _scaled(b.above, a.below), a.below * b.below
    if kind in _COMPARISONS:
        return _Ratio(_COMPARISONS[kind](left, right))
    if kind in _ON_NUMERATORS:
        return _Ratio(_ON_NUMERATORS[kind](left, right), below)
    if kind in (ast.Div, ast.FloorDiv):
        return _Ratio(left, right) if kind is ast.Div else _Ratio(left // right)
    raise _Unknown(getattr(kind, "__name__", kind))


def _scaled(value: Int, factor: Int) -> Int:
    """A condition is left as it is."""
    return value if isinstance(factor, int) and factor == 1 else value * factor


def _applied(name: str, x: _Ratio) -> _Ratio:
    floor, ceiling = x.above // x.below, (x.above + x.below - 1) // x.below
    match name.removeprefix("sym_"):
        case "floor":
            return _Ratio(floor)
        case "ceil":
            return _Ratio(ceiling)
        case "trunc" | "int":
            return _Ratio(maximum(floor, minimum(ceiling, 0)))
        case "round":  # Ties go to the even neighbour.
            twice = 2 * x.below
            up, down = (2 * x.above + x.below) // twice, (2 * x.above + x.below - 1) // twice
            return _Ratio(up - (up - down) * (up % 2))
        case "abs":
            return _Ratio(maximum(x.above, 0 - x.above), x.below)
        case "float":
            return x
    raise _Unknown(name)


def _input(code: ast.AST, inputs: Mapping[str, Any]) -> Any:
    """Export makes parameters `args_0` and `key` of `args[0]` and `kwargs["key"]`."""
    path = _path_in(code)
    return next(
        (inputs[each] for each in (path, path.replace(".", "_", 1), path.partition(".")[2]) if each in inputs), None
    )


def _path_in(code: ast.AST) -> str:
    match code:
        case ast.Subscript(ast.Name("L"), ast.Constant(key)):
            return str(key)
        case ast.Subscript(outer, ast.Constant(key)) | ast.Attribute(outer, key):
            return f"{_path_in(outer)}.{key!s}"
    return ""
