import random
from itertools import pairwise, product

import numpy as np
import pytest
from small_tokenizers import byte_alphabet, user

import relaxc
from relaxc.llm._tokenizer import Tokenizer

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, BYTE = 1, 2, 3, 4, 6


def build(template=None, **keys):
    metadata = {f"tokenizer.ggml.{key}": value for key, value in keys.items() if value is not None}
    return Tokenizer({"gguf": metadata | ({"tokenizer.chat_template": template} if template else {})})


def gpt2(more=None, **keys):
    more = more or {}
    types = [NORMAL] * 256 + list(more.values())
    usual = {"model": "gpt2", "pre": "gpt-2", "tokens": [*byte_alphabet(), *more], "token_type": types, "merges": []}
    return build(**usual | keys)


def llama(scores, control=(), **keys):
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{b:02X}>" for b in range(256)), *scores, *control]
    types = [UNKNOWN, CONTROL, CONTROL] + [BYTE] * 256 + [NORMAL] * len(scores) + [CONTROL] * len(control)
    values = np.array([0] * 259 + list(scores.values()) + [0] * len(control), np.float32)
    return build(model="llama", tokens=tokens, token_type=np.array(types, np.int32), scores=values, **keys), tokens


@pytest.mark.parametrize(
    ("pre", "words"),
    [
        ("gpt-2", "aB|'|S| 1234|.|x| !|\n|/"),
        ("smollm", "aB|'|S| |1|2|3|4|.|x| !|\n|/"),
        ("llama-bpe", "aB|'S| |123|4|.x| !\n|/"),
        ("dbrx", "aB|'S| |123|4|.x| !\n|/"),
        ("qwen2", "aB|'S| |1|2|3|4|.x| !\n|/"),
        ("tekken", "a|B|'S| |1|2|3|4|.x| !\n/"),
        ("gpt-4o", "a|B'S| |123|4|.x| !\n/"),
    ],
)
def test_where_words_are_cut(pre, words):
    # Any two neighbouring stretches of the text merge, so each word is one token.
    words = words.split("|")
    text = "".join(words)
    spelled = "".join(byte_alphabet()[byte] for byte in text.encode())
    stretches = sorted({spelled[i:j] for i in range(len(text)) for j in range(i + 2, len(text) + 1)})
    merges = [f"{s[:cut]} {s[cut:]}" for s in stretches for cut in range(1, len(s))]
    tokenizer = gpt2(dict.fromkeys(stretches, NORMAL), pre=pre, merges=merges)
    assert [tokenizer.decode([token]) for token in tokenizer.encode(text)] == words


def test_llama_3_takes_whole_words_and_a_bos():
    more = {"ab": NORMAL, "<b>": CONTROL, "<e>": CONTROL}
    ids = {"bos_token_id": 257, "eos_token_id": 258}
    assert gpt2(more, pre="llama-bpe", **ids).encode("ab") == [257, 256]
    assert gpt2(more, pre="llama-bpe", add_bos_token=False, add_eos_token=True, **ids).encode("ab") == [256, 258]
    assert gpt2(more, pre="qwen2", **ids).encode("ab") == [*b"ab"]


def test_control_tokens_come_only_from_the_template():
    more = {"<b>": CONTROL, "<think>": USER_DEFINED}
    tokenizer = gpt2(more, bos_token_id=256, add_bos_token=True, template="{{ bos_token + messages[0].content }}")
    assert tokenizer.encode_chat([user("<b><think>")]) == [256, *b"<b>", 257]
    assert tokenizer.decode([256, 257]) == "<think>"


def test_end_tokens():
    more = {"<e>": CONTROL, "<t>": CONTROL, "<|im_end|>": USER_DEFINED, "<|end|>": CONTROL, "</s>": NORMAL}
    assert gpt2(more, eos_token_id=256, eot_token_id=257, eom_token_id=2**32 - 1).end_tokens == {256, 257, 258, 259}
    assert gpt2(dict.fromkeys(["<|end|>", "<|return|>", "<|call|>"], CONTROL)).end_tokens == {257, 258}


@pytest.mark.parametrize("prefix", [True, False])
def test_sentencepiece_joins_the_best_neighbours_first(prefix):
    chance = random.Random(1)
    longer = ["".join(letters) for n in (2, 3, 4) for letters in product("▁abc", repeat=n) if chance.random() < 1.5 / n]
    scores = {piece: -chance.random() for piece in [*"▁abc", *longer]}
    tokenizer, tokens = llama(scores, add_space_prefix=prefix)
    for _ in range(200):
        text = "".join(chance.choices("aabbcc é", k=12))
        parts = list("▁" * prefix + text.replace(" ", "▁"))
        while joins := [(-scores[a + b], i) for i, (a, b) in enumerate(pairwise(parts)) if a + b in scores]:
            i = min(joins)[1]
            parts[i : i + 2] = [parts[i] + parts[i + 1]]
        expected = [piece for part in parts for piece in (["<0xC3>", "<0xA9>"] if part == "é" else [part])]
        ids = tokenizer.encode(text)
        assert [tokens[token] for token in ids] == ["<s>", *expected]
        assert tokenizer.decode(ids) == text


def test_phi_3s_markers_take_the_white_space_after_them():
    markers = ["<|user|>", "<|system|>", "<|assistant|>", "<|end|>", "<|placeholder1|>"]
    for control, expected in [(markers, ["▁", "a"]), (markers[:1], ["▁", "<0x0A>", "a"])]:
        tokenizer, tokens = llama({"▁": 0, "a": 0}, control, template="<|user|>\na")
        assert [tokens[token] for token in tokenizer.encode_chat([user("")])] == ["<|user|>", *expected]


@pytest.mark.parametrize(
    ("keys", "code", "message"),
    [
        ({"model": "rwkv"}, "unsupported", "model` is `rwkv`.*--tokenizer"),
        ({"pre": "novel"}, "unsupported", "pre` is `novel`.*--tokenizer"),
        ({"pre": None}, "unsupported", "pre` is `default`.*--tokenizer"),
        ({"merges": None}, "invalid-model", "no `tokenizer.ggml.merges`"),
        ({"merges": ["ab"]}, "invalid-model", "malformed"),
        ({"merges": ["no such"]}, "invalid-model", "tokenizer"),
        ({"token_type": [1]}, "invalid-model", "1 entries for 256 tokens"),
    ],
)
def test_bad_metadata(keys, code, message):
    with pytest.raises(relaxc.Error, match=rf"error\[{code}\]: .*{message}"):
        gpt2(**keys)
