"""A seeded model with a tokenizer and a chat template, and the texts that the reference gives with it."""

from reference_decoder import logits_after_each
from seeded_checkpoints import config_of, weights_of, write_folder
from small_tokenizers import SPECIAL, byte_level

START, END, TURN_START, TURN_END = (260 + SPECIAL.index(t) for t in ("<s>", "</s>", "<|im_start|>", "<|im_end|>"))
# generation_config.json makes this an end token.
STOP = ord("z")
CONTEXT = 96
CONFIG = config_of("llama", vocab_size=260 + len(SPECIAL), num_hidden_layers=1, max_position_embeddings=CONTEXT)


def _weights():
    """It chooses only small letters, so that a text shows its tokens."""
    weights = weights_of(CONFIG)
    head = weights["lm_head.weight"]
    head[: ord("a")] = head[ord("z") + 1 :] = 0
    return weights


WEIGHTS = _weights()


def write_talking_model(folder):
    files = byte_level() | {"generation_config.json": f'{{"eos_token_id": [{STOP}]}}'}
    return write_folder(folder, CONFIG, WEIGHTS, files=files)


def plain(text):
    """The tokens of a text in which nothing merges."""
    return [START, *text.encode()]


def chat(*turns):
    """The same for messages, as (role, text)."""
    tokens = [START]
    for role, text in turns:
        tokens += [TURN_START, *f"{role}\n{text}".encode(), TURN_END, ord("\n")]
    return [*tokens, TURN_START, *b"assistant\n"]


def greedy(prompt, most, stops=True):
    tokens = []
    while len(tokens) < most:
        token = int(logits_after_each(CONFIG, WEIGHTS, prompt + tokens)[-1].argmax())
        if stops and token == STOP:
            break
        tokens.append(token)
    return bytes(tokens).decode()
