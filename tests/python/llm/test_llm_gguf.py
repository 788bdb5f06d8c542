"""GGUF files of each architecture and type, against the NumPy reference."""

import numpy as np
import pytest
from decoder_checks import (
    assert_in_any_pieces,
    assert_logits,
    assert_rounding_model,
    assert_rounds_alike,
    evaluated,
    size_of_weights,
)
from reference_decoder import logits_after_each
from seeded_checkpoints import ARCHITECTURES, VARIANTS, tokens_of, weights_of
from seeded_gguf import BLOCK_TYPES, gguf_config_of, tensors_of, write_gguf

import relaxc
import relaxc.llm
from relaxc import _core

WIDE = {"hidden_size": 256, "intermediate_size": 256, "head_dim": 64, "num_hidden_layers": 1}
CASES = {name: gguf_config_of(name) for name in ARCHITECTURES}
CASES |= {
    name: VARIANTS[name] for name in ("llama-tied", "llama-linear", "qwen3-yarn", "qwen3-yarn-factor", "phi3-plain")
}


@pytest.mark.parametrize("name", CASES)
def test_architectures(name, tmp_path):
    config = CASES[name]
    tensors, weights = tensors_of(config, weights_of(config))
    path, tokens = write_gguf(tmp_path / "model.gguf", config, tensors), tokens_of(config, 12)
    expected = logits_after_each(config, weights, tokens)
    for length in (8, 12):
        assert_logits(evaluated(path, config, tokens[:length]), expected[length - 1])


@pytest.mark.parametrize("kind", ["F32", "F16", "BF16", *BLOCK_TYPES])
def test_types_keep_their_values_and_their_size(kind, tmp_path):
    config = gguf_config_of("mistral", **WIDE, vocab_size=1024, tie_word_embeddings=True)
    tensors, weights = tensors_of(config, weights_of(config), lambda name: kind)
    path, tokens = write_gguf(tmp_path / "model.gguf", config, tensors), tokens_of(config)
    model = relaxc.llm.load(path, cache="float32")
    if kind in BLOCK_TYPES:
        assert_rounding_model(model, config, weights)
    else:
        assert_in_any_pieces(model, tokens, logits_after_each(config, weights, tokens))
    # The embeddings are two fifths of the file, so a second copy of them would show.
    assert size_of_weights(model, tmp_path) < 1.1 * path.stat().st_size


def test_a_mixture_of_types_with_a_head_of_its_own(tmp_path):
    types = {"v_proj": "Q6_K", "up_proj": "Q5_0", "lm_head": "Q8_0"}
    config = gguf_config_of("llama", **WIDE)
    tensors, weights = tensors_of(config, weights_of(config), lambda name: types.get(name.split(".")[-2], "Q4_K"))
    model = relaxc.llm.load(write_gguf(tmp_path / "model.gguf", config, tensors))
    assert_rounding_model(model, config, weights, cache="float16")


def test_a_module_with_blocks_prints_parses_back_and_is_evaluated(tmp_path):
    config = gguf_config_of("mistral", intermediate_size=32, head_dim=8, num_hidden_layers=1)
    tensors, weights = tensors_of(config, weights_of(config), lambda name: "Q5_1")
    module = _core.load(bytes(write_gguf(tmp_path / "model.gguf", config, tensors)), [])
    again = relaxc.script.from_source(module.script(show_meta=True))
    relaxc.ir.assert_structural_equal(again, module)
    tokens = tokens_of(config, 5)
    actual = [evaluated(again, config, tokens[: i + 1], "float16") for i in range(len(tokens))]
    rounded = logits_after_each(config, weights, tokens, rounds_inputs=True, cache="float16")
    assert_rounds_alike(actual, rounded, logits_after_each(config, weights, tokens))


def test_what_else_a_file_may_have(tmp_path):
    config = gguf_config_of("phi3", sliding_window=0)
    tensors, weights = tensors_of(config, weights_of(config))
    metadata = {"general.alignment": 128, "general.tags": ["a", "b"], "split.count": 0, "quantize.imatrix.file": "x"}
    metadata |= {"tokenizer.ggml.eos_token_id": 4, "tokenizer.ggml.eot_token_id": 9}
    path, tokens = write_gguf(tmp_path / "no-suffix", config, tensors, metadata), tokens_of(config, 9)
    assert_logits(evaluated(path, config, tokens), logits_after_each(config, weights, tokens)[-1])
    np.testing.assert_array_equal(relaxc.evaluate(path, "end_tokens")().numpy(), [4, 9])
