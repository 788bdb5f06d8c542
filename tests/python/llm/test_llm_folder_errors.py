"""What can be wrong with a folder of Hugging Face's."""

import json
import os
import struct

import numpy as np
import pytest
from seeded_checkpoints import LINEAR, LLAMA3, LONGROPE, config_of, weights_of, write_folder
from support import LFS_POINTER, raises

import relaxc.llm

CONFIG = config_of("llama")
NORM = "model.norm.weight"
UNSUPPORTED, INVALID = "unsupported", "invalid-model"
LONG = {"rope_type": "longrope", "short_factor": [1] * 6, "long_factor": [2] * 6}


def assert_refused(folder, code, message):
    with raises(code, message):
        relaxc.llm.load(folder)


@pytest.mark.parametrize(
    ("architecture", "changes", "code", "message"),
    [
        ("llama", {"model_type": "mamba"}, UNSUPPORTED, '`model_type` is "mamba".*llama, mistral'),
        ("llama", {"model_type": None}, INVALID, "`model_type` is missing"),
        ("llama", {"clip_qkv": 8}, UNSUPPORTED, "`clip_qkv` is not understood"),
        ("llama", {"sliding_window": 8}, UNSUPPORTED, "`sliding_window` is not understood"),
        ("llama", {"quantization_config": {"bits": 4}}, UNSUPPORTED, "the weights are quantised already"),
        ("llama", {"hidden_act": "mish"}, UNSUPPORTED, '`hidden_act` is "mish"'),
        ("llama", {"is_causal": False}, UNSUPPORTED, "`is_causal` is false"),
        ("llama", {"pruned_heads": {"0": [1]}}, UNSUPPORTED, "`pruned_heads`"),
        ("llama", {"hidden_size": None}, INVALID, "`hidden_size` is missing"),
        ("llama", {"hidden_size": "32"}, INVALID, "`hidden_size` must be an integer"),
        ("llama", {"num_attention_heads": 0}, INVALID, "`num_attention_heads` must be from 1"),
        ("llama", {"num_hidden_layers": 2**24}, INVALID, "`num_hidden_layers` must be from 1 to 1024"),
        ("llama", {"head_dim": 2**24}, INVALID, "`head_dim` must be from 1 to 4096"),
        ("llama", {"head_dim": 7}, INVALID, "cannot turn 7 elements"),
        ("llama", {"rms_norm_eps": -1}, INVALID, "`rms_norm_eps` must be finite and above 0"),
        ("llama", {"num_key_value_heads": 3}, INVALID, "3 heads of keys cannot be shared evenly among 4"),
        ("llama", {"vocab_size": 51}, INVALID, r"embed_tokens.weight` has the shape \(50, 32\).*\(51, 32\)"),
        ("llama", {"num_hidden_layers": 3}, INVALID, "`model.layers.2.input_layernorm.weight` is missing"),
        ("llama", {"num_hidden_layers": 1}, UNSUPPORTED, "`model.layers.1.* has no place"),
        ("llama", {"mlp_bias": False}, UNSUPPORTED, "mlp.down_proj.bias` has no place"),
        ("llama", {"partial_rotary_factor": 0.5}, INVALID, "partial_rotary_factor` cannot be 0.5"),
        ("llama", {"rope_scaling": {"rope_type": "ntk"}}, UNSUPPORTED, '`rope_scaling.rope_type` is "ntk"'),
        ("llama", {"rope_scaling": LLAMA3 | {"alpha": 2}}, UNSUPPORTED, "`rope_scaling.alpha` is not understood"),
        ("llama", {"rope_scaling": {"type": "linear"}}, INVALID, "`rope_scaling.factor` is missing"),
        ("llama", {"rope_scaling": LINEAR | {"factor": 1e-60}}, INVALID, "rotary embedding .* not finite"),
        ("llama", {"rope_parameters": {"rope_theta": 1e6}}, INVALID, "`rope_scaling` disagrees with `rope_parameters`"),
        ("qwen2", {"layer_types": ["full_attention"]}, INVALID, "`layer_types` has 1 item, but there are 2 layers"),
        ("qwen3", {"layer_types": ["linear_attention"] * 2}, UNSUPPORTED, "the kind `linear_attention`"),
        ("qwen3", {"layer_types": ["sliding_attention"] * 2}, INVALID, "asks for a sliding window, but there is none"),
        ("gemma2", {"sliding_window_pattern": 3}, UNSUPPORTED, "`sliding_window_pattern` is 3"),
        ("gemma3_text", {"attn_logit_softcapping": 50}, UNSUPPORTED, "`attn_logit_softcapping` is not understood"),
        ("gemma3_text", {"use_bidirectional_attention": True}, UNSUPPORTED, "`use_bidirectional_attention`"),
        ("gemma3_text", {"rope_parameters": {"sliding_attention": LONG}}, UNSUPPORTED, "sliding_attention.*longrope"),
        ("phi3", {"rope_scaling": LONGROPE | {"long_factor": [1]}}, INVALID, "each of its 3 pairs, but is given 1"),
        ("phi3", {"original_max_position_embeddings": 1}, INVALID, "attention_factor` must be finite"),
    ],
)
def test_settings(architecture, changes, code, message, tmp_path):
    write_folder(tmp_path, config_of(architecture, **changes), weights_of(config_of(architecture)))
    assert_refused(tmp_path, code, message)


def test_a_gemma_that_sees_images(tmp_path):
    text = config_of("gemma3_text", tie_word_embeddings=None)
    weights = weights_of(config_of("gemma3_text"))
    outer = {"model_type": "gemma3", "text_config": text}
    assert_refused(write_folder(tmp_path, outer | {"audio_config": {}}, weights), UNSUPPORTED, "`audio_config`")
    write_folder(tmp_path, outer | {"tie_word_embeddings": False}, weights)
    assert_refused(tmp_path, INVALID, "`lm_head.weight` is missing")
    write_folder(tmp_path, outer, weights | {"language_model." + NORM: weights[NORM]})
    assert_refused(tmp_path, INVALID, "is another name for")


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "malformed"), ("[]", "must be an object"), ('{"a":' + "[" * 10**5 + "]" * 10**5 + "}", "nested more than")],
    ids=["cut", "list", "deep"],
)
def test_malformed_json(text, message, tmp_path):
    assert_refused(write_folder(tmp_path, CONFIG, weights_of(CONFIG), files={"config.json": text}), INVALID, message)


def test_missing_files(tmp_path):
    assert_refused(tmp_path, INVALID, "neither config.json nor genai_config.json")
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    assert_refused(tmp_path, INVALID, "neither model.safetensors nor")


@pytest.mark.parametrize("kept", [0, 7, 8, 100, -1])
def test_a_truncated_file(kept, tmp_path):
    path = write_folder(tmp_path, CONFIG, weights_of(CONFIG)) / "model.safetensors"
    os.truncate(path, kept % path.stat().st_size)
    assert_refused(tmp_path, INVALID, "truncated")


@pytest.mark.parametrize(
    ("changes", "code", "message"),
    [
        ({"dtype": "F8_E4M3"}, UNSUPPORTED, "has the type F8_E4M3"),
        ({"dtype": "F16"}, INVALID, "has 128 bytes, but its shape .* needs 64"),
        ({"shape": [-1]}, INVALID, "impossible shape"),
        ({"shape": [2**62, 4, 0]}, INVALID, "impossible shape"),
        ({"shape": [1] * 100 + [32]}, INVALID, "settings ask for"),
        ({"data_offsets": [128, 0]}, INVALID, "no range"),
        ({"data_offsets": [2**63 - 129, 2**63 - 1]}, INVALID, "but the file ends"),
        ({"data_offsets": [4, 132]}, INVALID, "overlaps `lm_head.weight`"),
    ],
)
def test_an_inconsistent_header(changes, code, message, tmp_path):
    path = write_folder(tmp_path, CONFIG, weights_of(CONFIG)) / "model.safetensors"
    content = path.read_bytes()
    end = 8 + struct.unpack_from("<Q", content)[0]
    header = json.loads(content[8:end])
    header[NORM] |= changes
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + content[end:])
    assert_refused(tmp_path, code, f"`{NORM}` .*{message}")


@pytest.mark.parametrize(
    ("homes", "code", "message"),
    [
        ({NORM: "absent.safetensors"}, "io", "cannot open"),
        ({NORM: "../model.safetensors"}, INVALID, "must name a file in this folder"),
        ({"other": "model-00001-of-00002.safetensors"}, INVALID, "other` names a shard that lacks this tensor"),
        ({NORM: "again"}, INVALID, f"`{NORM}` is in two shards"),
    ],
)
def test_an_inconsistent_index(homes, code, message, tmp_path):
    write_folder(tmp_path, CONFIG, {NORM: np.ones(32, "float32")})
    (tmp_path / "model.safetensors").rename(tmp_path / "again")
    index = write_folder(tmp_path, CONFIG, weights_of(CONFIG), shards=2) / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": json.loads(index.read_text())["weight_map"] | homes}))
    assert_refused(tmp_path, code, message)


def test_a_pointer_of_git_lfs_is_named(tmp_path):
    folder = write_folder(tmp_path / "model", CONFIG, weights_of(CONFIG))
    (folder / "model.safetensors").write_text(LFS_POINTER)
    assert_refused(folder, INVALID, "git lfs pull")
