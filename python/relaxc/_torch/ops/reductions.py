"""Reductions and running totals."""

from collections.abc import Sequence

from ..._graph import Term
from ..table import Call, Scalar, at_least_1d, product, translates

Axes = Sequence[int] | int | None


def axes_of(x: Term, axes: Axes) -> list[int]:
    """None, or an empty list, stands for all of them."""
    listed = [axes] if isinstance(axes, int) else axes or range(x.rank)
    return sorted(axis % x.rank for axis in listed) if x.rank else []


def reduced(name: str, x: Term, axes: Axes, keeps_axes: bool) -> Term:
    return x.reduce(name, axes_of(x, axes), keeps_axes) if x.rank else x


def _reduction(operator: str, name: str) -> None:
    def translate(c: Call, x: Term, axes: Axes = None, keeps_axes: bool = False, *_: object) -> Term:
        return reduced(operator, c.working(x.astype(c.dtype)), axes, keeps_axes)

    translates(name)(translate)
    translates(f"prims::{name.partition('.')[0]}")(lambda c, x, axes, *_: translate(c, x, axes) if axes else x)
    translates(operator)(lambda c, x, *_: translate(c, x))


_reduction("sum", "sum.dim_IntList")
_reduction("mean", "mean.dim")
_reduction("prod", "prod.dim_int")
_reduction("max", "amax")
_reduction("min", "amin")


def _quantifier(name: str, operator: str) -> None:
    def translate(c: Call, x: Term, axes: Axes = None, keeps_axes: bool = False) -> Term:
        flags = x.astype("bool")
        return flags if axes == [] else reduced(operator, flags.astype("uint8"), axes, keeps_axes).ne(0)

    translates(name, f"{name}.dim", f"{name}.dims")(translate)


_quantifier("any", "max")
_quantifier("all", "min")


def _extreme(name: str) -> None:
    def position(c: Call, x: Term, axis: int | None, keeps_axes: bool) -> Term:
        x = x.astype("uint8") if x.dtype == "bool" else x
        if axis is None or x.rank == 0:
            return x.flat().op(f"arg{name}", axis=0).reshape([1] * x.rank * keeps_axes)
        return x.op(f"arg{name}", axis=axis, keepdims=keeps_axes)

    translates(f"arg{name}")(position)
    translates(f"{name}.dim")(lambda c, x, *how: (reduced(name, c.working(x), *how), position(c, x, *how)))


_extreme("max")
_extreme("min")


@translates("var.correction", "prims::var")
def variance(c: Call, x: Term, axes: Axes, correction: Scalar | None, keeps_axes: object = False) -> Term:
    x = c.working(x)
    count = x.like(product([x.shape[axis] for axis in axes_of(x, axes)]))
    plain = x.reduce("variance", axes_of(x, axes), keeps_axes is True) if x.rank else x - x
    if correction == 0:
        return plain
    return plain * (count / (count - x.like(1 if correction is None else correction)).apply("maximum", 0))


@translates("var_mean.correction")
def variance_and_mean(c: Call, x: Term, axes: Axes, correction: Scalar | None, keeps_axes: bool) -> tuple[Term, Term]:
    return variance(c, x, axes, correction, keeps_axes), reduced("mean", c.working(x), axes, keeps_axes)


for _name in ("cumsum", "cumprod"):
    translates(_name)(lambda c, x, axis, *_, name=_name: at_least_1d(c.working(x.astype(c.dtype))).op(name, axis=axis))
