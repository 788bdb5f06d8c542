"""Ranks sentences by how close they are in meaning to a query, with all-MiniLM-L6-v2 from Hugging Face.

pip install huggingface_hub "tokenizers>=1"
python examples/embed_sentences.py ["a query" "a sentence" "another" ...]
"""

import sys

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Tokenizer

import relaxc

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
QUERY = "How do I make my program run faster?"
SENTENCES = [
    "The orchard is full of apples in September.",
    "Profile the code first, then optimise its hottest loops.",
    "She ran the marathon in under three hours.",
    "A compiler turns source text into machine instructions.",
    "Simmer the onions until they are soft and golden.",
]


def embed(model: relaxc.Executable, tokenizer: CompiledTokenizer, sentences: list[str]) -> NDArray[np.float32]:
    """One unit vector for each sentence: the mean of its tokens' states."""
    encodings = tokenizer.encode_batch(sentences)
    mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
    length = mask.sum(axis=1).max()  # The tokenizer pads to 128, but the model runs at any length.
    ids = np.array([encoding.ids for encoding in encodings], np.int64)[:, :length]
    mask = mask[:, :length]

    states = np.from_dlpack(model(input_ids=ids, attention_mask=mask, token_type_ids=np.zeros_like(ids)))
    sums = (states * mask[:, :, None].astype(np.float32)).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def main() -> None:
    query, *sentences = sys.argv[1:] or [QUERY]
    sentences = sentences or SENTENCES
    model = relaxc.compile(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()

    similarities = embed(model, tokenizer, sentences) @ embed(model, tokenizer, [query])[0]
    print(query)
    for index in np.argsort(-similarities):
        print(f"{similarities[index]:6.3f}  {sentences[index]}")


if __name__ == "__main__":
    main()
