"""The examples that run models of the zoo. `make zoo` runs these, for the models that have been exported."""

import itertools
import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from PIL import Image

import relaxc

from .catalogue import MODELS

EXAMPLES = Path(__file__).parents[1] / "examples"


def exported(name, exporter="torchscript"):
    if not MODELS[name].path(exporter).exists():
        pytest.skip(f"run `make zoo MODELS={name}`")
    return MODELS[name].path(exporter)


def output_of(example, *args):
    return subprocess.check_output([sys.executable, EXAMPLES / example, *map(str, args)], text=True)


@pytest.mark.parametrize("name", ["distilgpt2", "smollm2"])
def test_text_is_generated_token_for_token_as_by_pytorch(name):
    session = relaxc.InferenceSession(exported(name, "dynamo"))
    greedy = json.loads(MODELS[name].greedy_path().read_text())
    steps = runpy.run_path(str(EXAMPLES / "generate_text.py"))["generate"](session, greedy["prompt_ids"])
    assert list(itertools.islice(steps, len(greedy["new_ids"]))) == greedy["new_ids"]

    options = ["--model", exported(name), "--tokenizer", MODELS[name].repository, "--tokens", len(greedy["new_ids"])]
    assert output_of("generate_text.py", greedy["prompt"], *options) == greedy["text"] + "\n"


def test_an_image_is_classified_as_by_onnx_runtime(tmp_path):
    model, path = exported("resnet50"), tmp_path / "fractal.png"
    Image.effect_mandelbrot((400, 300), (-2, -1, 1, 1), 50).save(path)
    pixels = runpy.run_path(str(EXAMPLES / "classify_image.py"))["pixels"](path)
    [[logits]] = onnxruntime.InferenceSession(model).run(None, {"pixel_values": pixels})
    labels = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_text())["id2label"]
    lines = output_of("classify_image.py", path).splitlines()
    assert [line[9:] for line in lines[1:]] == [labels[str(index)] for index in np.argsort(-logits)[:3]]
