"""The common layers. Their parameters have PyTorch's names and layouts, so its `state_dict`s load."""

from collections.abc import Sequence
from typing import Any

from ....error import _invalid_argument
from . import op
from .core import Effect as Effect
from .core import Module, ModuleList
from .effects import IOEffect as IOEffect
from .effects import KVCache as KVCache
from .tensor import Extent, Parameter, Tensor

__all__ = [
    "GELU",
    "Attention",
    "Conv1D",
    "Conv2D",
    "Conv3D",
    "ConvTranspose1D",
    "Embedding",
    "GroupNorm",
    "Identity",
    "LayerNorm",
    "Linear",
    "RMSNorm",
    "ReLU",
    "SiLU",
    "TimestepEmbedding",
    "Timesteps",
]

Ints = int | Sequence[int]


class Identity(Module):
    def forward(self, x: Tensor) -> Tensor:
        return x


class ReLU(Module):
    def forward(self, x: Tensor) -> Tensor:
        return op.relu(x)


class SiLU(Module):
    def forward(self, x: Tensor) -> Tensor:
        return op.silu(x)


class GELU(Module):
    def forward(self, x: Tensor) -> Tensor:
        return op.gelu(x)


class Linear(Module):
    """`x @ weight.T + bias`. With `out_dtype`, the product and the bias have that."""

    def __init__(
        self,
        in_features: Extent,
        out_features: Extent,
        bias: bool = True,
        dtype: str | None = None,
        out_dtype: str | None = None,
    ) -> None:
        self.in_features, self.out_features, self.out_dtype = in_features, out_features, out_dtype
        self.weight = Parameter((out_features, in_features), dtype)
        self.bias = Parameter((out_features,), out_dtype or dtype) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        product = op.matmul(x, op.permute_dims(self.weight), self.out_dtype)
        return product if self.bias is None else product + self.bias

    def to(self, dtype: str | None = None) -> None:
        self.weight.to(dtype)
        if self.bias is not None and self.out_dtype is None:
            self.bias.to(dtype)


class Embedding(Module):
    """A table of `num` rows."""

    def __init__(self, num: Extent, dim: Extent, dtype: str | None = None) -> None:
        self.num, self.dim, self.weight = num, dim, Parameter((num, dim), dtype)

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim == 1:
            return op.take(self.weight, x, axis=0)
        return op.take(self.weight, x.reshape(-1), axis=0).reshape(*x.shape, self.weight.shape[1])


class _Convolution(Module):
    _dimensions = 1

    def __init__(
        self,
        in_channels: Any,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints = 0,
        dilation: Ints = 1,
        groups: int = 1,
        bias: bool = True,
        dtype: str | None = None,
        data_layout: str | None = None,
    ) -> None:
        self.in_channels, self.out_channels, self.kernel_size = in_channels, out_channels, kernel_size
        self.stride, self.padding, self.dilation, self.groups = stride, padding, dilation, groups
        self.data_layout = data_layout or "NC" + "DHW"[-self._dimensions :]
        kernel = [kernel_size] * self._dimensions if isinstance(kernel_size, int) else kernel_size
        self.weight = Parameter((out_channels, in_channels // groups, *kernel), dtype)
        self.bias = Parameter((out_channels,), dtype) if bias else None

    def _arguments(self) -> tuple[Any, ...]:
        return self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups


class Conv1D(_Convolution):
    def forward(self, x: Tensor) -> Tensor:
        return op.conv1d(x, *self._arguments())


class Conv2D(_Convolution):
    _dimensions = 2

    def forward(self, x: Tensor) -> Tensor:
        return op.conv2d(x, *self._arguments(), self.data_layout)  # type: ignore[call-arg]


class Conv3D(_Convolution):
    _dimensions = 3

    def forward(self, x: Tensor) -> Tensor:
        return op.conv3d(x, *self._arguments(), self.data_layout)  # type: ignore[call-arg]


class ConvTranspose1D(Module):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int,
        stride: int = 1,
        padding: int = 0,
        output_padding: int = 0,
        dilation: int = 1,
        groups: int = 1,
        bias: bool = True,
        dtype: str | None = None,
    ) -> None:
        self.stride, self.padding, self.output_padding = stride, padding, output_padding
        self.dilation, self.groups = dilation, groups
        self.weight = Parameter((in_channels, out_channels // groups, kernel_size), dtype)
        self.bias = Parameter((out_channels,), dtype) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        return op.conv1d_transpose(
            x, self.weight, self.bias, self.stride, self.padding, self.output_padding, self.dilation, self.groups
        )


class LayerNorm(Module):
    def __init__(
        self, normalized_shape: Ints, eps: float = 1e-5, elementwise_affine: bool = True, dtype: str | None = None
    ) -> None:
        self.normalized_shape, self.eps = normalized_shape, eps
        shape = [normalized_shape] if isinstance(normalized_shape, int) else normalized_shape
        self.weight = Parameter(shape, dtype) if elementwise_affine else None
        self.bias = Parameter(shape, dtype) if elementwise_affine else None

    def forward(self, x: Tensor) -> Tensor:
        return op.layer_norm(x, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(Module):
    def __init__(
        self, hidden_size: int, axes: Ints, epsilon: float = 1e-5, bias: bool = True, dtype: str | None = None
    ) -> None:
        self.axes, self.epsilon = axes, epsilon
        self.weight = Parameter((hidden_size,), dtype)
        self.bias = Parameter((hidden_size,), dtype) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        result = op.rms_norm(x, self.weight, self.axes, self.epsilon)
        return result if self.bias is None else result + self.bias


class GroupNorm(Module):
    def __init__(
        self, num_groups: int, num_channels: int, eps: float = 1e-5, affine: bool = True, dtype: str | None = None
    ) -> None:
        self.num_groups, self.num_channels, self.eps = num_groups, num_channels, eps
        self.weight = Parameter((num_channels,), dtype) if affine else None
        self.bias = Parameter((num_channels,), dtype) if affine else None

    def forward(self, x: Tensor, channel_axis: int = 1, axes: Sequence[int] | None = None) -> Tensor:
        return op.group_norm(x, self.num_groups, self.weight, self.bias, self.eps, channel_axis, axes)


# The layers of diffusion models, with the parameters that `diffusers` gives them.


class Timesteps(Module):
    def __init__(self, num_channels: int, flip_sin_to_cos: bool = False, downscale_freq_shift: float = 1) -> None:
        self.num_channels, self.flip_sin_to_cos, self.downscale_freq_shift = (
            num_channels,
            flip_sin_to_cos,
            downscale_freq_shift,
        )

    def forward(self, x: Tensor) -> Tensor:
        return op.get_timestep_embedding(x, self.num_channels, self.flip_sin_to_cos, self.downscale_freq_shift)


class TimestepEmbedding(Module):
    """Two layers with SiLU between them."""

    def __init__(
        self,
        in_channels: int,
        time_embed_dim: int,
        act_fn: str = "silu",
        out_dim: int | None = None,
        post_act_fn: None = None,
        cond_proj_dim: int | None = None,
    ) -> None:
        if act_fn != "silu" or post_act_fn is not None:
            raise _invalid_argument('`act_fn` must be "silu", and `post_act_fn` None')
        self.linear_1 = Linear(in_channels, time_embed_dim)
        self.cond_proj = None if cond_proj_dim is None else Linear(cond_proj_dim, in_channels, bias=False)
        self.linear_2 = Linear(time_embed_dim, out_dim or time_embed_dim)

    def forward(self, sample: Tensor, condition: Tensor | None = None) -> Any:
        if condition is not None:
            if self.cond_proj is None:
                raise _invalid_argument("a condition needs `cond_proj_dim`")
            sample += self.cond_proj(condition)
        return self.linear_2(op.silu(self.linear_1(sample)))


class Attention(Module):
    """Attention with its projections, on itself or on the states of an encoder."""

    def __init__(
        self,
        query_dim: int,
        cross_attention_dim: int | None = None,
        heads: int = 8,
        dim_head: int = 64,
        bias: bool = False,
        norm_num_groups: int | None = None,
        out_bias: bool = True,
        scale_qk: bool = True,
    ) -> None:
        self.heads, self.dim_head, self.scale = heads, dim_head, None if scale_qk else 1.0
        self.to_q = Linear(query_dim, heads * dim_head, bias)
        self.to_k = Linear(cross_attention_dim or query_dim, heads * dim_head, bias)
        self.to_v = Linear(cross_attention_dim or query_dim, heads * dim_head, bias)
        self.group_norm = None if norm_num_groups is None else GroupNorm(norm_num_groups, query_dim)
        self.to_out = ModuleList([Linear(heads * dim_head, query_dim, out_bias)])

    def forward(
        self, hidden_states: Tensor, encoder_hidden_states: Tensor | None = None, attention_mask: Tensor | None = None
    ) -> Any:
        x = hidden_states if self.group_norm is None else self.group_norm(hidden_states, channel_axis=2)
        other = x if encoder_hidden_states is None else encoder_hidden_states
        projected = [self.to_q(x), self.to_k(other), self.to_v(other)]
        query, key, value = (each.reshape(*each.shape[:2], self.heads, self.dim_head) for each in projected)
        mixed = op.scaled_dot_product_attention(query, key, value, attention_mask, scale=self.scale)
        return self.to_out(mixed.reshape(*x.shape[:2], self.heads * self.dim_head))
