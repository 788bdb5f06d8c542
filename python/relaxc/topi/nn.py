"""The layers of neural networks, on `te.Tensor`s."""

from collections.abc import Sequence
from typing import Any

from .. import relax
from ..error import _invalid_argument
from ..te import Tensor
from ..te._tensor import apply

_nn = relax.op.nn
Ints = int | Sequence[int]


def relu(x: Tensor) -> Any:
    return apply(_nn.relu, x)


def leaky_relu(x: Tensor, alpha: float) -> Any:
    return apply(_nn.leakyrelu, x, alpha)


def softmax(x: Tensor, axis: int = -1) -> Any:
    return apply(_nn.softmax, x, axis)


def log_softmax(x: Tensor, axis: int = -1) -> Any:
    return apply(_nn.log_softmax, x, axis)


def flatten(data: Tensor) -> Any:
    """Keeps the first axis."""
    return apply(_nn.batch_flatten, data)


def _swapped(x: Tensor) -> Any:
    return apply(relax.op.permute_dims, x, [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2])


def matmul(
    tensor_a: Tensor,
    tensor_b: Tensor,
    bias: Tensor | None = None,
    out_dtype: str | None = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Any:
    a, b = _swapped(tensor_a) if transpose_a else tensor_a, _swapped(tensor_b) if transpose_b else tensor_b
    product = apply(relax.op.matmul, a, b, out_dtype)
    return product if bias is None else product + bias.astype(product.dtype)


def dense(data: Tensor, weight: Tensor, bias: Tensor | None = None, out_dtype: str | None = None) -> Any:
    """`data @ weight.T + bias`."""
    return matmul(data, weight, bias, out_dtype, transpose_b=True)


def batch_matmul(
    tensor_a: Tensor,
    tensor_b: Tensor,
    *,
    out_dtype: str | None = None,
    transpose_a: bool = False,
    transpose_b: bool = True,
) -> Any:
    return matmul(tensor_a, tensor_b, None, out_dtype, transpose_a, transpose_b)


def conv2d(
    input: Tensor,
    filter: Tensor,
    strides: Ints,
    padding: Ints,
    dilation: Ints,
    data_layout: str = "NCHW",
    kernel_layout: str = "",
    out_dtype: str | None = None,
) -> Any:
    """By default the filter is OIHW for NCHW, and HWIO for any other layout."""
    kernel = kernel_layout or ("OIHW" if data_layout == "NCHW" else "HWIO")
    return apply(_nn.conv2d, input, filter, strides, padding, dilation, 1, data_layout, kernel, None, out_dtype)


def conv2d_nchw(
    Input: Tensor, Filter: Tensor, stride: Ints, padding: Ints, dilation: Ints, out_dtype: str | None = None
) -> Any:
    return conv2d(Input, Filter, stride, padding, dilation, out_dtype=out_dtype)


def layer_norm(data: Tensor, gamma: Tensor, beta: Tensor, axis: Sequence[int], epsilon: float = 1e-5) -> Any:
    return apply(_nn.layer_norm, data, gamma, beta, axis, epsilon)


def rms_norm(data: Tensor, weight: Tensor, axis: Sequence[int], epsilon: float = 1e-5) -> Any:
    return apply(_nn.rms_norm, data, weight, axis, epsilon)


def pool2d(
    data: Tensor,
    kernel: Ints,
    stride: Ints,
    dilation: Ints,
    padding: Ints,
    pool_type: str,
    ceil_mode: bool = False,
    layout: str = "NCHW",
    count_include_pad: bool = True,
) -> Any:
    if pool_type not in ("max", "avg"):
        raise _invalid_argument(f'`pool_type` must be "max" or "avg", not {pool_type!r}')
    pool = _nn.max_pool2d if pool_type == "max" else _nn.avg_pool2d
    return apply(pool, data, kernel, stride, padding, dilation, ceil_mode, count_include_pad, layout)


def pad(data: Tensor, pad_before: Sequence[int], pad_after: Sequence[int] | None = None, pad_value: float = 0.0) -> Any:
    widths = [width for pair in zip(pad_before, pad_after or pad_before, strict=True) for width in pair]
    return apply(_nn.pad, data, widths, "constant", pad_value)


def upsampling(
    data: Tensor,
    scale_h: float,
    scale_w: float,
    layout: str = "NCHW",
    method: str = "nearest_neighbor",
    align_corners: bool = False,
) -> Any:
    """`method` is `"nearest_neighbor"`, `"bilinear"` or `"bicubic"`."""
    extents = [(data.shape[layout.index(axis)], scale) for axis, scale in zip("HW", (scale_h, scale_w), strict=True)]
    size = [extent * int(by) if by == int(by) else round(int(extent) * by) for extent, by in extents]  # type: ignore[call-overload]
    mode = "align_corners" if align_corners else "asymmetric"
    return apply(relax.op.image.resize2d, data, size, None, layout, method.removeprefix("bi"), mode, "floor")
