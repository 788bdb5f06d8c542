"""Factorisations of matrices, and what is solved with them.

They give what LAPACK gives, pivots and signs included, but work in float64. Each step of a loop updates whole
matrices under a mask, so a batch costs no more steps than one matrix.
"""

from collections.abc import Sequence
from typing import Any

from ..._graph import Int, Term, minimum
from ..table import Call, common_shape, name_of, translates
from ..tensors import unsupported
from .loops import counted
from .shapes import diagonal


def transposed(a: Term) -> Term:
    return a.moved(-1, -2)


def _row(a: Term, i: Int) -> Term:
    return a.slice(a.rank - 2, i, i + 1)


def _column(a: Term, j: Int) -> Term:
    return a.slice(a.rank - 1, j, j + 1)


def _places(c: Call, a: Term) -> tuple[Term, Term]:
    return c.positions(a, -2), c.positions(a, -1)


def identity(c: Call, batch: Sequence[Int], rows: Int, columns: Int) -> Term:
    ones = c.graph.iota(rows).along(0, 2).eq(c.graph.iota(columns))
    return ones.astype("float64").broadcast_to([*batch, rows, columns])


def _first_failure(c: Call, has_failed: Term) -> Term:
    """LAPACK's `info`: a position along the last axis, counted from 1, or 0."""
    count = has_failed.shape[-1]
    first = (c.positions(has_failed, -1) + 1).where(has_failed, count + 1).reduce("min", [-1], False)
    return first.where(first <= count, 0)


@translates("_linalg_check_errors")
def check(c: Call, info: Term, name: str, *_: object) -> None:
    problem = "is not positive definite" if "cholesky" in name else "is singular"
    c.graph.require(info.flat().reduce("max", [0], False) <= 0, f"{name}: a matrix {problem}")


@translates("higher_order::with_effects")
def check_in_order(c: Call, token: Term | None, operator: object, *args: Any) -> tuple[Term | None, None]:
    """PyTorch orders the operators that have effects by passing a token along. Only `check` can be compiled."""
    if name_of(operator) != "aten::_linalg_check_errors":
        raise unsupported(f"`{name_of(operator)}` has a side effect")
    check(c, *args)
    return token, None


translates("prims::_make_token")(lambda c: c.full([0], 0))
translates("prims::_sink_tokens")(lambda c, tokens: None)


# ---- Triangles ----


def substituted(c: Call, a: Term, b: Term, is_upper: bool, has_unit_diagonal: bool = False) -> Term:
    """The x for which one triangle of `a`, times x, is `b`."""
    a, b = a.astype("float64"), b.astype("float64")
    b = b.broadcast_to([*common_shape(*(c.full(each.shape[:-2], 0) for each in (a, b))), *b.shape[-2:]])
    count, rows = a.shape[-1], c.positions(b, -2)

    def step(i: Int, x: Term) -> list[Term]:
        k = count - 1 - i if is_upper else i
        known = _row(x, k) if has_unit_diagonal else _row(x, k) / _row(_column(a, k), k)
        return [known.where(rows.eq(k), (x - _column(a, k) * known).where(rows < k if is_upper else rows > k, x))]

    return counted(c, count, [b], step)[0]


@translates("linalg_solve_triangular")
def solve_triangular(c: Call, a: Term, b: Term, is_upper: bool, is_left: bool, is_unit: bool) -> Term:
    if is_left:
        return substituted(c, a, b, is_upper, is_unit)
    return transposed(substituted(c, transposed(a), transposed(b), not is_upper, is_unit))


@translates("triangular_solve")
def triangular_solve(c: Call, b: Term, a: Term, is_upper: bool, transposes: bool, is_unit: bool) -> tuple[Term, Term]:
    x = substituted(c, transposed(a) if transposes else a, b, is_upper != transposes, is_unit)
    return x, a.broadcast_to([*x.shape[:-2], *a.shape[-2:]])


# ---- Cholesky's ----


@translates("linalg_cholesky_ex")
def cholesky(c: Call, a: Term, is_upper: bool, checks: bool = True) -> tuple[Term, Term]:
    rows, columns = _places(c, a)

    def step(k: Int, rest: Term) -> list[Term]:
        column = _column(rest, k) / _row(_column(rest, k), k).op("sqrt")
        return [column.where(columns.eq(k), (rest - column * transposed(column)).where(columns > k, rest))]

    [factor] = counted(c, a.shape[-1], [(transposed(a) if is_upper else a).astype("float64")], step)
    info = _first_failure(c, ~(diagonal(c, factor, 0, -2, -1) > 0))
    if checks:
        check(c, info, "cholesky")
    factor = factor.where(rows >= columns, 0)
    return transposed(factor) if is_upper else factor, info


@translates("cholesky_solve", "_cholesky_solve_helper")
def cholesky_solve(c: Call, b: Term, factor: Term, is_upper: bool) -> Term:
    lower = transposed(factor) if is_upper else factor
    return substituted(c, transposed(lower), substituted(c, lower, b, False), True)


translates("cholesky")(lambda c, a, is_upper: cholesky(c, a, is_upper)[0])
translates("cholesky_inverse")(lambda c, a, is_upper: cholesky_solve(c, identity(c, [], *a.shape[-2:]), a, is_upper))


# ---- LU ----


def _swapped(c: Call, a: Term, k: Int, other: Term) -> Term:
    """With row `k` in exchange for the row `other`, which is [..., 1, 1]."""
    rows = c.positions(a, -2)
    return a.op(
        "gather_elements", other.where(rows.eq(k), rows.where(rows.ne(other), k)).broadcast_to(a.shape), axis=-2
    )


@translates("linalg_lu_factor_ex")
def lu_factor(c: Call, a: Term, _: bool = True, checks: bool = False) -> tuple[Term, Term, Term]:
    """Both triangles in one matrix; the row that each step exchanged its own for, counted from 1; and `info`."""
    (rows, columns), count = _places(c, a), minimum(*a.shape[-2:])

    def step(k: Int, rest: Term, pivots: Term) -> list[Term]:
        best = _column(rest, k).op("abs").where(rows >= k, -1).op("argmax", axis=-2, keepdims=True)
        rest = _swapped(c, rest, k, best)
        pivot = _row(_column(rest, k), k)
        factors = _column(rest, k) / pivot.where(pivot.ne(0), 1)
        rest = factors.where(columns.eq(k), rest - factors * _row(rest, k)).where((rows > k) & (columns >= k), rest)
        return [rest, (best.at(-1, 0) + 1).where(c.graph.iota(count).eq(k), pivots)]

    both, pivots = counted(c, count, [a.astype("float64"), c.full([*a.shape[:-2], count], 0, "int64")], step)
    info = _first_failure(c, diagonal(c, both, 0, -2, -1).eq(0))
    if checks:
        check(c, info, "lu_factor")
    return both, pivots, info


def _permutation(c: Call, pivots: Term, size: Int) -> Term:
    """The P of `A = P L U`."""
    others = pivots.between(1, size, "a pivot").unsqueeze(pivots.rank) - 1
    rows = c.graph.iota(size).along(0, 2).broadcast_to([*pivots.shape[:-1], size, 1])
    [order] = counted(c, pivots.shape[-1], [rows], lambda k, order: [_swapped(c, order, k, _row(others, k))])
    return rows.eq(transposed(order)).astype("float64")


@translates("lu_unpack")
def lu_unpack(c: Call, both: Term, pivots: Term, wants_data: bool = True, wants_pivots: bool = True) -> list[Term]:
    (rows, columns), count, nothing = _places(c, both), minimum(*both.shape[-2:]), c.full([0], 0)
    lower = both.where(rows > columns, both.like(rows.eq(columns))).slice(both.rank - 1, 0, count)
    upper = both.where(rows <= columns, 0).slice(both.rank - 2, 0, count)
    permutation = _permutation(c, pivots, both.shape[-2]) if wants_pivots else nothing
    return [permutation, *((lower, upper) if wants_data else (nothing, nothing))]


@translates("linalg_lu_solve")
def lu_solve(c: Call, both: Term, pivots: Term, b: Term, is_left: bool = True, is_adjoint: bool = False) -> Term:
    if not is_left:
        return transposed(lu_solve(c, both, pivots, transposed(b), True, not is_adjoint))
    permutation = _permutation(c, pivots, both.shape[-1])
    if is_adjoint:
        return permutation @ substituted(c, transposed(both), substituted(c, transposed(both), b, False), True, True)
    return substituted(c, both, substituted(c, both, transposed(permutation) @ b.astype("float64"), False, True), True)


@translates("_linalg_solve_ex")
def solve(c: Call, a: Term, b: Term, is_left: bool, checks: bool) -> tuple[Term, ...]:
    both, pivots, info = lu_factor(c, a, checks=checks)
    is_vector = b.rank == 1 or b.shape == a.shape[:-1]
    x = lu_solve(c, both, pivots, b.unsqueeze(b.rank) if is_vector else b, is_left)
    return x.at(-1, 0) if is_vector else x, both, pivots, info


@translates("linalg_inv_ex")
def inverse(c: Call, a: Term, checks: bool) -> tuple[Term, Term]:
    both, pivots, info = lu_factor(c, a, checks=checks)
    return lu_solve(c, both, pivots, identity(c, [], *a.shape[-2:])), info


def _factors_of_determinant(c: Call, a: Term) -> tuple[Term, Term, Term]:
    both, pivots, _ = lu_factor(c, a)
    factors = diagonal(c, both, 0, -2, -1)
    return factors.where(pivots.eq(c.positions(pivots, -1) + 1), -factors), both, pivots


@translates("_linalg_det")
def determinant(c: Call, a: Term) -> tuple[Term, ...]:
    factors, *rest = _factors_of_determinant(c, a)
    return factors.reduce("prod", [-1], False), *rest


@translates("_linalg_slogdet")
def log_determinant(c: Call, a: Term) -> tuple[Term, ...]:
    factors, *rest = _factors_of_determinant(c, a)
    return factors.op("sign").reduce("prod", [-1], False), factors.op("abs").op("log").reduce("sum", [-1], False), *rest


translates("linalg_lu")(lambda c, a, pivots: lu_unpack(c, *lu_factor(c, a)[:2]))


# ---- QR ----


def _reflect(vector: Term, weight: Term, b: Term) -> Term:
    return b - weight * vector * (vector * b).reduce("sum", [-2])


@translates("geqrf")
def householder(c: Call, a: Term) -> list[Term]:
    """R, with the vector of each reflection below its diagonal, and their weights."""
    (rows, columns), count = _places(c, a), minimum(*a.shape[-2:])

    def step(k: Int, rest: Term, weights: Term) -> list[Term]:
        head, tail = _row(_column(rest, k), k), _column(rest, k).where(rows > k, 0)
        below = (tail * tail).reduce("sum", [-2])
        length, reflects = (head * head + below).op("sqrt"), below.ne(0)
        image = length.where(head < 0, -length).where(reflects, head)
        weight, vector = (1 - head / image).where(reflects, 0), (tail / (head - image)).where(reflects, 0)
        column = vector.where(rows > k, image.where(rows.eq(k), _column(rest, k)))
        rest = _reflect(vector.where(rows.ne(k), 1), weight, rest).where(columns > k, rest)
        return [column.where(columns.eq(k), rest), weight.at(-1, 0).where(c.graph.iota(count).eq(k), weights)]

    return counted(c, count, [a.astype("float64"), c.full([*a.shape[:-2], count], 0, "float64")], step)


@translates("ormqr")
def reflected(c: Call, vectors: Term, weights: Term, b: Term, is_left: bool = True, transposes: bool = False) -> Term:
    if not is_left:
        return transposed(reflected(c, vectors, weights, transposed(b), True, not transposes))
    vectors, weights = vectors.astype("float64"), weights.astype("float64").unsqueeze(weights.rank)
    rows, count = c.positions(vectors, -2), weights.shape[-2]

    def step(i: Int, x: Term) -> list[Term]:
        k = i if transposes else count - 1 - i
        return [_reflect(_column(vectors, k).where(rows > k, x.like(rows.eq(k))), _row(weights, k), x)]

    return counted(c, count, [b.astype("float64")], step)[0]


@translates("linalg_householder_product")
def householder_product(c: Call, vectors: Term, weights: Term) -> Term:
    return reflected(c, vectors, weights, identity(c, vectors.shape[:-2], *vectors.shape[-2:]))


@translates("linalg_qr")
def qr(c: Call, a: Term, mode: str) -> tuple[Term, Term]:
    (both, weights), (rows, columns) = householder(c, a), _places(c, a)
    count = a.shape[-2] if mode == "complete" else weights.shape[-1]
    r = both.where(rows <= columns, 0).slice(a.rank - 2, 0, count)
    if mode == "r":
        return c.full([0], 0), r
    return reflected(c, both, weights, identity(c, a.shape[:-2], a.shape[-2], count)), r
