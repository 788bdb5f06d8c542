"""Complex numbers, and Fourier transforms. A complex tensor is two real ones, which cannot enter or leave the graph."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch.utils._pytree as pytree

from ..._graph import Int, Term
from ..table import TRANSLATORS, Call, Complex, Scalar, Translator, common_shape, product, translates_complex
from ..tensors import unsupported
from . import creation, elementwise, indexing, products, reductions, shapes  # noqa: F401  They translate the parts.

Number: TypeAlias = Complex | complex | Scalar


def _parts(value: Any, is_imaginary: bool) -> Any:
    if isinstance(value, list):
        return [_parts(item, is_imaginary) for item in value]
    if isinstance(value, Complex | complex):
        return value.imag if is_imaginary else value.real
    if value is None or not is_imaginary:
        return value
    return value.like(0).broadcast_to(value.shape) if isinstance(value, Term) else 0


def _partwise(positions: Sequence[int], *names: str) -> None:
    """For the operators that are linear in the arguments at `positions`."""

    def translate(of_part: Translator, c: Call, *args: Any) -> Any:
        if any(isinstance(arg, complex) for i, arg in enumerate(args) if i not in positions):
            raise unsupported("its factor must be real")
        if not all(result.is_complex() for result in pytree.tree_leaves(c.node.meta["val"])):
            raise unsupported("its result must be complex too")
        real, imag = (
            of_part(c, *(_parts(arg, is_imaginary and i in positions) for i, arg in enumerate(args)))
            for is_imaginary in (False, True)
        )
        return list(map(Complex, real, imag)) if isinstance(real, list) else Complex(real, imag)

    for name in names:
        translates_complex(name)(functools.partial(translate, TRANSLATORS[f"aten::{name}"]))


_partwise([0], "alias", "clone", "detach", "lift_fresh", "lift_fresh_copy", "view", "_unsafe_view", "expand", "repeat")
_partwise([0], "permute", "transpose.int", "t", "unsqueeze", "squeeze", "squeeze.dim", "squeeze.dims", "flip", "roll")
_partwise([0], "slice.Tensor", "select.int", "split.Tensor", "split_with_sizes", "unbind.int", "cat", "stack")
_partwise([0], "index.Tensor", "index_select", "gather", "embedding", "diagonal", "unfold", "tril", "triu", "neg")
_partwise([0], "sum", "sum.dim_IntList", "mean", "mean.dim", "cumsum", "zeros_like", "empty_like", "new_zeros")
_partwise([], "zeros", "empty.memory_format", "new_empty")
_partwise([0], "scalar_tensor")
_partwise([1], "full", "full_like")
_partwise([0, 1], "add.Tensor", "add.Scalar", "sub.Tensor", "sub.Scalar", "copy", "slice_scatter", "select_scatter")
_partwise([0, 2], "constant_pad_nd", "index_put", "masked_fill.Scalar")
_partwise([1, 2], "where.self")

translates_complex("python::getitem")(lambda c, items, position: items[position])
translates_complex("sym_size.int")(lambda c, z, axis: z.real.shape[axis])
translates_complex("sym_numel")(lambda c, z: product(z.real.shape))
translates_complex("_assert_tensor_metadata")(lambda c, *_: None)


def _operands(c: Call, *values: Number) -> list[Term]:
    """The real and the imaginary part of each in turn."""
    return c.operands(*(_parts(value, which) for value in values for which in (False, True)))


def _joined(real: Term, imag: Term) -> Complex:
    shape = common_shape(real, imag)
    return Complex(real.broadcast_to(shape), imag.broadcast_to(shape))


def _polar(length: Term, angle: Term) -> Complex:
    return Complex(length * angle.op("cos"), length * angle.op("sin"))


def _angle(z: Complex) -> Term:
    return z.imag.widened().apply("atan2", z.real.widened())


def _length(z: Complex) -> Term:
    return elementwise.hypot(z.real.widened(), z.imag.widened())


def _interleaved(c: Call, z: Complex) -> Term:
    return c.graph.concat([part.unsqueeze(part.rank) for part in (z.real, z.imag)], -1)


translates_complex("complex")(lambda c, real, imag: _joined(*c.operands(real, imag)))
translates_complex("polar")(lambda c, length, angle: _polar(*c.operands(length, angle)))
translates_complex("view_as_complex")(lambda c, x: Complex(x.at(-1, 0), x.at(-1, 1)))
translates_complex("view_as_real")(_interleaved)
translates_complex("_conj", "_conj_physical", "prims::conj", "prims::conj_physical")(
    lambda c, z: Complex(z.real, -z.imag)
)
translates_complex("abs")(lambda c, z: _length(z))
translates_complex("angle")(lambda c, z: _angle(z))
translates_complex("exp")(lambda c, z: _polar(c.working(z.real).op("exp"), c.working(z.imag)))
translates_complex("log")(lambda c, z: Complex(_length(z).op("log"), _angle(z)))
translates_complex("sqrt")(lambda c, z: _polar(_length(z).op("sqrt"), _angle(z) / 2))


@translates_complex("_to_copy", "prims::convert_element_type")
def convert(c: Call, z: Complex | Term, *_: object) -> Complex | Term:
    real, imag = _parts(z, False), _parts(z, True)
    if c.result.is_complex():
        return Complex(real, imag)
    return real.ne(0) | imag.ne(0) if c.dtype == "bool" else real  # type: ignore[no-any-return]


def _product(times: Callable[[Any, Any], Term], x: Number, y: Number) -> Complex:
    if not isinstance(x, Complex | complex):
        return Complex(times(x, _parts(y, False)), times(x, _parts(y, True)))
    if not isinstance(y, Complex | complex):
        return Complex(times(x.real, y), times(x.imag, y))
    return Complex(times(x.real, y.real) - times(x.imag, y.imag), times(x.real, y.imag) + times(x.imag, y.real))


for _name in ("mul.Tensor", "mul.Scalar", "mm", "bmm", "mv", "dot", "matmul"):
    translates_complex(_name)(
        lambda c, x, y, name=f"aten::{_name}": _product(lambda a, b: TRANSLATORS[name](c, a, b), x, y)
    )


@translates_complex("div.Tensor", "div.Scalar")
def divide(c: Call, x: Number, y: Number) -> Complex:
    a, b, p, q = _operands(c, x, y)
    if not isinstance(y, Complex | complex):
        return Complex(a / p, b / p)
    length = elementwise.hypot(p, q)
    p, q = p / length, q / length
    return Complex((a * p + b * q) / length, (b * p - a * q) / length)


translates_complex("reciprocal")(lambda c, z: divide(c, 1, z))


def _transformed(c: Call, x: Complex | Term, axis: int, bins: Int | None, is_inverse: bool, scaling: int) -> Complex:
    """`scaling` is the power of the root of the length by which it is divided."""
    parts = _interleaved(c, x) if isinstance(x, Complex) else x.unsqueeze(x.rank)
    axis %= parts.rank - 1
    parts = parts.moved(axis, -2).widened()
    *others, length, count = parts.shape
    bins = length if bins is None else bins
    spectra = parts.reshape([product(others), length, count]).fourier_transform(length, bins, is_inverse)
    spectra = spectra / spectra.like(length) ** (scaling / 2) if scaling else spectra
    return Complex(*(spectra.reshape([*others, bins, 2]).at(-1, i).moved(-1, axis) for i in (0, 1)))


@translates_complex("_fft_c2c")
def transform(c: Call, z: Complex, axes: Sequence[int], scaling: int, is_forward: bool) -> Complex:
    for axis in axes:
        z = _transformed(c, z, axis, None, not is_forward, scaling)
    return z


@translates_complex("_fft_r2c")
def transform_of_real(c: Call, x: Term, axes: Sequence[int], scaling: int, is_halved: bool) -> Complex:
    bins = x.shape[axes[-1]] // 2 + 1 if is_halved else None
    return transform(c, _transformed(c, x, axes[-1], bins, False, scaling), axes[:-1], scaling, True)


@translates_complex("_fft_c2r")
def transform_to_real(c: Call, z: Complex, axes: Sequence[int], scaling: int, length: Int) -> Term:
    z, axis, at = transform(c, z, axes[:-1], scaling, False), axes[-1] % z.real.rank, c.graph.iota(length)
    real, imag = (part.take(at.apply("minimum", length - at), axis) for part in (z.real, z.imag))
    whole = Complex(real, imag.where((2 * at <= length).along(axis, imag.rank), -imag))
    return _transformed(c, whole, axis, None, True, scaling).real


translates_complex("prims::fft_c2c")(lambda c, z, axes, is_forward: transform(c, z, axes, 0, is_forward))
translates_complex("prims::fft_r2c")(lambda c, x, axes, is_halved: transform_of_real(c, x, axes, 0, is_halved))
translates_complex("prims::fft_c2r")(lambda c, z, axes, length: transform_to_real(c, z, axes, 0, length))
