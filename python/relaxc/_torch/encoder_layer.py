"""The one operator that `nn.TransformerEncoderLayer` calls in inference, for which PyTorch has no decomposition."""

import torch
from torch import Tensor
from torch.nn import functional

# The value of `mask_type` for a mask of [batch, key]. The others broadcast as they are.
_PADDING = 1


def encoder_layer(
    x: Tensor,
    width: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    uses_gelu: bool,
    norms_first: bool,
    epsilon: float,
    first_gain: Tensor,
    first_shift: Tensor,
    second_gain: Tensor,
    second_shift: Tensor,
    up_weight: Tensor,
    up_bias: Tensor,
    down_weight: Tensor,
    down_bias: Tensor,
    mask: Tensor | None = None,
    mask_type: int | None = None,
) -> Tensor:
    """A key is hidden wherever `mask` is not 0."""
    visible = None if mask is None else (mask[:, None, None] if mask_type == _PADDING else mask) == 0

    def attend(y: Tensor) -> Tensor:
        pairs = zip(qkv_weight.chunk(3), qkv_bias.chunk(3), strict=True)
        query, key, value = (functional.linear(y, *pair).unflatten(2, (heads, -1)).transpose(1, 2) for pair in pairs)
        mixed = functional.scaled_dot_product_attention(query, key, value, visible)
        return functional.linear(mixed.transpose(1, 2).flatten(2), out_weight, out_bias)

    def feed(y: Tensor) -> Tensor:
        activation = functional.gelu if uses_gelu else functional.relu
        return functional.linear(activation(functional.linear(y, up_weight, up_bias)), down_weight, down_bias)

    for block, gain, shift in [(attend, first_gain, first_shift), (feed, second_gain, second_shift)]:
        if norms_first:
            x = x + block(torch.native_layer_norm(x, [width], gain, shift, epsilon)[0])
        else:
            x = torch.native_layer_norm(x + block(x), [width], gain, shift, epsilon)[0]
    return x.contiguous()
