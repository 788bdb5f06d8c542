"""Random numbers. They follow PyTorch's distributions, but not its seed."""

import math
from collections.abc import Sequence

import torch

from ..._graph import Int, Term
from ..table import Call, Scalar, common_shape, translates
from ..tensors import unsupported
from .ordering import ordered, searched


def _refuse_generators(c: Call) -> None:
    if c.node.kwargs.get("generator") is not None:
        raise unsupported("compiled code cannot draw from a `torch.Generator`")


def _fine(c: Call, shape: Sequence[Int]) -> Term:
    """Uniform from 0 to 1, in steps small enough for the tail of a distribution."""
    _refuse_generators(c)
    return c.graph.uniform(shape, "float64")


def _uniform(c: Call, shape: Sequence[Int]) -> Term:
    _refuse_generators(c)
    values = c.graph.uniform(shape, c.dtype)
    if values.dtype == c.dtype:
        return values
    # Rounding to fewer bits must not reach 1.
    steps: float = 2 / torch.finfo(c.result.dtype).eps
    return (values * steps).op("floor") / steps


def _normal(c: Call, shape: Sequence[Int], mean: Scalar = 0, deviation: Scalar = 1) -> Term:
    _refuse_generators(c)
    return c.working(c.graph.normal(shape, c.dtype)) * c.working(deviation) + c.working(mean)


def _exponential(c: Call, shape: Sequence[Int]) -> Term:
    return -(1 - _fine(c, shape)).op("log")


def _integers(c: Call, low: Int, high: Int, shape: Sequence[Int]) -> Term:
    return (_fine(c, shape) * (high - low)).astype("int64") + low


def _drawn(*names: str) -> tuple[str, ...]:
    """With the overloads that take a generator, which may be None."""
    return (*names, *(f"{name}_generator" if "." in name else f"{name}.generator" for name in names))


translates(*_drawn("rand"))(lambda c, shape, *_: _uniform(c, shape))
translates(*_drawn("rand_like"))(lambda c, x, *_: _uniform(c, x.shape))
translates(*_drawn("randn"))(lambda c, shape, *_: _normal(c, shape))
translates(*_drawn("randn_like"))(lambda c, x, *_: _normal(c, x.shape))
translates(*_drawn("randint"))(lambda c, high, shape, *_: _integers(c, 0, high, shape))
translates(*_drawn("randint.low"))(lambda c, low, high, shape, *_: _integers(c, low, high, shape))
translates(*_drawn("randint_like"))(lambda c, x, high, *_: _integers(c, 0, high, x.shape))
translates("randint_like.low_dtype")(lambda c, x, low, high, *_: _integers(c, low, high, x.shape))
translates(*_drawn("randperm"))(lambda c, count, *_: ordered(_fine(c, [count]), 0)[1])

translates("uniform")(lambda c, x, low, high, *_: c.working(_uniform(c, x.shape)) * (high - low) + low)
translates("normal_functional")(lambda c, x, mean, deviation, *_: _normal(c, x.shape, mean, deviation))
translates("normal.float_float")(lambda c, mean, deviation, shape, *_: _normal(c, shape, mean, deviation))
translates("normal.Tensor_float", "normal.float_Tensor", "normal.Tensor_Tensor")(
    lambda c, mean, deviation, *_: _normal(c, common_shape(*c.operands(mean, deviation)), mean, deviation)
)
translates("log_normal")(lambda c, x, mean, deviation, *_: _normal(c, x.shape, mean, deviation).op("exp"))
translates("exponential")(lambda c, x, rate, *_: _exponential(c, x.shape) / rate)
translates("geometric")(lambda c, x, p, *_: (_exponential(c, x.shape) / -math.log1p(-p)).op("floor") + 1)
translates("cauchy")(lambda c, x, median, scale, *_: ((_fine(c, x.shape) - 0.5) * math.pi).op("tan") * scale + median)
translates("bernoulli")(lambda c, p, *_: _fine(c, p.shape) < p.astype("float64"))
translates("bernoulli.p", "bernoulli.Tensor")(lambda c, x, p, *_: _fine(c, x.shape) < c.graph.scalar(p, "float64"))


@translates("rrelu_with_noise_functional")
def random_leaky_relu(
    c: Call, x: Term, noise: Term, least: float, most: float, is_training: bool, *_: object
) -> tuple[Term, Term]:
    x = c.working(x)
    if not is_training:
        return x.where(x > 0, x * ((least + most) / 2)), noise
    slopes = (x.like(_uniform(c, x.shape)) * (most - least) + least).where(x <= 0, 1)
    return x * slopes, slopes


@translates("multinomial")
def multinomial(c: Call, weights: Term, count: Int, replaces: bool, *_: object) -> Term:
    weights = weights.astype("float64")
    totals = weights.reduce("sum", [-1])
    is_valid = (weights >= 0) & (totals > 0) & (totals < math.inf)
    message = "multinomial needs weights that are finite, not negative and not all zero"
    c.graph.require(is_valid.astype("uint8").flat().reduce("min", [0], False).ne(0), message)
    if replaces:
        found = searched(c, weights.op("cumsum", axis=-1), _fine(c, [*weights.shape[:-1], count]) * totals, True)
        return found.apply("minimum", weights.shape[-1] - 1)
    # Each waits for a random time, at the rate of its weight.
    return ordered(_exponential(c, weights.shape) / weights, -1, count=count)[1]
