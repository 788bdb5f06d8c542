"""Singular values, the eigenvalues of symmetric matrices, and functions of matrices. All work in float64."""

import math

import torch

from ..._graph import Int, Term, maximum, minimum
from ..table import Call, Scalar, replaced, translates
from ..tensors import unsupported
from .factorisations import identity, transposed
from .loops import counted, greatest

_MOST_SWEEPS = 30
_ORTHOGONAL = 1e-14
# Enough of the exponential's series for a matrix whose norm is at most 1.
_TERMS = 18
_NO_VECTORS = "only the values are computed, since the signs of the vectors would not be PyTorch's"


def _dot(a: Term, b: Term, width: Int) -> Term:
    return (a * b).slice(a.rank - 1, 0, width).reduce("sum", [-1])


def _orthogonalised(c: Call, a: Term, width: Int) -> Term:
    """The rows of `a`, turned in pairs until their first `width` elements are orthogonal: Jacobi's method.

    They meet as in a tournament. Each of the first half is paired with one of the second, and then all but one move on.
    """
    axis, half = a.rank - 2, (a.shape[-2] + 1) // 2
    rows = a.pad([0] * a.rank, replaced([0] * a.rank, axis, half * 2 - a.shape[-2]), a.like(0))
    rows, seats = rows.cast(replaced(a.shape, axis, half * 2)), c.graph.iota(half * 2)
    moves = (seats - 1).where(seats < half, seats + 1).where(seats.ne(1), half)
    moves = moves.where(seats.ne(half * 2 - 1), maximum(half - 1, 1)).where(seats.ne(0), 0)

    def meet(_: Int, rows: Term, has_turned: Term) -> list[Term]:
        x, y = rows.slice(axis, 0, half), rows.slice(axis, half, half * 2)
        xx, yy, xy = _dot(x, x, width), _dot(y, y, width), _dot(x, y, width)
        turns = (xy.op("abs") > (xx * yy).op("sqrt") * _ORTHOGONAL) & (
            xx.apply("minimum", yy) > (xx + yy) * _ORTHOGONAL**2
        )
        angle = ((2 * xy / (xx - yy)).op("atan") / 2).where(turns, 0)
        cosine, sine = angle.op("cos"), angle.op("sin")
        rows = c.graph.concat([x * cosine + y * sine, y * cosine - x * sine], axis).take(moves, axis)
        return [rows, has_turned.apply("maximum", turns.astype("int64").flat().reduce("max", [0], False))]

    def sweep(_: Int, state: list[Term]) -> tuple[list[Term], list[Term], Term]:
        rows, has_turned = counted(c, maximum(half * 2 - 1, 0), [*state, c.graph.scalar(0, "int64")], meet)
        return [rows], [], has_turned > 0

    # After a sweep, each row is back in its seat.
    return c.graph.repeat(_MOST_SWEEPS, [rows], sweep)[0].slice(axis, 0, a.shape[-2])


def _singular_values(c: Call, a: Term, is_descending: bool) -> Term:
    count, a = minimum(*a.shape[-2:]), a.astype("float64")
    a = transposed(a) if c.graph.can_prove(a.shape[-2] > a.shape[-1]) else a
    rows = _orthogonalised(c, a, a.shape[-1])
    return (rows * rows).reduce("sum", [-1], False).op("sqrt").sorted(a.rank - 2, count, is_descending)[0]


def _symmetric(c: Call, a: Term, is_upper: bool = False) -> Term:
    return a.where((c.positions(a, -2) <= c.positions(a, -1)).eq(is_upper), transposed(a)).astype("float64")


@translates("_linalg_svd")
def svd(c: Call, a: Term, _: bool, wants_vectors: bool, *__: object) -> tuple[Term, Term, Term]:
    if wants_vectors:
        raise unsupported(_NO_VECTORS)
    return c.full([0], 0), _singular_values(c, a, True), c.full([0], 0)


@translates("_linalg_eigh")
def eigenvalues(c: Call, a: Term, triangle: str, wants_vectors: bool) -> tuple[Term, Term]:
    if wants_vectors:
        raise unsupported(_NO_VECTORS)
    a = _symmetric(c, a, triangle.upper() == "U")
    shift = (a * a).reduce("sum", [-2, -1]).op("sqrt")  # Then none is negative, and they are the singular values.
    return _singular_values(c, a + identity(c, [], *a.shape[-2:]) * shift, False) - shift.at(-1, 0), c.full([0], 0)


translates("linalg_svdvals")(lambda c, a, *_: _singular_values(c, a, True))
translates("linalg_eigvalsh")(lambda c, a, triangle: eigenvalues(c, a, triangle, False)[0])


@translates("linalg_pinv.atol_rtol_tensor")
def pseudoinverse(c: Call, given: Term, atol: Scalar | None, rtol: Scalar | None, is_symmetric: bool) -> Term:
    a = _symmetric(c, given) if is_symmetric else given.astype("float64")
    height, width = a.shape[-2:]
    both = _orthogonalised(c, c.graph.concat([a, identity(c, a.shape[:-2], height, height)], -1), width)
    rows, turns = both.slice(a.rank - 1, 0, width), both.slice(a.rank - 1, width, width + height)
    squares = (rows * rows).reduce("sum", [-1])
    least, usual = a.like(0 if atol is None else atol), a.like(maximum(height, width)) * torch.finfo(c.result.dtype).eps
    share = usual.where(least <= 0, 0) if rtol is None else a.like(rtol)
    least, share = (each.reshape([*each.shape, 1, 1]) for each in (least, share))
    counts = squares.op("sqrt") > least.apply("maximum", share * squares.reduce("max", [-2]).op("sqrt"))
    return transposed((rows / squares).where(counts, 0)) @ turns


@translates("linalg_matrix_exp")
def exponential(c: Call, a: Term) -> Term:
    """The series for a fraction of `a`, squared as often as that was halved."""
    a, ones = a.astype("float64"), identity(c, a.shape[:-2], *a.shape[-2:])
    norm = a.op("abs").reduce("sum", [-1]).reduce("max", [-2])
    halvings = (norm.op("log") / math.log(2)).op("ceil").where((norm > 1) & (norm < math.inf), 0)
    small = a / 2**halvings
    series = counted(c, _TERMS, [ones], lambda i, total: [ones + small @ total / (_TERMS - i)])
    return counted(c, greatest(halvings), series, lambda i, x: [(x @ x).where(halvings > i, x)])[0]
