"""Exports the models that are not in the cache yet, and records what PyTorch gives for them."""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
import torch
import transformers

from . import networks
from .catalogue import EXPORTERS, MODELS, Feed, Model


def record(model: Model, network: torch.nn.Module) -> None:
    def run(feed: Feed) -> Feed:
        with torch.no_grad():
            outputs = network(*map(torch.from_numpy, feed.values()))
        return {name: output.numpy() for name, output in zip(model.outputs, outputs, strict=True)}

    for index, dims in enumerate(model.shapes):
        feed = model.feed(**dims)
        if dims.get("past"):  # The cache is what a prompt of that length leaves.
            _, *cache = run(model.feed(**{**dims, "sequence": dims["past"], "past": 0})).values()
            feed.update(zip(list(feed)[-len(cache) :], cache, strict=True))
        for name, mask in feed.items():
            if name.endswith("attention_mask") and len(mask) > 1:
                mask[1, mask.shape[1] // 2 :] = 0
        np.savez(model.reference_path(index), **feed, **run(feed))


def record_greedy(model: Model, network: networks.Network) -> None:
    prompt = "Once upon a time, in a small town by the sea, there lived"
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.repository)
    inputs = tokenizer(prompt, return_tensors="pt")
    [prompt_ids] = inputs["input_ids"].tolist()
    [ids] = network.network.generate(**inputs, do_sample=False, max_new_tokens=48).tolist()
    text = tokenizer.decode(ids, skip_special_tokens=True)
    greedy = {"prompt": prompt, "prompt_ids": prompt_ids, "new_ids": ids[len(prompt_ids) :], "text": text}
    model.greedy_path().write_text(json.dumps(greedy))


def export(model: Model, network: torch.nn.Module, exporter: str, path: Path) -> None:
    example = tuple(map(torch.from_numpy, model.feed(**model.shapes[-1]).values()))
    axes = {spec.name: {i: d for i, d in enumerate(spec.shape) if isinstance(d, str)} for spec in model.inputs}
    if exporter == "torchscript":
        options = {"dynamo": False, "opset_version": 17, "dynamic_axes": axes}
    else:
        options = {"dynamo": True, "optimize": exporter == "dynamo", "dynamic_shapes": (tuple(axes.values()),)}
    with torch.no_grad():
        torch.onnx.export(
            network, example, path, input_names=list(axes), output_names=model.outputs, verbose=False, **options
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=f"among {', '.join(MODELS)}")
    parser.add_argument("--exporter", action="append", choices=EXPORTERS)
    options = parser.parse_args()

    for model in (MODELS[name] for name in options.models):
        wanted = [exporter for exporter in model.exporters if exporter in (options.exporter or EXPORTERS)]
        missing = [exporter for exporter in wanted if not model.path(exporter).exists()]
        if not missing and model.weights_path().exists():
            continue
        network, weights = networks.load(model)
        if not model.weights_path().exists():
            model.weights_path().parent.mkdir(parents=True, exist_ok=True)
            record(model, network)
            if networks.is_language_model(model):
                record_greedy(model, network)
            model.weights_path().write_text(weights)
        for exporter in missing:
            print(f"Exporting {model.name} ({weights}) with {exporter}", flush=True)
            # An export that is interrupted must not look finished.
            folder = model.path(exporter).parent
            draft = folder.with_suffix(".partial")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            export(model, network, exporter, draft / "model.onnx")
            draft.rename(folder)


if __name__ == "__main__":
    main()
