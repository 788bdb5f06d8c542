"""The conditions on its inputs that an exported program keeps as Python's text."""

import ast
import functools
import operator
from collections.abc import Callable
from typing import Any

from .._graph import Int, Size, Term, eq, maximum, minimum, ne

_OPERATORS: dict[Any, Callable[[Any, Any], Int]] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul},
    **{ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.And: operator.and_, ast.Or: operator.or_},
    **{ast.Eq: eq, ast.NotEq: ne, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
    **{"min": minimum, "max": maximum},
}


def condition_of(guard: str, inputs: dict[str, Any]) -> Int | None:
    """What a guard such as `L['x'].size()[0] % 2 == 0` says. None if it is about more than whole sizes."""
    return _evaluated(ast.parse(guard, mode="eval").body, inputs)


def _evaluated(code: ast.expr, inputs: dict[str, Any]) -> Int | None:
    kind: Any
    match code:
        case ast.Compare(ops=[ast.NotEq()], comparators=[ast.Constant(0 | 1)], left=left) if "%" not in ast.unparse(
            left
        ):
            return None  # The tracer's own assumption that no extent is 0 or 1.
        case ast.Constant(int(number)):
            return number
        case ast.UnaryOp(ast.USub(), operand):
            kind, operands = ast.Sub, [ast.Constant(0), operand]
        case ast.BinOp(left, symbol, right) | ast.Compare(left, [symbol], [right]):
            kind, operands = type(symbol), [left, right]
        case ast.BoolOp(symbol, operands):
            kind = type(symbol)
        case ast.Call(ast.Name(kind), operands):
            pass
        case ast.Subscript(ast.Call(ast.Attribute(tensor, "size")), ast.Constant(int(axis))):
            value = inputs.get(_name_in(tensor))
            return value.shape[axis] if isinstance(value, Term) else None
        case _:
            value = inputs.get(_name_in(code))
            return value if isinstance(value, Size) else None
    values = [_evaluated(operand, inputs) for operand in operands]
    return None if kind not in _OPERATORS or None in values else functools.reduce(_OPERATORS[kind], values)


def _name_in(code: ast.expr) -> str:
    match code:
        case ast.Subscript(ast.Name("L"), ast.Constant(key)):
            return str(key)
        case ast.Subscript(outer, ast.Constant(key)):
            return f"{_name_in(outer)}.{key!s}"
    return ""
