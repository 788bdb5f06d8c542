"""Simplifying, bounding and proving things about integer expressions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ._node import native
from .ir import PrimExpr, Range
from .tir import Var

__all__ = ["Analyzer", "ConstIntBound"]

_INFINITY = (1 << 63) - 1


class _Bounds(NamedTuple):
    min_value: int
    max_value: int


class ConstIntBound(_Bounds):
    """A closed range of integers."""

    POS_INF = _INFINITY
    NEG_INF = -_INFINITY


class Analyzer:
    """Treats 32- and 64-bit signed integers as exact. "Cannot prove" never means "false"."""

    def __init__(self) -> None:
        self._native = native.Analyzer()
        self._values: list[tuple[Var, PrimExpr | int]] = []

    def _resolved(self, expr: PrimExpr | int) -> PrimExpr | int:
        return native.substitute(expr, self._values) if self._values else expr

    def bind(self, var: Var, expr: PrimExpr | int | Range) -> None:
        """Says that `var` equals an expression, which then replaces it, or lies in a range."""
        if isinstance(expr, Range):
            native.bind_range(self._native, var, expr)
        else:
            self._values.append((var, native.substitute(self._resolved(expr), [(var, var)])))

    @contextmanager
    def constraint_scope(self, constraint: PrimExpr) -> Iterator[None]:
        """Assumes `constraint` inside a `with`."""
        outer, self._native = self._native, native.copy_analyzer(self._native)
        try:
            native.assume(self._native, self._resolved(constraint))
            yield
        finally:
            self._native = outer

    def simplify(self, expr: PrimExpr | int, steps: int = 2) -> PrimExpr:
        """The canonical form, which is the same for expressions that are equal as polynomials."""
        result: PrimExpr = native.simplify(self._native, self._resolved(expr))
        return result

    canonical_simplify = rewrite_simplify = simplify

    def can_prove(self, expr: PrimExpr | bool, strength: int = 0) -> bool:
        return bool(native.can_prove(self._native, self._resolved(expr)))

    def can_prove_equal(self, lhs: PrimExpr | int, rhs: PrimExpr | int) -> bool:
        return bool(native.can_prove_equal(self._native, self._resolved(lhs), self._resolved(rhs)))

    def const_int_bound(self, expr: PrimExpr | int) -> ConstIntBound:
        return ConstIntBound(*native.bounds(self._native, self._resolved(expr)))
