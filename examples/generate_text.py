"""Continues a text greedily, with one compilation for the prompt and for every step with the key-value cache.

pip install huggingface_hub "tokenizers>=1"
make zoo MODELS=smollm2
python examples/generate_text.py "The three primary colours are"
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import relaxc

ZOO = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "relaxc" / "zoo"


def generate(session: relaxc.InferenceSession, prompt: list[int]) -> Iterator[int]:
    """The likeliest next token, again and again."""
    # Each is [batch, heads, past, width], and starts empty.
    cache = {
        each.name: np.zeros((1, each.shape[1], 0, each.shape[3]), np.float32)
        for each in session.get_inputs()
        if each.name.startswith("past_key_values")
    }
    fresh, length = prompt, len(prompt)
    while True:
        feed = {"input_ids": np.array([fresh]), "attention_mask": np.ones((1, length), np.int64), **cache}
        logits, *present = session.run(None, feed)
        cache = dict(zip(cache, present, strict=True))
        fresh, length = [int(logits[0, -1].argmax())], length + 1
        yield fresh[0]


def main() -> None:
    parser = argparse.ArgumentParser(description="Continues a text greedily.")
    parser.add_argument("prompt", nargs="?", default="The three primary colours are")
    parser.add_argument("--model", default=ZOO / "smollm2" / "torchscript" / "model.onnx")
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a Hugging Face repository")
    parser.add_argument("--tokens", type=int, default=40, help="the most to generate")
    options = parser.parse_args()

    tokenizer = Tokenizer.from_file(hf_hub_download(options.tokenizer, "tokenizer.json")).compile()
    ends = {tokenizer.token_to_id(token) for token in ("<|endoftext|>", "<|im_end|>")}
    tokens = list(tokenizer.encode(options.prompt).ids)
    if not tokens:
        parser.error("the prompt is empty")
    steps = generate(relaxc.InferenceSession(options.model), tokens.copy())
    for _, token in zip(range(options.tokens), steps, strict=False):
        if token in ends:
            break
        tokens.append(token)
    print(tokenizer.decode(tokens))


if __name__ == "__main__":
    main()
