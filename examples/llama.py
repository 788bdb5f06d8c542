"""A Llama in `relax.frontend.nn`, with a cache. Its parameters have Hugging Face's names."""

from dataclasses import dataclass

import numpy as np

from relaxc import te, tir
from relaxc.relax.frontend import nn
from relaxc.relax.frontend.nn.jit import CompiledModule


@dataclass
class Config:
    vocab_size: int = 256
    hidden_size: int = 64
    intermediate_size: int = 160
    num_hidden_layers: int = 2
    num_attention_heads: int = 4
    num_key_value_heads: int = 2
    rms_norm_eps: float = 1e-5
    rope_theta: float = 10000.0

    @property
    def head_size(self) -> int:
        return self.hidden_size // self.num_attention_heads


def rotation(config: Config, start: tir.PrimExpr, count: tir.PrimExpr) -> tuple[nn.Tensor, nn.Tensor]:
    """The cosines and sines of the rotary embedding, for each position and pair."""
    frequencies = config.rope_theta ** -np.arange(0, 1, 2 / config.head_size)
    angles = nn.arange(start, start + count).reshape(count, 1) * nn.Tensor.from_const(frequencies.astype("float32"))
    return nn.cos(angles), nn.sin(angles)


def rotate(x: te.Tensor, cosines: te.Tensor, sines: te.Tensor) -> te.Tensor:
    """Turns each element of the first half of a head together with its partner in the second."""
    half = cosines.shape[1]

    def element(batch: tir.Var, token: tir.Var, head: tir.Var, i: tir.Var) -> tir.PrimExpr:
        partner = tir.if_then_else(i < half, -x[batch, token, head, i + half], x[batch, token, head, i - half])
        return x[batch, token, head, i] * cosines[token, i % half] + partner * sines[token, i % half]

    result: te.Tensor = te.compute(x.shape, element, name="rotate")
    return result


class Attention(nn.Module):
    def __init__(self, config: Config) -> None:
        self.size, width = config.head_size, config.hidden_size
        keys = [config.num_key_value_heads, self.size]
        self.q_proj, self.o_proj = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.k_proj, self.v_proj = (nn.Linear(width, keys[0] * keys[1], bias=False) for _ in range(2))
        self.keys, self.values = (nn.KVCache(256, keys) for _ in range(2))

    def forward(self, x: nn.Tensor, angles: tuple[nn.Tensor, nn.Tensor], length: tir.Var) -> nn.Tensor:
        count = x.shape[1]
        q, k, v = (each(x).reshape(1, count, -1, self.size) for each in (self.q_proj, self.k_proj, self.v_proj))
        q, k = (nn.tensor_expr_op(rotate, "rotate", [each, *angles]) for each in (q, k))
        self.keys.append(nn.squeeze(k, 0))
        self.values.append(nn.squeeze(v, 0))
        k, v = (nn.unsqueeze(cache.view(length), 0) for cache in (self.keys, self.values))
        result: nn.Tensor = self.o_proj(nn.scaled_dot_product_attention(q, k, v, is_causal=True).reshape(*x.shape))
        return result


class GatedMLP(nn.Module):
    def __init__(self, config: Config) -> None:
        width, inner = config.hidden_size, config.intermediate_size
        self.gate_proj, self.up_proj = (nn.Linear(width, inner, bias=False) for _ in range(2))
        self.down_proj = nn.Linear(inner, width, bias=False)

    def forward(self, x: nn.Tensor) -> nn.Tensor:
        result: nn.Tensor = self.down_proj(nn.silu(self.gate_proj(x)) * self.up_proj(x))
        return result


def norm(config: Config) -> nn.RMSNorm:
    return nn.RMSNorm(config.hidden_size, -1, config.rms_norm_eps, bias=False)


class Layer(nn.Module):
    def __init__(self, config: Config) -> None:
        self.input_layernorm, self.self_attn = norm(config), Attention(config)
        self.post_attention_layernorm, self.mlp = norm(config), GatedMLP(config)

    def forward(self, x: nn.Tensor, angles: tuple[nn.Tensor, nn.Tensor], length: tir.Var, is_last: bool) -> nn.Tensor:
        x = x + self.self_attn(self.input_layernorm(x), angles, length)
        if is_last:  # From here on, only the last token matters.
            x = nn.tensor_expr_op(last_token, "last_token", [x])
        result: nn.Tensor = x + self.mlp(self.post_attention_layernorm(x))
        return result


def last_token(x: te.Tensor) -> te.Tensor:
    result: te.Tensor = te.compute((1, 1, x.shape[2]), lambda batch, _, i: x[batch, x.shape[1] - 1, i], name="last")
    return result


class Decoder(nn.Module):
    def __init__(self, config: Config) -> None:
        self.embed_tokens = nn.Embedding(config.vocab_size, config.hidden_size)
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.num_hidden_layers))
        self.norm = norm(config)


class Llama(nn.Module):
    def __init__(self, config: Config) -> None:
        self.config, self.model = config, Decoder(config)
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size, bias=False)

    def forward(self, tokens: nn.Tensor, length: tir.Var) -> nn.Tensor:
        """The logits of what follows `tokens`, which are the last of `length` so far."""
        count = tokens.shape[1]
        x, angles = self.model.embed_tokens(tokens), rotation(self.config, length - count, count)
        for position, layer in enumerate(self.model.layers):
            x = layer(x, angles, length, position == len(self.model.layers) - 1)
        logits: nn.Tensor = self.lm_head(self.model.norm(x))
        return logits

    def compiled(self, threads: int | None = None) -> CompiledModule:
        spec = {"forward": {"tokens": nn.spec.Tensor((1, "count"), "int64"), "length": int}}
        return self.jit(spec, out_format="numpy", threads=threads)


def seeded_weights(model: Llama) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    shapes = {name: [int(extent) for extent in each.shape] for name, each in model.named_parameters()}
    return {
        name: ((len(shape) == 1) + rng.standard_normal(shape) / shape[-1] ** 0.5).astype("float32")
        for name, shape in shapes.items()
    }


def main() -> None:
    model = Llama(Config())
    model.load_state_dict(seeded_weights(model))
    step = model.compiled()["forward"]
    tokens = fresh = [1, 2, 3]
    for _ in range(8):
        fresh = [int(step(np.array([fresh]), len(tokens)).argmax())]
        tokens = tokens + fresh
    print("With random weights, it says", tokens)


if __name__ == "__main__":
    main()
