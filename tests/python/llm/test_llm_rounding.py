"""The options `quantize` and `cache`."""

import ml_dtypes
import numpy as np
import pytest
from decoder_checks import (
    assert_logits,
    assert_rounding_model,
    distances,
    one_by_one,
    size_of_weights,
)
from reference_decoder import logits_after_each
from seeded_checkpoints import config_of, tokens_of, weights_of, write_folder
from seeded_gguf import tensors_of, write_gguf
from support import raises

import relaxc.llm

CONFIG = config_of("qwen3", hidden_size=128, intermediate_size=128, head_dim=64, num_hidden_layers=1, vocab_size=512)
TOKENS = tokens_of(CONFIG)
MATRICES = [name for name, tensor in weights_of(CONFIG).items() if tensor.ndim == 2]
ELEMENTS = sum(tensor.size for tensor in weights_of(CONFIG).values())


def on_a_grid(matrix, bits):
    """Near `matrix`, but exactly codes of so many bits times a float16 for each block, which has the lowest code."""
    half = 2 ** (bits - 1)
    blocks = matrix.reshape(-1, 32)
    extremes = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=1, keepdims=True), 1)
    steps = (extremes / -half).astype("float16").astype("float32")
    return (np.clip(np.rint(blocks / steps), -half, half - 1) * steps).reshape(matrix.shape)


@pytest.mark.parametrize(("mode", "bits", "head_bits"), [("q8", 8, 8), ("q4", 4, 6)])
def test_blocks_lose_nothing_of_weights_that_fit_them(mode, bits, head_bits, tmp_path):
    weights = weights_of(CONFIG)
    widths = {name: head_bits if "embed" in name else bits for name in MATRICES}
    weights |= {name: on_a_grid(weights[name], width) for name, width in widths.items()}
    model = relaxc.llm.load(write_folder(tmp_path, CONFIG, weights), mode)
    assert_rounding_model(model, CONFIG, weights, cache="float16")
    assert size_of_weights(model, tmp_path) < 1.1 * sum(weights[n].size * (w + 0.5) / 8 for n, w in widths.items())


def test_float16_weights(tmp_path):
    weights = weights_of(CONFIG, "float16")
    stored = {name: tensor.astype("float32") for name, tensor in weights.items()}
    model = relaxc.llm.load(write_folder(tmp_path, CONFIG, stored), "float16")
    assert_logits(one_by_one(model, TOKENS), logits_after_each(CONFIG, weights, TOKENS))
    assert size_of_weights(model, tmp_path) < 1.1 * 2 * ELEMENTS


@pytest.mark.parametrize("dtype", ["float32", "float16", ml_dtypes.bfloat16])
def test_int8_is_nearer_than_six_bits_would_be(dtype, tmp_path):
    weights = weights_of(CONFIG, dtype)
    model = relaxc.llm.load(write_folder(tmp_path, CONFIG, weights), "int8")
    exact = logits_after_each(CONFIG, weights, TOKENS)
    coarser = logits_after_each(CONFIG, weights | {name: on_a_grid(weights[name], 6) for name in MATRICES}, TOKENS)
    assert distances(one_by_one(model, TOKENS), exact).mean() < distances(coarser, exact).mean()
    assert size_of_weights(model, tmp_path) < 1.1 * ELEMENTS


def test_rows_that_are_no_whole_blocks_stay_floats(tmp_path):
    config = config_of("mistral", hidden_size=24, num_hidden_layers=1)
    weights, tokens = weights_of(config), tokens_of(config)
    model = relaxc.llm.load(write_folder(tmp_path, config, weights), "q4", cache="float32")
    assert_logits(one_by_one(model, tokens), logits_after_each(config, weights, tokens))


def test_a_cache_of_float16(tmp_path):
    config = config_of("mistral", num_hidden_layers=1)
    weights = weights_of(config)
    model = relaxc.llm.load(write_folder(tmp_path, config, weights), cache="float16")
    assert_rounding_model(model, config, weights, rounds_inputs=False, cache="float16")


def test_mistaken_options(tmp_path):
    weights = weights_of(CONFIG)
    folder = write_folder(tmp_path, CONFIG, weights)
    with raises("invalid-argument", "q3"):
        relaxc.llm.load(folder, "q3")
    with raises("invalid-argument", "`quantize` is a name"):
        relaxc.llm.load(folder, 8)
    with raises("invalid-argument", "`cache` is .* not 'int8'"):
        relaxc.llm.load(folder, cache="int8")
    path = write_gguf(tmp_path / "model.gguf", CONFIG, tensors_of(CONFIG, weights, lambda name: "Q8_0")[0])
    with raises("invalid-argument", "quantised already"):
        relaxc.llm.load(path, "q4")
