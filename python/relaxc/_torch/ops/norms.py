"""Normalisation and softmax."""

import math
from collections.abc import Sequence

import torch

from ..._graph import Int, Term
from ..table import Call, Scalar, at_least_1d, product, translates
from .windows import convolution


def _affine(c: Call, x: Term, weight: Term | None, bias: Term | None, axis: int) -> Term:
    x = x if weight is None else x * c.working(weight).along(axis, x.rank)
    return x if bias is None else x + c.working(bias).along(axis, x.rank)


def _statistics(c: Call, x: Term, axes: Sequence[int], epsilon: Scalar) -> tuple[Term, Term]:
    return x.reduce("mean", axes), (x.reduce("variance", axes) + c.working(epsilon)).op("rsqrt")


def _given_or(c: Call, parameter: Term | None, shape: Sequence[Int], neutral: int) -> Term:
    return c.full(shape, neutral, c.working_dtype) if parameter is None else c.working(parameter)


@translates("native_layer_norm")
def layer_norm(
    c: Call, x: Term, shape: Sequence[Int], weight: Term | None, bias: Term | None, epsilon: float
) -> tuple[Term, ...]:
    x, axes = c.working(x), list(range(x.rank - len(shape), x.rank))
    gamma, beta = _given_or(c, weight, x.shape[axes[0] :], 1), _given_or(c, bias, x.shape[axes[0] :], 0)
    return x.op("nn.layer_norm", gamma, beta, axes=axes, epsilon=epsilon), *_statistics(c, x, axes, epsilon)


@translates("rms_norm")
def rms_norm(c: Call, x: Term, shape: Sequence[Int], weight: Term | None, epsilon: float | None) -> Term:
    x, axes = c.working(x), list(range(x.rank - len(shape), x.rank))
    epsilon = torch.finfo(getattr(torch, x.dtype)).eps if epsilon is None else epsilon
    return x.op("nn.rms_norm", _given_or(c, weight, x.shape[axes[0] :], 1), axes=axes, epsilon=epsilon)


@translates("native_group_norm")
def group_norm(
    c: Call, x: Term, weight: Term | None, bias: Term | None, batch: Int, _: Int, __: Int, groups: int, epsilon: float
) -> tuple[Term, ...]:
    x = c.working(x)
    gamma, beta = _given_or(c, weight, x.shape[1:2], 1), _given_or(c, bias, x.shape[1:2], 0)
    axes = list(range(2, x.rank))
    y = x.op("nn.group_norm", gamma, beta, num_groups=groups, channel_axis=1, axes=axes, epsilon=epsilon)
    grouped = x.reshape([x.shape[0], groups, x.shape[1] // groups * product(x.shape[2:])])
    return y, *(each.reshape([x.shape[0], groups]) for each in _statistics(c, grouped, [2], epsilon))


@translates("_native_batch_norm_legit_no_training")
def batch_norm(
    c: Call, x: Term, weight: Term | None, bias: Term | None, mean: Term, variance: Term, _: float, epsilon: Scalar
) -> tuple[Term, ...]:
    factor = _given_or(c, weight, mean.shape, 1) / (c.working(variance) + c.working(epsilon)).op("sqrt")
    shift = _given_or(c, bias, mean.shape, 0) - c.working(mean) * factor
    y = _folded_into_convolution(c, factor, shift)
    y = _affine(c, c.working(x), factor, shift, 1) if y is None else y
    return y, *(c.full(unused.shape, 0) for unused in c.node.meta["val"][1:])


def _folded_into_convolution(c: Call, factor: Term, shift: Term) -> Term | None:
    """The convolution before a batch norm, with the factor in its weights. None if it has other users, or rounds."""
    before = c.node.all_input_nodes[0]
    if before.target is not torch.ops.aten.convolution.default or len(before.users) > 1 or c.dtype != c.working_dtype:
        return None
    x, weight, bias, strides, padding, dilation, is_transposed, *rest = c.arguments_of(before)
    if is_transposed:
        return None
    shift = shift if bias is None else bias * factor + shift
    return convolution(c, x, weight * factor.along(0, weight.rank), shift, strides, padding, dilation, False, *rest)


@translates("_softmax")
def softmax(c: Call, x: Term, axis: int, *_: object) -> Term:
    return at_least_1d(c.working(x)).op("nn.softmax", axis=axis)


@translates("_log_softmax")
def log_softmax(c: Call, x: Term, axis: int, *_: object) -> Term:
    return at_least_1d(c.working(x)).op("nn.log_softmax", axis=axis)


@translates("_safe_softmax")
def safe_softmax(c: Call, x: Term, axis: int, *_: object) -> Term:
    x = at_least_1d(c.working(x))
    return softmax(c, x, axis).where(x.reduce("max", [axis]).ne(-math.inf), 0)
