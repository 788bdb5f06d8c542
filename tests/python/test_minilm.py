"""A real model, unchanged, against ONNX Runtime. Skipped if it cannot be downloaded."""

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from onnxruntime.transformers import optimizer
from support import ROOT, raises, run_passes, run_python

import relaxc
from relaxc import _core

pytestmark = pytest.mark.xdist_group("minilm")


@pytest.fixture(scope="module")
def path():
    try:
        hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json")
        return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except Exception as error:
        pytest.skip(f"MiniLM cannot be downloaded: {error}")


@pytest.fixture(scope="module")
def model(path):
    return relaxc.compile(path, threads=2)


@pytest.fixture(scope="module")
def reference(path):
    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])


def feed(batch, length):
    rng = np.random.default_rng([batch, length])
    ids = rng.integers(0, 30522, (batch, length))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": rng.integers(0, 2, ids.shape)}


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (3, 50), (1, 128), (8, 128), (1, 512)])
def test_one_compilation_matches_at_every_shape(model, reference, shape):
    inputs = feed(*shape)
    if shape == (3, 50):
        inputs["attention_mask"][1, 20:] = inputs["attention_mask"][2, 1:] = 0
    np.testing.assert_allclose(model(**inputs).numpy(), reference.run(None, inputs)[0], rtol=1e-3, atol=1e-4)


def test_it_matches_after_the_transformer_optimiser_of_onnx_runtime(path, reference):
    optimised = optimizer.optimize_model(path, "bert", num_heads=12, hidden_size=384, opt_level=0).model
    assert {"Attention", "SkipLayerNormalization", "BiasGelu"} <= {node.op_type for node in optimised.graph.node}
    session = relaxc.InferenceSession(optimised.SerializeToString())
    for inputs in [feed(1, 1), feed(1, 70), feed(3, 20)]:
        inputs["attention_mask"][1:, 9:] = 0
        np.testing.assert_allclose(session.run(None, inputs)[0], reference.run(None, inputs)[0], rtol=1e-3, atol=1e-4)


def test_the_first_and_last_stage_print_and_parse_back(path):
    first = _core.load(path.encode(), [])
    last = run_passes(first, _core.pipeline())
    assert not relaxc.ir.structural_equal(first, last)
    for module in [first, last]:
        relaxc.ir.assert_structural_equal(module, relaxc.script.from_source(module.script(show_meta=True)))


def test_bad_inputs(model):
    inputs = feed(1, 4)
    with raises("index-out-of-range", "index 30522 in `input_ids`.* 30522"):
        model(**{**inputs, "input_ids": np.full((1, 4), 30522)})
    with raises("dtype-mismatch", "`input_ids` must have dtype int64"):
        model(**{**inputs, "input_ids": np.ones((1, 4), "int32")})
    with raises("rank-mismatch", "`input_ids` must have rank 2"):
        model(**{**inputs, "input_ids": np.ones(4, "int64")})
    with raises("shape-mismatch", "`attention_mask` must have extent 4 .*`input_ids`"):
        model(**{**inputs, "attention_mask": np.ones((1, 3), "int64")})
    with raises("shape-mismatch", "position_embeddings.* 513 .* 512"):
        model(**feed(1, 513))


def test_a_truncated_copy_is_refused(path, tmp_path):
    with open(path, "rb") as whole:
        (tmp_path / "cut.onnx").write_bytes(whole.read(1_000_000))
    with pytest.raises(relaxc.Error, match=r"cut\.onnx: error.*truncated"):
        relaxc.compile(tmp_path / "cut.onnx")


def test_the_example_ranks_sentences(path):
    sentences = ["Stock prices fell sharply.", "A kitten sleeps on the rug.", "Dogs bark at night."]
    result = run_python(ROOT / "examples" / "embed_sentences.py", "The cat naps on a mat.", *sentences)
    assert result.returncode == 0, result.stderr
    assert [line[8:] for line in result.stdout.splitlines()[1:]] == [sentences[1], sentences[2], sentences[0]]
