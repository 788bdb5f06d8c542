"""The supported decoders in float64 NumPy, over a whole sequence and with no cache.

It takes the settings and the names of tensors of `transformers` 4, and assumes no setting that differs by architecture.
"""

import numpy as np


def logits_after_each(config, weights, tokens, *, rounds_inputs=False, cache="float64"):
    """A row for each token, as if the sequence ended there.

    With `rounds_inputs`, what a matrix multiplies is first rounded to int8 in blocks of 32.
    """
    decoder = Decoder(config, weights, rounds_inputs, cache)
    logits = decoder.logits(tokens)
    if scaling_of(config) == "longrope":
        short = tokens[: config["original_max_position_embeddings"]]
        logits[: len(short)] = decoder.logits(short)
    return logits


def scaling_of(config):
    return config.get("rope_scaling", {}).get("rope_type")


def head_width(config):
    return config.get("head_dim", config["hidden_size"] // config["num_attention_heads"])


def plain_frequencies(config, base):
    turned = int(head_width(config) * config.get("partial_rotary_factor", 1))
    return float(base) ** -np.linspace(0, 1, turned // 2, endpoint=False)


def rotation(config, length):
    """The angle of each pair per position, and the factor of the cosines and sines, in a sequence of that length."""
    plain, kind = plain_frequencies(config, config["rope_theta"]), scaling_of(config)
    if kind is None:
        return plain, 1
    scaling = config["rope_scaling"]
    if kind == "linear":
        return plain / scaling["factor"], 1
    if kind == "longrope":
        original = config["original_max_position_embeddings"]
        factors = scaling["long_factor" if length > original else "short_factor"]
        return plain / factors, np.sqrt(np.log(config["max_position_embeddings"]) / np.log(original))
    factor, original = scaling["factor"], scaling["original_max_position_embeddings"]
    if kind == "llama3":
        limits = [scaling["low_freq_factor"], scaling["high_freq_factor"]]
        return plain * np.interp(original * plain / (2 * np.pi), limits, [1 / factor, 1]), 1
    assert kind == "yarn"
    turns = np.array([scaling.get("beta_fast", 32), scaling.get("beta_slow", 1)])
    first, last = np.log(2 * np.pi * turns / original) / np.log(plain[1])
    if scaling.get("truncate", True):
        first, last = np.floor(first), np.ceil(last)
    shares = np.interp(np.arange(len(plain)), [max(first, 0), last], [1, 1 / factor])
    return plain * shares, scaling.get("attention_factor", 1 + np.log(factor) / 10)


def window_of(config, layer):
    kind = config["model_type"]
    if kind.startswith("qwen"):
        slides = config.get("use_sliding_window") and layer >= config["max_window_layers"]
    elif kind.startswith("gemma"):
        slides = (layer + 1) % (2 if kind == "gemma2" else config["sliding_window_pattern"])
    else:
        slides = True
    return config.get("sliding_window") if slides else None


def in_int8_blocks(x):
    blocks = x.reshape(len(x), -1, 32)
    step = np.abs(blocks).max(axis=-1, keepdims=True) / 127
    return (np.rint(blocks / step) * step).reshape(x.shape)


def capped(x, cap):
    return cap * np.tanh(x / cap) if cap else x


class Decoder:
    def __init__(self, config, weights, rounds_inputs, cache):
        self.config, self.rounds_inputs, self.cache = config, rounds_inputs, cache
        self.weights = {name: tensor.astype("float64") for name, tensor in weights.items()}
        self.kind = config["model_type"]
        self.is_gemma = self.kind.startswith("gemma")

    def logits(self, tokens):
        x = self.weights["model.embed_tokens.weight"][list(tokens)]
        if self.is_gemma:
            x = x * np.sqrt(self.config["hidden_size"])
        for layer in range(self.config["num_hidden_layers"]):
            at = f"model.layers.{layer}."
            y = self.attention(self.norm(x, at + "input_layernorm"), at + "self_attn.", window_of(self.config, layer))
            if self.is_gemma:
                x = x + self.norm(y, at + "post_attention_layernorm")
                y = self.gated(self.norm(x, at + "pre_feedforward_layernorm"), at + "mlp.")
                x = x + self.norm(y, at + "post_feedforward_layernorm")
            else:
                x = x + y
                x = x + self.gated(self.norm(x, at + "post_attention_layernorm"), at + "mlp.")
        head = "model.embed_tokens" if self.config["tie_word_embeddings"] else "lm_head"
        return capped(self.linear(self.norm(x, "model.norm"), head), self.config.get("final_logit_softcapping"))

    def linear(self, x, name):
        x = in_int8_blocks(x) if self.rounds_inputs else x
        return x @ self.weights[name + ".weight"].T + self.weights.get(name + ".bias", 0)

    def norm(self, x, name):
        root = np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + self.config["rms_norm_eps"])
        return x / root * (self.weights[name + ".weight"] + self.is_gemma)

    def gated(self, x, at):
        if self.kind == "phi3":
            gate, up = np.split(self.linear(x, at + "gate_up_proj"), 2, axis=-1)
        else:
            gate, up = self.linear(x, at + "gate_proj"), self.linear(x, at + "up_proj")
        inner = np.sqrt(8 / np.pi) * (gate + 0.044715 * gate**3) if self.is_gemma else gate
        return self.linear(gate / (1 + np.exp(-inner)) * up, at + "down_proj")

    def turned(self, x, window):
        frequencies, magnitude = rotation(self.config, len(x))
        if self.kind == "gemma3_text" and window:
            frequencies, magnitude = plain_frequencies(self.config, self.config["rope_local_base_freq"]), 1
        pairs = len(frequencies)
        turns = magnitude * np.exp(1j * np.arange(len(x))[:, None, None] * frequencies)
        z = (x[..., :pairs] + 1j * x[..., pairs : 2 * pairs]) * turns
        return np.concatenate([z.real, z.imag, x[..., 2 * pairs :]], axis=-1)

    def attention(self, x, at, window):
        heads, key_heads = self.config["num_attention_heads"], self.config["num_key_value_heads"]
        width = head_width(self.config)
        names = ["qkv_proj"] if self.kind == "phi3" else ["q_proj", "k_proj", "v_proj"]
        stacked = np.hstack([self.linear(x, at + name) for name in names]).reshape(len(x), -1, width)
        q, k, v = np.split(stacked, [heads, heads + key_heads], axis=1)
        if self.kind in ("qwen3", "gemma3_text"):
            q, k = self.norm(q, at + "q_norm"), self.norm(k, at + "k_norm")
        k, v = (np.repeat(each.astype(self.cache), heads // key_heads, 1) for each in (self.turned(k, window), v))
        scores = np.einsum("ihd,jhd->hij", self.turned(q, window), k)
        scores /= np.sqrt(self.config.get("query_pre_attn_scalar", width))
        behind = np.subtract.outer(np.arange(len(x)), np.arange(len(x)))
        is_seen = (behind >= 0) & (behind < (window or len(x)))
        shares = np.exp(capped(scores, self.config.get("attn_logit_softcapping"))) * is_seen
        mixed = np.einsum("hij,jhd->ihd", shares / shares.sum(axis=-1, keepdims=True), v)
        return self.linear(mixed.reshape(len(x), -1), at + "o_proj")
