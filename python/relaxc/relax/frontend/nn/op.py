"""Operators on the tensors of `nn`. Each takes `name`, for the variable that it binds."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .... import tir
from ....error import _invalid_argument
from ....ir import PrimExpr
from ... import op as _op
from ...expr import Expr, ShapeExpr
from .effects import debug_func, print_
from .tensor import Tensor, builder, unwrapped, wrap_nested

__all__ = [
    "add",
    "arange",
    "argsort",
    "astype",
    "broadcast_to",
    "chunk",
    "concat",
    "conv1d",
    "conv1d_transpose",
    "conv2d",
    "conv3d",
    "cos",
    "cumsum",
    "debug_func",
    "divide",
    "empty",
    "equal",
    "exp",
    "extern",
    "floor",
    "full",
    "gelu",
    "get_timestep_embedding",
    "greater",
    "greater_equal",
    "group_norm",
    "interpolate",
    "layer_norm",
    "less",
    "less_equal",
    "log",
    "matmul",
    "max",
    "maximum",
    "min",
    "minimum",
    "multinomial_from_uniform",
    "multiply",
    "negative",
    "not_equal",
    "ones",
    "pad",
    "permute",
    "permute_dims",
    "prelu",
    "print_",
    "relu",
    "relu6",
    "repeat",
    "reshape",
    "rms_norm",
    "scaled_dot_product_attention",
    "sigmoid",
    "silu",
    "sin",
    "softmax",
    "softplus",
    "sort",
    "split",
    "sqrt",
    "square",
    "squeeze",
    "subtract",
    "sum",
    "take",
    "tanh",
    "tensor_expr_op",
    "tensor_ir_inplace_op",
    "tensor_ir_op",
    "topk",
    "triu",
    "unsqueeze",
    "where",
    "zeros",
]

Int = int | PrimExpr
Ints = int | Sequence[int]
Operand = Tensor | float


def _several(name: str, operator: Callable[..., Expr], *args: Any, **kwargs: Any) -> Any:
    return wrap_nested(operator(*unwrapped(args), **kwargs), name)


def _call(name: str, operator: Callable[..., Expr], *args: Any, **kwargs: Any) -> Tensor:
    result: Tensor = _several(name, operator, *args, **kwargs)
    return result


def _like(value: Any, dtype: str) -> Tensor:
    if isinstance(value, tir.IntImm | tir.FloatImm):
        value = value.value
    if isinstance(value, PrimExpr):
        return _call("scalar", _op.full, (), _op.prim_value(value.astype(dtype)), dtype)
    return value if isinstance(value, Tensor) else Tensor.from_scalar(value, dtype)


def _unary(operator: Any, default: str) -> Callable[..., Tensor]:
    def function(x: Tensor, name: str = default) -> Tensor:
        return _call(name, operator, x)

    function.__name__, function.__doc__ = default, operator.__doc__
    return function


def _binary(operator: Any, default: str) -> Callable[..., Tensor]:
    def function(a: Operand, b: Operand, name: str = default) -> Tensor:
        dtype = (a if isinstance(a, Tensor) else _like(b, "float32")).dtype
        return _call(name, operator, _like(a, dtype), _like(b, dtype))

    function.__name__, function.__doc__ = default, f"{operator.__doc__} A number takes the dtype of the other operand."
    return function


def _reduction(operator: Any, default: str) -> Callable[..., Tensor]:
    def function(x: Tensor, axis: Ints | None = None, keepdims: bool = False, name: str = default) -> Tensor:
        return _call(name, operator, x, axis, keepdims)

    function.__name__, function.__doc__ = default, operator.__doc__
    return function


negative, square, sqrt, floor = (_unary(getattr(_op, each), each) for each in ("negative", "square", "sqrt", "floor"))
exp, log, sin, cos = (_unary(getattr(_op, each), each) for each in ("exp", "log", "sin", "cos"))
tanh, sigmoid = (_unary(getattr(_op, each), each) for each in ("tanh", "sigmoid"))
relu, relu6, silu = (_unary(getattr(_op.nn, each), each) for each in ("relu", "relu6", "silu"))
add, subtract, multiply, divide = (
    _binary(getattr(_op, each), each) for each in ("add", "subtract", "multiply", "divide")
)
maximum, minimum, equal, not_equal = (
    _binary(getattr(_op, each), each) for each in ("maximum", "minimum", "equal", "not_equal")
)
less, less_equal, greater, greater_equal = (
    _binary(getattr(_op, each), each) for each in ("less", "less_equal", "greater", "greater_equal")
)
sum, max, min = (_reduction(getattr(_op, each), each) for each in ("sum", "max", "min"))


def gelu(x: Tensor, approximate: str | None = None, name: str = "gelu") -> Tensor:
    """`approximate` may be `"tanh"`."""
    if approximate not in (None, "none", "tanh"):
        raise _invalid_argument(f'`approximate` must be None or "tanh", not {approximate!r}')
    return _call(name, _op.nn.gelu_tanh if approximate == "tanh" else _op.nn.gelu, x)


def softplus(x: Tensor, beta: float = 1.0, threshold: float = 20.0, name: str = "softplus") -> Tensor:
    return _call(name, _op.nn.softplus, x, beta, threshold)


def prelu(x: Tensor, alpha: Tensor, name: str = "prelu") -> Tensor:
    return _call(name, _op.nn.prelu, x, alpha)


def softmax(x: Tensor, axis: int = -1, name: str = "softmax") -> Tensor:
    return _call(name, _op.nn.softmax, x, axis)


def astype(x: Tensor, dtype: str, name: str = "astype") -> Tensor:
    return x if x.dtype == dtype else _call(name, _op.astype, x, dtype)


def where(condition: Tensor, x1: Tensor, x2: Tensor, name: str = "where") -> Tensor:
    return _call(name, _op.where, condition.astype("bool"), x1, x2)


# Shapes.


def reshape(x: Tensor, shape: Sequence[Int], name: str = "reshape") -> Tensor:
    return _call(name, _op.reshape, x, shape)


def permute_dims(x: Tensor, axes: Sequence[int] | None = None, name: str | None = None) -> Tensor:
    """By default it reverses the axes."""
    return _call(name or "permute_dims", _op.permute_dims, x, axes)


def permute(x: Tensor, axes: Sequence[int] | None, name: str = "permute") -> Tensor:
    return permute_dims(x, axes, name)


def unsqueeze(x: Tensor, dim: int, name: str = "unsqueeze") -> Tensor:
    return _call(name, _op.expand_dims, x, dim)


def squeeze(x: Tensor, axis: int = -1, name: str = "squeeze") -> Tensor:
    return _call(name, _op.squeeze, x, axis)


def broadcast_to(x: Tensor, shape: Sequence[Int], name: str = "broadcast_to") -> Tensor:
    return _call(name, _op.broadcast_to, x, shape)


def repeat(x: Tensor, repeats: int, axis: int | None = None, name: str = "repeat") -> Tensor:
    """Repeats each element, as NumPy does."""
    return _call(name, _op.repeat, x, repeats, axis)


def concat(x: Sequence[Tensor], dim: int, name: str = "concat") -> Tensor:
    return _call(name, _op.concat, x, dim)


def split(ary: Tensor, indices_or_sections: Ints, axis: int = 0, name: str = "split") -> tuple[Tensor, ...]:
    parts = _several(name, _op.split, ary, indices_or_sections, axis)
    return parts if isinstance(parts, tuple) else (parts,)


def chunk(x: Tensor, chunks: int, dim: int = 0, name: str = "chunk") -> tuple[Tensor, ...]:
    return split(x, chunks, dim, name)


def take(x: Tensor, indices: Tensor, axis: int | None = None, name: str = "take") -> Tensor:
    return _call(name, _op.take, x, indices, axis)


def triu(x: Tensor, diagonal: int = 0, name: str = "triu") -> Tensor:
    return _call(name, _op.triu, x, diagonal)


def pad(x: Tensor, pad: Sequence[int], mode: str = "constant", value: float = 0.0, name: str = "pad") -> Tensor:
    """`pad` has the widths before and after each axis, from the first axis on."""
    return _call(name, _op.nn.pad, x, pad, mode, value)


# New tensors.


def full(shape: Sequence[Int], fill_value: Operand | PrimExpr, dtype: str = "float32", name: str = "full") -> Tensor:
    return _call(name, _op.full, shape, _like(fill_value, dtype), dtype)


def zeros(shape: Sequence[Int], dtype: str = "float32", name: str = "zeros") -> Tensor:
    return _call(name, _op.zeros, shape, dtype)


def ones(shape: Sequence[Int], dtype: str = "float32", name: str = "ones") -> Tensor:
    return _call(name, _op.ones, shape, dtype)


def empty(shape: Sequence[Int], dtype: str = "float32", name: str = "empty") -> Tensor:
    """A tensor whose elements are not initialised."""
    return _call(name, _op.builtin.alloc_tensor, shape, dtype, 0)


def arange(
    start: Int, end: Int | None = None, step: Int = 1, dtype: str | None = "float32", name: str = "arange"
) -> Tensor:
    return _call(name, _op.arange, start, end, step, dtype)


# Order.


def cumsum(
    data: Tensor, axis: int | None = None, dtype: str | None = None, exclusive: bool | None = None, name: str = "cumsum"
) -> Tensor:
    return _call(name, _op.cumsum, data, axis, dtype, bool(exclusive))


def sort(x: Tensor, axis: int = -1, descending: bool = False, name: str = "sort") -> Tensor:
    return _call(name, _op.sort, x, axis, descending)


def argsort(
    data: Tensor, axis: int = -1, descending: bool = False, dtype: str = "int32", name: str = "argsort"
) -> Tensor:
    return _call(name, _op.argsort, data, axis, descending, dtype)


def topk(
    data: Tensor,
    k: int = 1,
    axis: int = -1,
    ret_type: str = "both",
    largest: bool = True,
    dtype: str = "int32",
    name: str = "topk",
) -> Any:
    """The values and their indices, or as `ret_type` says, `"values"` or `"indices"` alone."""
    return _several(name, _op.topk, data, k, axis, ret_type, largest, dtype)


def multinomial_from_uniform(
    prob: Tensor,
    uniform_sample: Tensor,
    sample_indices: Tensor | None = None,
    dtype: str = "int64",
    name: str = "multinomial_from_uniform",
) -> Tensor:
    """For each uniform sample, a category of the row of `prob` that `sample_indices` names: by default, of its own."""
    rows = arange(prob.shape[0], dtype=dtype).reshape(-1, 1) if sample_indices is None else sample_indices
    return _call(name, _op.multinomial_from_uniform, prob, uniform_sample, rows, dtype)


# Layers.


def matmul(a: Tensor, b: Tensor, out_dtype: str | None = None, name: str = "matmul") -> Tensor:
    return _call(name, _op.matmul, a, b, out_dtype)


def _convolution(
    operator: Any, x: Tensor, weight: Tensor, bias: Tensor | None, layout: str, name: str, **attrs: Any
) -> Tensor:
    if bias is None:
        return _call(name, operator, x, weight, data_layout=layout, **attrs)
    result = _call("lv", operator, x, weight, data_layout=layout, **attrs)
    return add(result, reshape(bias, [bias.shape[0] if axis == "C" else 1 for axis in layout]), name)


def conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    name: str = "conv1d",
) -> Tensor:
    return _convolution(
        _op.nn.conv1d, x, weight, bias, "NCW", name, strides=stride, padding=padding, dilation=dilation, groups=groups
    )


def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_layout: str = "NCHW",
    name: str = "conv2d",
) -> Tensor:
    return _convolution(
        _op.nn.conv2d,
        x,
        weight,
        bias,
        data_layout,
        name,
        strides=stride,
        padding=padding,
        dilation=dilation,
        groups=groups,
    )


def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_layout: str = "NCDHW",
    name: str = "conv3d",
) -> Tensor:
    return _convolution(
        _op.nn.conv3d,
        x,
        weight,
        bias,
        data_layout,
        name,
        strides=stride,
        padding=padding,
        dilation=dilation,
        groups=groups,
    )


def conv1d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    name: str = "conv1d_transpose",
) -> Tensor:
    window = {"strides": stride, "padding": padding, "output_padding": output_padding, "dilation": dilation}
    return _convolution(_op.nn.conv1d_transpose, x, weight, bias, "NCW", name, groups=groups, **window)


def _affine(shape: Sequence[Int], dtype: str, weight: Tensor | None, bias: Tensor | None) -> tuple[Tensor, Tensor]:
    return ones(shape, dtype) if weight is None else weight, zeros(shape, dtype) if bias is None else bias


def layer_norm(
    x: Tensor,
    normalized_shape: Ints,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    name: str = "layer_norm",
) -> Tensor:
    """Over the last axes, which have `normalized_shape`."""
    shape = [normalized_shape] if isinstance(normalized_shape, int) else list(normalized_shape)
    return _call(name, _op.nn.layer_norm, x, *_affine(shape, x.dtype, weight, bias), list(range(-len(shape), 0)), eps)


def rms_norm(x: Tensor, weight: Tensor, axes: Ints, epsilon: float = 1e-5, name: str = "rms_norm") -> Tensor:
    return _call(name, _op.nn.rms_norm, x, weight, axes, epsilon)


def group_norm(
    x: Tensor,
    num_groups: int,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float = 1e-5,
    channel_axis: int = 1,
    axes: Sequence[int] | None = None,
    name: str = "group_norm",
) -> Tensor:
    """By default over all axes but the first and that of the channels."""
    others = [axis for axis in range(1, x.ndim) if axis != channel_axis % x.ndim] if axes is None else axes
    return _call(
        name,
        _op.nn.group_norm,
        x,
        *_affine([x.shape[channel_axis]], x.dtype, weight, bias),
        num_groups,
        channel_axis,
        others,
        eps,
    )


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    is_causal: bool | None = False,
    scale: float | None = None,
    name: str = "scaled_dot_product_attention",
) -> Tensor:
    """Each is (batch, length, heads, size), and the keys may have fewer heads. `attn_mask` is added to the scores.

    If it `is_causal`, the queries are the last positions of the keys, as they are with a cache.
    """
    return _call(name, _op.nn.attention, query, key, value, attn_mask, scale, "BottomRight" if is_causal else None)


def interpolate(
    x: Tensor,
    size: Int | Sequence[Int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: None = None,
    antialias: None = None,
    data_layout: str = "NCHW",
    name: str = "interpolate",
) -> Tensor:
    """Resizes images to `size`, or by `scale_factor`. `mode` is `"nearest"`, `"bilinear"` or `"bicubic"`."""
    if (size is None) == (scale_factor is None) or recompute_scale_factor or antialias:
        raise _invalid_argument(
            "give either `size` or `scale_factor`, and neither `recompute_scale_factor` nor `antialias`"
        )
    given: Any = scale_factor if size is None else size
    pair = list(given) if isinstance(given, list | tuple) else [given, given]
    if size is None:
        extents = [x.shape[data_layout.index(axis)] for axis in "HW"]
        pair = [
            extent * int(by) if by == int(by) else int(extent * by) for extent, by in zip(extents, pair, strict=True)
        ]
    if mode == "nearest":
        return _call(name, _op.image.resize2d, x, pair, None, data_layout, "nearest_neighbor", "asymmetric", "floor")
    corners = "align_corners" if align_corners else "half_pixel"
    return _call(name, _op.image.resize2d, x, pair, None, data_layout, mode.removeprefix("bi"), corners)


def get_timestep_embedding(
    x: Tensor,
    embedding_dim: int,
    flip_sin_to_cos: bool = False,
    downscale_freq_shift: float = 1,
    scale: float = 1,
    max_period: int = 10000,
    name: str = "get_timestep_embedding",
) -> Tensor:
    """For each step of a diffusion model, sines and then cosines of it at falling frequencies."""
    half = embedding_dim // 2
    steps = unsqueeze(_call("steps", _op.astype, x, "float32"), 1)
    frequencies = exp(multiply(-math.log(max_period), arange(0, half)) / (half - downscale_freq_shift))
    angles = steps * unsqueeze(frequencies, 0)
    angles = angles if scale == 1 else angles * scale
    waves = concat([cos(angles), sin(angles)] if flip_sin_to_cos else [sin(angles), cos(angles)], -1)
    return _call(name, _op.astype, pad(waves, [0, 0, 0, 1]) if embedding_dim % 2 else waves, "float32")


# Kernels of your own.


def tensor_expr_op(
    tensor_expr_func: Callable[..., Any], name_hint: str, args: Sequence[Any], *, attrs: Mapping[str, Any] | None = None
) -> Any:
    """Calls the kernel that a function of `te.Tensor`s defines."""
    call = builder().call_te(tensor_expr_func, *unwrapped(args), primfunc_name_hint=name_hint, primfunc_attrs=attrs)
    return wrap_nested(call, name_hint)


def _types_of(out: Tensor | Sequence[Tensor]) -> list[Any]:
    return [each._expr.struct_info for each in ([out] if isinstance(out, Tensor) else out)]


def _kernel_arguments(args: Tensor | Sequence[Tensor | Int]) -> tuple[list[Expr], ShapeExpr | None]:
    listed = [args] if isinstance(args, Tensor) else args
    scalars = [each for each in listed if not isinstance(each, Tensor)]
    return [each._expr for each in listed if isinstance(each, Tensor)], ShapeExpr(scalars) if scalars else None


def tensor_ir_op(
    func: tir.PrimFunc, name_hint: str, args: Tensor | Sequence[Tensor | Int], out: Tensor | Sequence[Tensor]
) -> Any:
    """Calls a PrimFunc, which takes the tensors, the results that `out` describes, and then the integers."""
    tensors, scalars = _kernel_arguments(args)
    return wrap_nested(_op.call_tir(builder().add_func(func, name_hint), tensors, _types_of(out), scalars), name_hint)


def tensor_ir_inplace_op(
    func: tir.PrimFunc,
    name_hint: str,
    args: Tensor | Sequence[Tensor | Int],
    inplace_indices: Ints,
    out: Tensor | Sequence[Tensor],
) -> Any:
    """The same, where each result overwrites the argument that `inplace_indices` names, unless that is -1."""
    tensors, scalars = _kernel_arguments(args)
    call = _op.call_tir_inplace(builder().add_func(func, name_hint), tensors, inplace_indices, _types_of(out), scalars)
    return wrap_nested(call, name_hint)


def extern(name: str, args: Sequence[Tensor | PrimExpr | float | str], out: Tensor | Sequence[Tensor]) -> Any:
    """Calls a registered function with `args`, and then with tensors like `out` for it to fill."""
    return wrap_nested(_op.call_dps_packed(name, unwrapped(args), _types_of(out)), name.replace(".", "_"))
