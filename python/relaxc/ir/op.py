"""Operators of your own."""

from collections.abc import Callable
from typing import Any

from .expr import Op, _set_op_attr

__all__ = ["Op", "register_op_attr"]


def register_op_attr(op_name: str, attr_key: str, value: Any = None, level: int = 10) -> Any:
    """Gives a rule to the operator of that name, which this defines if it is new. Without `value`, it is a decorator.

    The compiler reads `FInferStructInfo(call, builder)`, `FLegalize(builder, call)`, `FNormalize(builder, call)` and
    `FPurity`. A higher `level` replaces a lower one.
    """

    def register(value: Callable[..., Any]) -> Callable[..., Any]:
        _set_op_attr(op_name, attr_key, value, level)
        return value

    return register if value is None else register(value)
