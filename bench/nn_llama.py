"""The Llama of examples/llama.py, which is written in `relax.frontend.nn`, beside the same model from `relaxc.llm`."""

import dataclasses
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from examples.llama import Config, Llama, seeded_weights
from safetensors.numpy import save_file

import relaxc.llm

CONFIG = Config(8192, 512, 1408, num_hidden_layers=8, num_attention_heads=8, num_key_value_heads=4)
THREADS = 2
TURNS = 11
PROMPT = 256
STEPS = 64

Feed = Callable[[Sequence[int]], np.ndarray]


def from_llm(weights: dict[str, np.ndarray]) -> Callable[[], Feed]:
    with tempfile.TemporaryDirectory() as folder:
        settings = {"model_type": "llama", "max_position_embeddings": 4096, "tie_word_embeddings": False}
        Path(folder, "config.json").write_text(json.dumps(dataclasses.asdict(CONFIG) | settings))
        save_file(weights, Path(folder, "model.safetensors"))
        model = relaxc.llm.load(folder, threads=THREADS)
    return lambda: model.start().feed


def from_nn(model: Llama) -> Callable[[], Feed]:
    compiled = model.compiled(THREADS)
    step = compiled["forward"]

    def start() -> Feed:
        compiled.reset()
        length = 0

        def feed(tokens: Sequence[int]) -> np.ndarray:
            nonlocal length
            length += len(tokens)
            logits: np.ndarray = step(np.array([tokens]), length)
            return logits

        return feed

    return start


def run(feed: Feed) -> tuple[float, float, np.ndarray]:
    """The seconds of a prompt and of a step after it, and the last logits."""
    started = time.perf_counter()
    logits = feed(range(PROMPT))
    prompted = time.perf_counter()
    for token in range(STEPS):
        logits = feed([token])
    return prompted - started, (time.perf_counter() - prompted) / STEPS, np.ravel(logits)


def main() -> None:
    model = Llama(CONFIG)
    model.load_state_dict(weights := seeded_weights(model))
    engines = [from_nn(model), from_llm(weights)]
    turns = [[run(start()) for start in engines] for _ in range(TURNS)]
    np.testing.assert_allclose(turns[0][0][2], turns[0][1][2], rtol=1e-3, atol=1e-3)
    print("| Case | `nn` | `relaxc.llm` | Ratio |\n| --- | --- | --- | --- |")
    for column, case in enumerate([f"A prompt of {PROMPT}", "A step after it"]):
        seconds = [(float(ours[column]), float(theirs[column])) for ours, theirs in turns]
        ours, theirs = (statistics.median(each) * 1e3 for each in zip(*seconds, strict=True))
        print(f"| {case} | {ours:.2f} ms | {theirs:.2f} ms | {statistics.median(a / b for a, b in seconds):.2f} |")


if __name__ == "__main__":
    main()
