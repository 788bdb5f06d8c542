"""Folders of ONNX Runtime GenAI's, against the NumPy reference."""

import json
import os

import pytest
from decoder_checks import (
    assert_in_any_pieces,
    assert_logits,
    assert_rounding_model,
    assert_together_as_alone,
    evaluated,
)
from reference_decoder import logits_after_each
from seeded_checkpoints import VARIANTS, config_of, tokens_of, weights_of
from seeded_genai import settings_of, write_genai
from support import raises

import relaxc.llm

PLAIN = VARIANTS["phi3-plain"]


def test_a_graph_that_branches_for_longrope(tmp_path):
    config = config_of("phi3")
    weights, tokens = write_genai(tmp_path, config, weights_of(config)), tokens_of(config)
    model, expected = relaxc.llm.load(tmp_path), logits_after_each(config, weights, tokens)
    assert (model.context_length, model.vocabulary_size) == (512, 50)
    assert_in_any_pieces(model, tokens, expected)
    assert_together_as_alone(model, tokens, expected)


def test_four_bits_and_a_pruned_head(tmp_path):
    config = PLAIN | {"hidden_size": 128, "intermediate_size": 64, "num_hidden_layers": 1}
    weights = write_genai(tmp_path, config, weights_of(config), in_four_bits=True, prunes_head=True)
    assert_rounding_model(relaxc.llm.load(tmp_path), config, weights, cache="float16")
    assert_rounding_model(relaxc.llm.load(tmp_path, cache="float32"), config, weights)


@pytest.mark.parametrize("prunes_head", [False, True])
def test_evaluated(prunes_head, tmp_path):
    weights, tokens = write_genai(tmp_path, PLAIN, weights_of(PLAIN), prunes_head=prunes_head), tokens_of(PLAIN, 9)
    assert_logits(evaluated(tmp_path, PLAIN, tokens), logits_after_each(PLAIN, weights, tokens)[-1])


@pytest.mark.parametrize(
    ("name", "value", "code", "message"),
    [
        ("vision", {"filename": "x"}, "unsupported", "`model.vision` is not understood"),
        ("context_length", None, "invalid-model", "`model.context_length` is missing"),
        ("vocab_size", 51, "invalid-model", "gives 50 logits, but .* vocabulary of 51"),
        ("decoder.head_size", 16, "shape-mismatch", "16"),
        ("decoder.num_key_value_heads", 4, "shape-mismatch", "4"),
        ("decoder.num_hidden_layers", 3, "unsupported", "each of the 3 layers must have one GroupQueryAttention"),
        ("decoder.pipeline", [], "unsupported", "`model.decoder.pipeline` is not understood"),
        ("decoder.filename", "absent.onnx", "io", "cannot open"),
        ("decoder.filename", "../model.onnx", "invalid-model", "must name a file in this folder"),
        ("decoder.inputs.inputs_embeds", "x", "unsupported", "`model.decoder.inputs.inputs_embeds` is not understood"),
        ("decoder.inputs.input_ids", "x", "[a-z-]+", "input_ids"),
        ("decoder.inputs.past_key_names", "x.%d", "[a-z-]+", "past_key_values.0.key"),
        ("decoder.outputs.logits", "scores", "invalid-model", "no output `scores`"),
    ],
)
def test_mistaken_settings(name, value, code, message, tmp_path):
    write_genai(tmp_path, PLAIN, weights_of(PLAIN))
    settings = settings_of(PLAIN)
    *parents, last = ["model", *name.split(".")]
    part = settings
    for parent in parents:
        part = part[parent]
    part[last] = value
    (tmp_path / "genai_config.json").write_text(json.dumps(settings))
    with raises(code, message):
        relaxc.llm.load(tmp_path)


@pytest.mark.parametrize("name", ["model.onnx", "model.onnx.data", "genai_config.json"])
def test_a_truncated_file(name, tmp_path):
    write_genai(tmp_path, PLAIN, weights_of(PLAIN))
    os.truncate(tmp_path / name, (tmp_path / name).stat().st_size // 2)
    with pytest.raises(relaxc.Error, match=name):
        relaxc.llm.load(tmp_path)
