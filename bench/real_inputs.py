"""Text and pictures for the models of the zoo. Rounding that spoils these need not show on noise, and the reverse."""

import numpy as np
from huggingface_hub import hf_hub_download
from matplotlib import cbook
from PIL import Image
from tokenizers import Tokenizer
from zoo.catalogue import Feed, Model

TEXT = (
    "The ferry left before dawn, and by the time the fog lifted the passengers could see the lighthouse on the "
    "northern point. Most of them were going to the market, where farmers from the islands sell cheese, wool and "
    "smoked fish on Saturdays. A few were students on their way back to the university, reading about cell biology or "
    "the history of banking while their coffee went cold. The captain said that the weather would turn in the "
    "afternoon, so the last crossing might be cancelled. Nobody seemed worried: there is a small hotel by the "
    "harbour, and its owner has never turned anyone away. In 1987 a storm kept forty people there for three nights, "
    "and two of them later married. "
)


def real_feed(model: Model, **dims: int) -> Feed:
    """As `model.feed`, with a different stretch of text, or part of a photograph, in each row of the batch."""
    feed = model.feed(**dims)
    for name, array in feed.items():
        if name == "input_ids":
            tokenizer = Tokenizer.from_file(hf_hub_download(model.repository or "", "tokenizer.json")).compile()
            for row, ids in enumerate(array):
                text = " ".join(TEXT.split()[11 * row :]) + TEXT * 8
                tokens = tokenizer.encode(text).ids
                ids[:] = [*np.resize(tokens[:-1], len(ids) - 1), tokens[-1]]
        elif name == "token_type_ids":
            array[:] = 0
        elif array.ndim == 4 and array.shape[1] == 3:
            photograph = Image.open(cbook.get_sample_data("grace_hopper.jpg"))
            for row, pixels in enumerate(array):
                part = photograph.crop((20 * row, 20 * row, photograph.width, photograph.height))
                pixels[:] = np.asarray(part.resize(pixels.shape[:0:-1])).transpose(2, 0, 1) / 127.5 - 1
    return feed
