"""Small models as GGUF files, with the conventions of llama.cpp's converter."""

import gguf
import numpy as np
from reference_decoder import head_width, plain_frequencies, rotation, scaling_of
from seeded_checkpoints import config_of

TYPES = gguf.GGMLQuantizationType
# Where a block has its float16 factors, for the types that the `gguf` package cannot round to.
_FACTORS = {"Q4_K": [0, 2], "Q5_K": [0, 2], "Q6_K": [208], "IQ4_NL": [0]}
BLOCK_TYPES = ["Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", *_FACTORS]


def gguf_config_of(architecture, **changes):
    """Without the settings for which the format has no place."""
    if architecture.startswith("gemma"):
        changes = {"query_pre_attn_scalar": None, **changes}
    if architecture in ("mistral", "qwen2"):
        changes = {"sliding_window": None, "use_sliding_window": None, **changes}
    return config_of(architecture, **changes)


def architecture_of(config):
    return {"mistral": "llama", "gemma3_text": "gemma3"}.get(config["model_type"], config["model_type"])


def stored_as(kind, matrix):
    """The bytes of each row in that type. Where they cannot be rounded from `matrix`, they are random, at its scale."""
    if kind not in _FACTORS:
        return gguf.quants.quantize(matrix, TYPES[kind])
    elements, size = gguf.GGML_QUANT_SIZES[TYPES[kind]]
    rng = np.random.default_rng(matrix.view("uint32")[0, :4])
    blocks = rng.integers(256, size=(matrix.size // elements, size), dtype="uint8")
    factors = rng.uniform(0.5, 1, (len(blocks), 1)) * rng.choice([-1, 1], (len(blocks), 1))

    def with_factors(scale):
        # The second is that of the offsets, which then about centre the codes.
        for at, times in zip(_FACTORS[kind], [1, 16 if kind == "Q5_K" else 8], strict=False):
            blocks[:, at : at + 2] = (factors * scale * times).astype("float16").view("uint8")
        return blocks.reshape(len(matrix), -1)

    return with_factors(matrix.std() / gguf.quants.dequantize(with_factors(1), TYPES[kind]).std())


def metadata_of(config):
    kind, scaling = scaling_of(config), config.get("rope_scaling", {})
    own = {
        "context_length": config["max_position_embeddings"],
        "embedding_length": config["hidden_size"],
        "feed_forward_length": config["intermediate_size"],
        "block_count": config["num_hidden_layers"],
        "attention.head_count": config["num_attention_heads"],
        "attention.head_count_kv": config["num_key_value_heads"],
        "attention.key_length": config.get("head_dim"),
        "attention.value_length": config.get("head_dim"),
        "attention.layer_norm_rms_epsilon": config["rms_norm_eps"],
        "attention.sliding_window": config.get("sliding_window"),
        "attention.sliding_window_pattern": config.get("sliding_window_pattern"),
        "attn_logit_softcapping": config.get("attn_logit_softcapping"),
        "final_logit_softcapping": config.get("final_logit_softcapping"),
        "rope.dimension_count": 2 * len(plain_frequencies(config, 1)),
        "rope.freq_base": config["rope_theta"],
        "rope.freq_base_swa": config.get("rope_local_base_freq"),
    }
    if kind in ("linear", "yarn"):
        own["rope.scaling.type"], own["rope.scaling.factor"] = kind, scaling["factor"]
        own["rope.scaling.original_context_length"] = scaling.get("original_max_position_embeddings")
        own |= {f"rope.scaling.yarn_{name}": scaling.get(name) for name in ("beta_fast", "beta_slow", "truncate")}
        own["rope.scaling.yarn_attn_factor"] = scaling.get("attention_factor")
    if kind == "longrope":
        own["rope.scaling.original_context_length"] = config["original_max_position_embeddings"]
        own["rope.scaling.attn_factor"] = float(rotation(config, 1)[1])
    return {f"{architecture_of(config)}.{name}": value for name, value in own.items()}


def _factors_of(config):
    if scaling_of(config) == "llama3":
        return {"rope_freqs.weight": plain_frequencies(config, config["rope_theta"]) / rotation(config, 1)[0]}
    if scaling_of(config) == "longrope":
        return {f"rope_factors_{each}.weight": config["rope_scaling"][f"{each}_factor"] for each in ("long", "short")}
    return {}


def tensors_of(config, weights, type_of=lambda name: "F32"):
    """GGUF's tensors as `{name: (array, type)}`, and the weights that they stand for."""
    architecture = architecture_of(config)
    number = next(number for number, name in gguf.MODEL_ARCH_NAMES.items() if name == architecture)
    names = gguf.get_tensor_name_map(number, config["num_hidden_layers"])
    tensors = {name: (np.float32(factors), "F32") for name, factors in _factors_of(config).items()}
    decoded = {}
    for name, tensor in weights.items():
        kind = type_of(name) if tensor.ndim == 2 else "F32"
        stored = stored_as(kind, tensor)
        decoded[name] = gguf.quants.dequantize(stored, TYPES[kind])
        if architecture.startswith("gemma") and name.endswith("norm.weight"):
            stored = stored + 1
        if architecture == "llama" and (".q_proj." in name or ".k_proj." in name):
            stored = stored[np.arange(len(stored)).reshape(-1, 2, head_width(config) // 2).transpose(0, 2, 1).ravel()]
        tensors[names.get_name(name, try_suffixes=(".weight", ".bias"))] = (stored, kind)
    return tensors, decoded


def write_gguf(path, config, tensors, metadata=None):
    """A value of None in `metadata` takes the setting out."""
    metadata = {**metadata_of(config), **(metadata or {})}
    writer = gguf.GGUFWriter(path, metadata.pop("general.architecture", architecture_of(config)))
    if alignment := metadata.pop("general.alignment", None):
        writer.add_custom_alignment(alignment)
    for name, value in metadata.items():
        if value is not None:
            is_count = type(value) is int and value >= 0
            writer.add_key_value(
                name, value, gguf.GGUFValueType.UINT32 if is_count else gguf.GGUFValueType.get_type(value)
            )
    for name, (array, kind) in tensors.items():
        writer.add_tensor(name, array, raw_dtype=TYPES[kind])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
