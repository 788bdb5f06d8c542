"""Against `transformers` itself, which runs in the Python that ZOO_PYTHON names."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from decoder_checks import assert_in_any_pieces, assert_logits, evaluated
from reference_decoder import logits_after_each
from seeded_checkpoints import ARCHITECTURES, VARIANTS, config_of, tokens_of, weights_of, write_folder

import relaxc.llm
from relaxc.llm._hub import resolve

PYTHON = os.environ.get("ZOO_PYTHON")
pytestmark = [
    pytest.mark.skipif(not PYTHON, reason="ZOO_PYTHON does not name a Python that has transformers"),
    pytest.mark.xdist_group("llm-transformers"),
]

CASES = {name: config_of(name) for name in ARCHITECTURES} | VARIANTS


def run_reference(job, folder):
    command = [PYTHON, Path(__file__).with_name("transformers_reference.py"), job, folder]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=1200)
    assert result.returncode == 0, result.stderr[-4000:]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    for name, config in CASES.items():
        case = json.dumps({"tokens": tokens_of(config)})
        write_folder(folder / name, config, weights_of(config), files={"case.json": case})
    run_reference("logits", folder)
    return folder


@pytest.mark.parametrize("name", CASES)
def test_logits(cases, name):
    config, tokens, expected = CASES[name], tokens_of(CASES[name]), np.load(cases / name / "logits.npy")
    assert_logits(logits_after_each(config, weights_of(config), tokens), expected)
    assert_logits(evaluated(cases / name, config, tokens), expected[-1])
    assert_in_any_pieces(relaxc.llm.load(cases / name / "saved"), tokens, expected)


def test_the_text_model_of_a_gemma_that_sees_images(cases):
    folder, config = cases / "gemma3_text", CASES["gemma3_text"]
    assert_logits(evaluated(folder / "multimodal", config, tokens_of(config)), np.load(folder / "logits.npy")[-1])


def test_greedy_text_of_a_real_model(tmp_path):
    try:
        source = resolve("HuggingFaceTB/SmolLM2-135M-Instruct")
    except relaxc.Error as error:
        pytest.skip(f"SmolLM2 cannot be downloaded: {error}")
    messages, most = [{"role": "user", "content": "Why is the sky blue?"}], 64
    (tmp_path / "sky").mkdir()
    (tmp_path / "sky" / "case.json").write_text(json.dumps({"model": str(source), "messages": messages, "most": most}))
    run_reference("text", tmp_path)
    expected, model = json.loads((tmp_path / "sky" / "text.json").read_text()), relaxc.llm.load(source)
    assert model.encode(messages) == expected["prompt"]
    generation = model.generate(messages, most)
    assert "".join(generation) == expected["text"]
    assert generation.tokens == expected["tokens"][: -1 if generation.has_ended else None]
