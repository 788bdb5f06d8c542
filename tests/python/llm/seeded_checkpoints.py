"""Small models with seeded weights, as folders of Hugging Face's."""

import json

import numpy as np
from reference_decoder import head_width
from safetensors.numpy import save_file

LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LLAMA3 |= {"original_max_position_embeddings": 40}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
LINEAR = {"rope_type": "linear", "factor": 4.0}
LONGROPE = {"rope_type": "longrope", "short_factor": [1.0, 1.25, 1.5], "long_factor": [2.0, 5.0, 9.0]}

_COMMON = {
    "vocab_size": 50,
    "hidden_size": 32,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "rms_norm_eps": 0.01,
    "rope_theta": 200.0,
    "tie_word_embeddings": False,
}
_GEMMA = {"head_dim": 12, "query_pre_attn_scalar": 7, "sliding_window": 5, "tie_word_embeddings": True}
# Every setting makes a difference within 20 tokens.
_OWN = {
    "llama": {"rope_scaling": LLAMA3, "attention_bias": True, "mlp_bias": True},
    "mistral": {"sliding_window": 5, "head_dim": 12, "num_key_value_heads": 1},
    "qwen2": {"rope_scaling": YARN, "use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1},
    "qwen3": {"head_dim": 16, "tie_word_embeddings": True},
    "gemma2": {**_GEMMA, "attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0},
    "gemma3_text": {**_GEMMA, "rope_scaling": LINEAR, "rope_local_base_freq": 30.0, "sliding_window_pattern": 2},
    "phi3": {
        "num_key_value_heads": 4,
        "rope_scaling": LONGROPE,
        "original_max_position_embeddings": 10,
        "partial_rotary_factor": 0.75,
        "sliding_window": 7,
        "pad_token_id": 0,
    },
}
ARCHITECTURES = list(_OWN)


def config_of(architecture, **changes):
    """A change to None takes the setting out."""
    config = {"model_type": architecture, **_COMMON, **_OWN[architecture], **changes}
    return {name: value for name, value in config.items() if value is not None}


# Further settings, by a name for the case.
VARIANTS = {
    "llama-plain": config_of("llama", rope_scaling=None, attention_bias=False, mlp_bias=False),
    "llama-tied": config_of("llama", tie_word_embeddings=True, mlp_bias=False, head_dim=6),
    "llama-linear": config_of("llama", rope_scaling=LINEAR, attention_bias=False),
    "mistral-no-window": config_of("mistral") | {"sliding_window": None},
    "qwen2-window-off": config_of("qwen2", use_sliding_window=False, tie_word_embeddings=True),
    "qwen3-window": config_of("qwen3", use_sliding_window=True, sliding_window=3, max_window_layers=1),
    "qwen3-biases": config_of("qwen3", attention_bias=True),
    "qwen3-yarn": config_of("qwen3", rope_scaling=YARN | {"beta_fast": 8.0, "beta_slow": 2.0, "truncate": False}),
    "qwen3-yarn-factor": config_of("qwen3", rope_scaling=YARN | {"attention_factor": 0.8}),
    "gemma2-no-caps": config_of("gemma2") | {"attn_logit_softcapping": None, "final_logit_softcapping": None},
    "gemma3-capped": config_of(
        "gemma3_text", final_logit_softcapping=2.0, num_hidden_layers=4, sliding_window_pattern=3
    ),
    "phi3-plain": config_of("phi3", rope_scaling=None, partial_rotary_factor=None, num_key_value_heads=2),
}


def shapes_of(config):
    kind, width, inner = config["model_type"], config["hidden_size"], config["intermediate_size"]
    queries, keys = (config[name] * head_width(config) for name in ("num_attention_heads", "num_key_value_heads"))
    if kind == "phi3":
        rows = {"self_attn.qkv": queries + 2 * keys, "mlp.gate_up": 2 * inner}
    else:
        rows = {"self_attn.q": queries, "self_attn.k": keys, "self_attn.v": keys, "mlp.gate": inner, "mlp.up": inner}
    matrices = {name: (count, width) for name, count in rows.items()}
    matrices |= {"self_attn.o": (width, queries), "mlp.down": (width, inner)}
    layer = {}
    for name, shape in matrices.items():
        layer[f"{name}_proj.weight"] = shape
        is_asked_for = config.get("mlp_bias" if name.startswith("mlp") else "attention_bias")
        if is_asked_for or (kind == "qwen2" and name.endswith((".q", ".k", ".v"))):
            layer[f"{name}_proj.bias"] = shape[:1]
    norms = ["input", "post_attention", *(["pre_feedforward", "post_feedforward"] if kind.startswith("gemma") else [])]
    layer |= {f"{name}_layernorm.weight": (width,) for name in norms}
    if kind in ("qwen3", "gemma3_text"):
        layer |= {f"self_attn.{name}_norm.weight": (head_width(config),) for name in "qk"}
    shapes = {"model.embed_tokens.weight": (config["vocab_size"], width), "model.norm.weight": (width,)}
    if not config["tie_word_embeddings"]:
        shapes["lm_head.weight"] = (config["vocab_size"], width)
    for index in range(config["num_hidden_layers"]):
        shapes |= {f"model.layers.{index}.{name}": shape for name, shape in layer.items()}
    return shapes


def weights_of(config, dtype="float32", seed=0):
    """They keep activations and logits at about 1."""
    rng, weights = np.random.default_rng(seed), {}
    for name, shape in shapes_of(config).items():
        is_about_one = name.endswith("norm.weight") and not config["model_type"].startswith("gemma")
        weights[name] = rng.normal(is_about_one, shape[1] ** -0.5 if len(shape) == 2 else 0.2, shape).astype(dtype)
    return weights


def tokens_of(config, count=20, seed=0):
    return np.random.default_rng(seed).integers(config["vocab_size"], size=count).tolist()


def write_folder(folder, config, weights, *, shards=1, files=None):
    """`files` has the texts of further files by name."""
    folder.mkdir(exist_ok=True)
    files = {"config.json": json.dumps(config), **(files or {})}
    if shards == 1:
        save_file(weights, folder / "model.safetensors", {"format": "pt"})
    else:
        homes = {name: f"model-{i % shards + 1:05}-of-{shards:05}.safetensors" for i, name in enumerate(weights)}
        for shard in set(homes.values()):
            save_file({name: weights[name] for name in weights if homes[name] == shard}, folder / shard)
        files["model.safetensors.index.json"] = json.dumps({"metadata": {}, "weight_map": homes})
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder
