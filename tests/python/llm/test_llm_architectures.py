"""Each architecture, from a folder of Hugging Face's, against the NumPy reference."""

import ml_dtypes
import numpy as np
import pytest
from decoder_checks import assert_in_any_pieces, assert_logits, assert_together_as_alone, evaluated
from reference_decoder import logits_after_each
from seeded_checkpoints import ARCHITECTURES, LLAMA3, LONGROPE, VARIANTS, config_of, tokens_of, weights_of, write_folder

import relaxc
import relaxc.llm
from relaxc import _core


def assert_evaluates(folder, config, weights):
    tokens = tokens_of(config, 12)
    assert_logits(evaluated(folder, config, tokens), logits_after_each(config, weights, tokens)[-1])


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_compiled(architecture, tmp_path):
    config = config_of(architecture)
    weights, tokens = weights_of(config), tokens_of(config, 300)
    model = relaxc.llm.load(write_folder(tmp_path, config, weights))
    assert (model.context_length, model.vocabulary_size) == (512, 50)
    expected = logits_after_each(config, weights, tokens)
    assert_in_any_pieces(model, tokens[:20], expected[:20])
    assert_together_as_alone(model, tokens, expected)
    # Longer than a call takes at once, and than a cache is at first.
    assert_logits(model.start().feed(tokens), expected[-1])
    state = model.start()
    state.feed(tokens[:255])
    assert_logits([state.feed([token]) for token in tokens[255:259]], expected[255:259])
    # Back to within the window, and to where LongRoPE has its short factors.
    state.truncate(4)
    assert_logits(state.feed(tokens[4:6]), expected[5])


@pytest.mark.parametrize("name", VARIANTS)
def test_further_settings(name, tmp_path):
    config = VARIANTS[name]
    weights = weights_of(config)
    assert_evaluates(write_folder(tmp_path, config, weights), config, weights)


@pytest.mark.parametrize("architecture", ["gemma3_text", "phi3"])
def test_the_module_prints_and_parses_back(architecture, tmp_path):
    config = config_of(architecture)
    weights = weights_of(config)
    module = _core.load(bytes(write_folder(tmp_path, config, weights)), [])
    again = relaxc.script.from_source(module.script(show_meta=True))
    relaxc.ir.assert_structural_equal(again, module)
    assert_evaluates(again, config, weights)


@pytest.mark.parametrize(("dtype", "shards"), [(np.float16, 1), (ml_dtypes.bfloat16, 3)])
def test_halves_and_shards(dtype, shards, tmp_path):
    config = config_of("gemma2")
    weights = weights_of(config, dtype)
    assert_evaluates(write_folder(tmp_path, config, weights, shards=shards), config, weights)


def test_matrices_of_unlike_dtypes(tmp_path):
    config = config_of("qwen2")
    weights = {n: w.astype("float16") if ".k_proj" in n or ".up_" in n else w for n, w in weights_of(config).items()}
    assert_evaluates(write_folder(tmp_path, config, weights), config, weights)


@pytest.mark.parametrize("differs", [False, True])
def test_a_tied_head_that_is_saved_counts(differs, tmp_path):
    config = config_of("qwen3", tie_word_embeddings=False)
    weights = weights_of(config)
    if not differs:
        weights["lm_head.weight"] = weights["model.embed_tokens.weight"]
    stored = weights | {"model.layers.0.self_attn.rotary_emb.inv_freq": np.ones(8, "float32")}
    assert_evaluates(write_folder(tmp_path, config | {"tie_word_embeddings": True}, stored), config, weights)


@pytest.mark.parametrize("prefix", ["language_model.model.", "model.language_model."])
def test_the_text_model_of_a_gemma_that_sees_images(prefix, tmp_path):
    config = config_of("gemma3_text")
    weights = weights_of(config)
    stored = {prefix + name.removeprefix("model."): tensor for name, tensor in weights.items()}
    stored |= {name: np.ones(3, "float32") for name in ("vision_tower.x.weight", "model.multi_modal_projector.x")}
    outer = {"model_type": "gemma3", "text_config": config, "vision_config": {"model_type": "siglip_vision_model"}}
    outer |= {"boi_token_index": 7, "image_token_index": 8, "mm_tokens_per_image": 256, "eos_token_id": [1, 9]}
    assert_evaluates(write_folder(tmp_path, outer, stored), config, weights)
    assert relaxc.evaluate(tmp_path, "end_tokens")().numpy().tolist() == [1, 9]


SLIDING, FULL = "sliding_attention", "full_attention"
USUAL = {"architectures": ["X"], "attention_dropout": 0.0, "bos_token_id": 1, "eos_token_id": [2, 3]}
USUAL |= {"initializer_range": 0.02, "torch_dtype": "bfloat16", "transformers_version": "4.45.0", "use_cache": True}
EVERY_DEFAULT = {"min_length": 0, "num_beams": 1, "repetition_penalty": 1.0, "torchscript": False, "pruned_heads": {}}
OLDER = {"rope_theta": None, "rope_scaling": None}
GEMMA3_ROPE = {FULL: {"rope_type": "linear", "factor": 4.0, "rope_theta": 200}, SLIDING: {"rope_theta": 30}}
SU = {"type": "su", "short_factor": LONGROPE["short_factor"], "long_factor": LONGROPE["long_factor"]}
# Other ways to write the same model.
SPELLINGS = [
    ("llama", {"hidden_act": "silu", "pretraining_tp": 1, "_name_or_path": "x", "head_dim": 8, **EVERY_DEFAULT}),
    ("llama", {**OLDER, "rope_parameters": {**LLAMA3, "rope_theta": 200}, "dtype": "float32"}),
    ("llama", {"rope_parameters": {**LLAMA3, "rope_theta": 200}}),
    ("qwen2", {"max_window_layers": 28, "layer_types": [FULL, SLIDING], "use_mrope": False}),
    ("qwen2", {"rope_scaling": {"type": "yarn", "factor": 4, "original_max_position_embeddings": 128}}),
    ("qwen3", {"attention_bias": False, "max_window_layers": 28, "use_sliding_window": False, "sliding_window": 3}),
    ("gemma2", {"hidden_act": "gelu", "hidden_activation": "gelu_pytorch_tanh", "sliding_window_size": 5}),
    ("gemma2", {"cache_implementation": "hybrid", "tie_word_embeddings": None}),
    ("gemma3_text", {**OLDER, "rope_local_base_freq": None, "rope_parameters": GEMMA3_ROPE}),
    ("gemma3_text", {"sliding_window_pattern": None, "_sliding_window_pattern": 6, "layer_types": [SLIDING, FULL]}),
    ("phi3", {"rope_scaling": SU, "auto_map": {}, "embd_pdrop": 0.0, "resid_pdrop": 0.0, "attention_bias": False}),
    ("phi3", {"full_attn_mod": 1, "interpolate_factor": 1, "lm_head_bias": False, "mlp_bias": False}),
]


@pytest.mark.parametrize(("architecture", "changes"), SPELLINGS)
def test_spellings_of_the_settings(architecture, changes, tmp_path):
    config = config_of(architecture)
    weights = weights_of(config)
    assert_evaluates(write_folder(tmp_path, config_of(architecture, **USUAL, **changes), weights), config, weights)
