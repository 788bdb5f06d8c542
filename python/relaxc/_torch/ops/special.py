"""Special functions. All are computed in float64, and then rounded."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import special

from ..._graph import Int, Term
from ..table import Call, Scalar, common_shape, translates
from .elementwise import log1p, sign_bit
from .loops import counted, greatest

_NODES = 64
# From here on, the asymptotic series with these Bernoulli numbers, B2 to B14, are exact in float64.
_FAR = 12
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)


def _widened(c: Call, *values: Scalar) -> list[Term]:
    terms = c.aligned(*(c.working(value).astype("float64") for value in values))
    return [term.broadcast_to(common_shape(*terms)) for term in terms]


def _function(*names: str) -> Callable[[Callable[..., Term]], Callable[..., Term]]:
    """For a function of the call and of its arguments, which have one shape."""

    def register(function: Callable[..., Term]) -> Callable[..., Term]:
        translates(*names)(lambda c, *args: function(c, *_widened(c, *args)))
        return function

    return register


def _fitted(c: Call, x: Term, smooth: Callable[[Any], Any], least: float, most: float) -> Term:
    """The polynomial that meets `smooth` at Chebyshev's nodes, with as many terms as the result's dtype can show."""
    middle, radius = (least + most) / 2, (most - least) / 2
    orders = torch.arange(_NODES, dtype=torch.float64, device="cpu")
    angles = (orders + 0.5) * (math.pi / _NODES)
    values = smooth(middle + radius * angles.cos())
    weights: list[float] = ((orders.outer(angles).cos() * values).mean(1) * 2).tolist()
    negligible = values.abs().max().item() * (1e-15 if c.dtype == "float64" else 1e-9)
    while abs(weights[-1]) < negligible:
        weights.pop()
    twice, last, before = (x - middle) * (2 / radius), x.like(0), x.like(0)
    for weight in reversed(weights[1:]):  # Clenshaw's recurrence.
        last, before = twice * last - before + weight, last
    return twice * last * 0.5 - before + weights[0] / 2


def _fitted_beyond(c: Call, x: Term, smooth: Callable[[Any], Any], least: float) -> Term:
    """For a function that has a limit at infinity."""
    return _fitted(c, least / x, lambda ratio: smooth(least / ratio), 0, 1)


def _polynomial(x: Term, coefficients: list[float]) -> Term:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _is_pole(x: Term) -> Term:
    return (x <= 0) & x.eq(x.op("floor"))


def _angle(x: Term) -> Term:
    """`pi * x`, without the whole half turns that would cost it digits."""
    return (x - x.op("round")) * math.pi


# ---- The error function's kin ----


def _scaled_tail(c: Call, x: Term) -> Term:
    """`erfcx(|x|)`."""
    shifted = x.op("abs") + 4
    return _fitted_beyond(c, shifted, lambda y: special.erfcx(y - 4) * y, 4) / shifted


@_function("erfc", "prims::erfc")
def erfc(c: Call, x: Term) -> Term:
    tail = _scaled_tail(c, x) * (-x * x).op("exp")
    return (2 - tail).where(x < 0, tail)


@_function("special_erfcx", "prims::erfcx")
def erfcx(c: Call, x: Term) -> Term:
    tail = _scaled_tail(c, x)
    return (2 * (x * x).op("exp") - tail).where(x < 0, tail)


@_function("special_log_ndtr")
def log_ndtr(c: Call, x: Term) -> Term:
    tail, exponent = _scaled_tail(c, x * math.sqrt(0.5)) / 2, x * x / -2
    return (tail.op("log") + exponent).where(x < 0, log1p(-tail * exponent.op("exp")))


def _quantile(c: Call, centred: Term, rest: Term) -> Term:
    """Of the normal distribution, at `(1 + centred) / 2`. `rest` is `1 - centred ** 2`, with all its digits."""

    def smooth(position: Any) -> Any:
        depth = position.exp() - 2
        distance = (-(-depth).expm1()).sqrt()
        return special.ndtri((-depth).exp() / (2 + 2 * distance)) / -distance / (depth + 2).sqrt()

    shifted = 2 - rest.op("log")
    ratio = _fitted(c, shifted.op("log"), smooth, math.log(2), math.log(710)) * shifted.op("sqrt")
    return centred * ratio.where(rest.ne(0), math.inf)


_function("special_ndtri", "prims::ndtri")(lambda c, p: _quantile(c, 2 * p - 1, 4 * p * (1 - p)))
_function("erfinv", "prims::erf_inv")(lambda c, x: _quantile(c, x, (1 - x) * (1 + x)) * math.sqrt(0.5))


# ---- The gamma function's kin ----


@_function("lgamma", "prims::lgamma")
def log_gamma(c: Call, x: Term) -> Term:
    y = (1 - x).where(x < 0, x)
    far, rising = (y + _FAR).where(y < _FAR, y), math.prod((y + i for i in range(1, _FAR)), start=y)
    series = _polynomial(1 / (far * far), [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)]) / far
    stirling = (far - 0.5) * far.op("log") - far + math.log(2 * math.pi) / 2 + series
    direct = (stirling - rising.op("log").where(y < _FAR, 0)).where(y.ne(1) & y.ne(2), 0)
    reflected = (math.pi / _angle(x).op("sin").op("abs")).op("log") - direct
    return reflected.where(x < 0, direct).where(x.op("abs").ne(math.inf), math.inf)


@_function("digamma", "prims::digamma")
def digamma(c: Call, x: Term) -> Term:
    y = (1 - x).where(x < 0, x)
    far = y + _FAR
    series = _polynomial(1 / (far * far), [0, *(b / (2 * k) for k, b in enumerate(_BERNOULLI, 1))])
    direct = far.op("log") - 0.5 / far - series - sum((1 / (y + i) for i in range(1, _FAR)), 1 / y)
    return (direct - math.pi / _angle(x).op("tan")).where(~_is_pole(x), math.nan).where(x < 0, direct)


@_function("special_zeta", "special_zeta.self_scalar", "special_zeta.other_scalar", "prims::zeta")
def zeta(c: Call, s: Term, q: Term) -> Term:
    """Terms are added until they are far out, and the formula of Euler and Maclaurin gives the rest."""
    count = greatest((_FAR + 1 - q).where(~_is_pole(q), 0))
    [total] = counted(c, count, [c.full(q.shape, 0, "float64")], lambda i, total: [total + (q + i) ** -s])
    far = q + count
    rest, factor = far / (s - 1) + 0.5, s / far
    for k, bernoulli in enumerate(_BERNOULLI, 1):
        rest = rest + factor * (bernoulli / math.factorial(2 * k))
        factor = factor * (s + (2 * k - 1)) * (s + 2 * k) / (far * far)
    total = total + (rest * far**-s).where((far**-s).ne(0), 0)
    return total.where(~_is_pole(q), math.inf).where(s > 1, s.like(math.inf).where(s.eq(1), math.nan))


@translates("polygamma")
def polygamma(c: Call, order: int, given: Term) -> Term:
    [x] = _widened(c, given)
    if order == 0:
        return digamma(c, x)
    if order > 1:
        return zeta(c, x.like(order + 1), x) * (math.factorial(order) * (-1.0) ** (order + 1))
    direct = zeta(c, x.like(2), (1 - x).where(x < 0.5, x))
    return ((math.pi / _angle(x).op("sin")) ** 2 - direct).where(x < 0.5, direct)


def _incomplete_gamma(c: Call, a: Term, x: Term, is_upper: bool) -> Term:
    """The lower one is a series, which converges fast below `a + 1`. Above, the upper is a continued fraction."""
    count = greatest(a.where(a < math.inf, 0).op("sqrt") * 10) + 100

    def step(i: Int, series: Term, fraction: Term) -> list[Term]:
        k = a.like(count - i)
        return [1 + series * x / (a + k), k * (k - a) / (x - a + 1 + 2 * k - fraction)]

    series, fraction = counted(c, count, [c.full(x.shape, 0, "float64")] * 2, step)
    density, is_low = (a * x.op("log") - x - log_gamma(c, a)).op("exp"), (x < a + 1) & a.ne(0)
    part = (density * (series / a).where(is_low, 1 / (x - a + 1 - fraction))).where(~(a + x).op("isinf"), 0)
    is_defined = (a >= 0) & (x >= 0) & (a.ne(x) | (a + 1 / a < math.inf))
    return (1 - part).where(is_low.eq(is_upper), part).where(is_defined, math.nan)


_function("igamma", "prims::igamma")(lambda c, a, x: _incomplete_gamma(c, a, x, False))
_function("igammac", "prims::igammac")(lambda c, a, x: _incomplete_gamma(c, a, x, True))


# ---- Bessel functions of the orders 0 and 1 ----
# Each is fitted near 0 without its singularity, and beyond without its growth.


def _scaled_bessel_i(c: Call, x: Term, order: int) -> Term:
    exact, size = (special.i0e, special.i1e)[order], x.op("abs")
    near = _fitted(c, size, lambda y: exact(y) / y**order, 0, 8) * size**order
    value = near.where(size <= 8, _fitted_beyond(c, size, lambda y: exact(y) * y.sqrt(), 8) / size.op("sqrt"))
    return (-value).where(x < 0, value) if order else value


def _bessel_i(c: Call, x: Term, order: int) -> Term:
    return _scaled_bessel_i(c, x, order) * x.op("abs").op("exp")


def _scaled_bessel_k(c: Call, x: Term, order: int) -> Term:
    exact = (special.scaled_modified_bessel_k0, special.scaled_modified_bessel_k1)[order]
    first, sign = (special.i0, special.i1)[order], -1 if order else 1
    regular = _fitted(c, x, lambda y: (exact(y) / y.exp() + sign * y.log() * first(y)) * y**order, 0, 2) / x**order
    near = ((regular - sign * x.op("log") * _bessel_i(c, x, order)) * x.op("exp")).where(x.ne(0), math.inf)
    return near.where(x <= 2, _fitted_beyond(c, x, lambda y: exact(y) * y.sqrt(), 2) / x.op("sqrt"))


def _bessel(c: Call, x: Term, order: int, is_second_kind: bool) -> Term:
    j, y = ((special.bessel_j0, special.bessel_y0), (special.bessel_j1, special.bessel_y1))[order]
    size = x if is_second_kind else x.op("abs")
    near = _fitted(c, size, lambda at: j(at) / at**order, 0, 5) * size**order
    if is_second_kind:
        regular = _fitted(c, x, lambda at: (y(at) - 2 / math.pi * at.log() * j(at)) * at**order, 0, 5) / x**order
        near = (regular + 2 / math.pi * x.op("log") * near).where(x.ne(0), -math.inf)

    def envelope(at: Any) -> Any:
        return torch.complex(j(at), y(at)) * torch.polar(at.sqrt(), -at)

    p, q = (_fitted_beyond(c, size, part, 5) for part in (lambda at: envelope(at).real, lambda at: envelope(at).imag))
    cosine, sine = size.op("cos"), size.op("sin")
    value = near.where(
        size <= 5, (p * sine + q * cosine if is_second_kind else p * cosine - q * sine) / size.op("sqrt")
    )
    return (-value).where(x < 0, value) if order and not is_second_kind else value


def _register_bessel(n: int) -> None:
    _function(f"special_i{n}e", f"prims::bessel_i{n}e")(lambda c, x: _scaled_bessel_i(c, x, n))
    _function(("i0", "special_i1")[n], f"special_modified_bessel_i{n}", f"prims::bessel_i{n}")(
        lambda c, x: _bessel_i(c, x, n)
    )
    _function(f"special_scaled_modified_bessel_k{n}")(lambda c, x: _scaled_bessel_k(c, x, n))
    _function(f"special_modified_bessel_k{n}")(lambda c, x: _scaled_bessel_k(c, x, n) * (-x).op("exp"))
    _function(f"special_bessel_j{n}", f"prims::bessel_j{n}")(lambda c, x: _bessel(c, x, n, False))
    _function(f"special_bessel_y{n}")(lambda c, x: _bessel(c, x, n, True))


_register_bessel(0)
_register_bessel(1)
_function("special_spherical_bessel_j0", "prims::spherical_bessel_j0")(
    lambda c, x: (x.op("sin") / x).where(x.ne(0), 1).where(~x.op("isinf"), 0)
)


# ---- Orthogonal polynomials ----


def _orthogonal(name: str, linear: Callable[[Term], Term], following: Callable[..., Term]) -> None:
    """That of degree 0 is 1. `following(x, k, p, q)` is that of degree k + 1, from those of k and k - 1."""

    def translate(c: Call, x: Term, degree: Term) -> Term:
        x, degree = 2 * x - 1 if name.startswith("shifted") else x, degree.astype("int64")

        def step(i: Int, p: Term, q: Term) -> list[Term]:
            return [following(x, x.like(i + 1), p, q).where(degree > i + 1, p), p]

        value, _ = counted(c, greatest(degree), [linear(x), c.full(x.shape, 1, "float64")], step)
        return value.where(degree > 0, degree.eq(0).astype("float64"))

    _function(*(f"special_{name}{overload}" for overload in ("", ".x_scalar", ".n_scalar")))(translate)


for _prefix in ("chebyshev", "shifted_chebyshev"):
    _orthogonal(f"{_prefix}_polynomial_t", lambda x: x, lambda x, k, p, q: 2 * x * p - q)
    _orthogonal(f"{_prefix}_polynomial_u", lambda x: 2 * x, lambda x, k, p, q: 2 * x * p - q)
    _orthogonal(f"{_prefix}_polynomial_v", lambda x: 2 * x - 1, lambda x, k, p, q: 2 * x * p - q)
    _orthogonal(f"{_prefix}_polynomial_w", lambda x: 2 * x + 1, lambda x, k, p, q: 2 * x * p - q)
_orthogonal("hermite_polynomial_h", lambda x: 2 * x, lambda x, k, p, q: 2 * (x * p - k * q))
_orthogonal("hermite_polynomial_he", lambda x: x, lambda x, k, p, q: x * p - k * q)
_orthogonal("laguerre_polynomial_l", lambda x: 1 - x, lambda x, k, p, q: ((2 * k + 1 - x) * p - k * q) / (k + 1))
_orthogonal("legendre_polynomial_p", lambda x: x, lambda x, k, p, q: ((2 * k + 1) * x * p - k * q) / (k + 1))


# ---- The parts of a float ----


def _times_power_of_two(x: Term, exponent: Term) -> Term:
    half = (exponent / 2).op("floor")  # The whole power may be out of range.
    return x * 2**half * 2 ** (exponent - half)


@translates("frexp.Tensor", "prims::frexp")
def mantissa_and_exponent(c: Call, given: Term) -> tuple[Term, Term]:
    x = given.astype("float64")
    is_plain = x.ne(0) & x.op("isfinite")
    guess = (x.op("abs").op("log") / math.log(2)).op("round").where(is_plain, 0)
    exponent = guess + ((_times_power_of_two(x, -guess).op("abs") >= 1) & is_plain).astype("float64")
    return _times_power_of_two(x, -exponent), exponent


@translates("nextafter", "prims::nextafter")
def next_after(c: Call, start: Term, goal: Term) -> Term:
    x, y = _widened(c, start.astype(c.dtype), goal.astype(c.dtype))
    limits, size = torch.finfo(c.result.dtype), x.op("abs")
    shrinks = (y < x).eq(x > 0) & x.ne(0)
    mantissa, exponent = mantissa_and_exponent(c, size.apply("maximum", limits.tiny))
    is_finer = shrinks & mantissa.eq(0.5) & (size > limits.tiny)
    gap = _times_power_of_two(x.like(limits.eps / 2), exponent - is_finer.astype("float64"))
    moved = (size - gap).where(shrinks, size + gap).where(size.ne(math.inf), limits.max)
    return (-moved).where(sign_bit(c, x.where(x.ne(0), y)), moved).where((x < y) | (x > y), y.where(x.eq(x), x))
