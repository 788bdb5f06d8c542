"""Tokenizers that are small enough to work out by eye."""

import json

SPECIAL = ["<s>", "</s>", "<|im_start|>", "<|im_end|>", "<|user|>", "<|assistant|>", "<|end|>"]
CHATML = (
    "{{ bos_token }}{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def byte_alphabet():
    """GPT-2's spelling of each byte."""
    spare = iter(range(256, 512))
    return [chr(b if chr(b).isprintable() and b != 32 else next(spare)) for b in range(256)]


def added(content, token, **flags):
    plain = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    return {"id": token, "content": content, **plain, **flags}


def byte_level(template=CHATML, special=SPECIAL, ordinary=(), **config):
    """A byte's token is its value."""
    merges = [["Ċ", "Ċ"], ["h", "i"], ["Ġ", "hi"], ["Ġ", "â"]]
    vocab = {token: i for i, token in enumerate(byte_alphabet() + ["".join(merge) for merge in merges])}
    tokens = [added(t, len(vocab) + i, special=t in special) for i, t in enumerate([*special, *ordinary])]
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    model = {"type": "BPE", "vocab": vocab, "merges": merges}
    return files(tokens, model, {"pre_tokenizer": level, "decoder": level}, template, config)


PIECES = ["<unk>", "<s>", "</s>", *(f"<0x{b:02X}>" for b in range(256)), *"▁abs<>/", "▁a", "ab", "<s", "<|end|>"]


def sentencepiece(template=None, prepend="first", **config):
    """`<s>` can also be reached by merging, and `<|end|>` takes the white space after it."""
    vocab = {token: i for i, token in enumerate(PIECES)}
    merges = [["a", "b"], ["▁", "a"], ["<", "s"], ["<s", ">"]]
    model = {"type": "BPE", "vocab": vocab, "merges": merges, "byte_fallback": True, "unk_token": "<unk>"}
    steps = [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ]
    parts = {
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": prepend, "split": False},
        "decoder": {"type": "Sequence", "decoders": steps},
    }
    tokens = [added(t, vocab[t], rstrip=t == "<|end|>") for t in ("<unk>", "<s>", "</s>", "<|end|>")]
    return files(tokens, model, parts, template, config)


def files(tokens, model, parts, template, config):
    bos = next(token["id"] for token in tokens if token["content"] == "<s>")
    single = [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    framing = {
        "type": "TemplateProcessing",
        "single": single,
        "pair": [*single, {"Sequence": {"id": "B", "type_id": 1}}],
        "special_tokens": {"<s>": {"id": "<s>", "ids": [bos], "tokens": ["<s>"]}},
    }
    spec = {"version": "1.0", "added_tokens": tokens, "model": model, "post_processor": framing, **parts}
    config = {"bos_token": "<s>", "eos_token": {"content": "</s>"}, "chat_template": template, **config}
    return {"tokenizer.json": json.dumps(spec), "tokenizer_config.json": json.dumps(config)}


def user(content, role="user"):
    return {"role": role, "content": content}
