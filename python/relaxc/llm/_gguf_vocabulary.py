"""Builds a tokenizer from the metadata of a GGUF file."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..error import Error
from ._errors import fault
from ._vocabulary import Vocabulary

if TYPE_CHECKING:
    import tokenizers

_NORMAL, _UNKNOWN, _CONTROL, _USER_DEFINED = 1, 2, 3, 4


class _Words(NamedTuple):
    """How a byte-level tokenizer cuts text before it merges."""

    patterns: tuple[str, ...]
    whole: bool = False
    """A word that is in the vocabulary is one token, whatever the merges say."""
    bos: bool = False
    """For a file that does not say."""


_SUFFIX = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def _by_letters(digits: str, marks: str = "") -> tuple[str]:
    letters = rf"[\p{{L}}{marks}]" if marks else r"\p{L}"
    return (rf"{_SUFFIX}|{_LEAD}{letters}+|\p{{N}}{digits}| ?[^\s\p{{L}}{marks}\p{{N}}]+[\r\n]*|{_SPACES}",)


def _by_case(digits: str, suffix: str = "") -> tuple[str]:
    words = f"{_LEAD}{_UPPER}*{_LOWER}+{suffix}|{_LEAD}{_UPPER}+{_LOWER}*{suffix}"
    return (rf"{words}|\p{{N}}{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}",)


_WORDS = {
    name: words
    for names, words in {
        "gpt-2 phi-2 mpt olmo": _Words((_GPT2,)),
        "smollm starcoder refact command-r": _Words((r"\p{N}", _GPT2)),
        "llama3 llama-v3 llama-bpe falcon3": _Words(_by_letters("{1,3}"), whole=True, bos=True),
        "dbrx smaug-bpe": _Words(_by_letters("{1,3}")),
        "qwen2 deepseek-r1-qwen stablelm2": _Words(_by_letters("")),
        "qwen35": _Words(_by_letters("", marks=r"\p{M}")),
        "tekken pixtral": _Words(_by_case(""), whole=True, bos=True),
        "gpt-4o llama4": _Words(_by_case("{1,3}", f"{_SUFFIX}?")),
    }.items()
    for name in names.split()
}

# The keys of ids, by what a chat template calls their tokens. The format misspells "separator".
_NAMED = {
    "bos_token": "bos",
    "eos_token": "eos",
    "unk_token": "unknown",
    "sep_token": "seperator",
    "pad_token": "padding",
    "mask_token": "mask",
}
# Files often leave the end of a turn out of their ids, or give it the wrong type.
_ENDS = frozenset(
    {"<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|eot|>", "<|end|>", "<|return|>", "<|call|>", "<end_of_turn>"}
    | {"<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "<turn|>", "<EOT>", "[EOT]", "[EOS]", "<end_of_utterance>"}
    | {"<\uff5cend▁of▁sentence\uff5c>"}
)
# Phi-3's markers take the white space after them, for which the format has no key.
_PHI3 = frozenset({"<|system|>", "<|user|>", "<|assistant|>", "<|end|>", "<|placeholder1|>"})


def read_gguf_vocabulary(metadata: Mapping[str, Any]) -> Vocabulary:
    """`metadata` has the file's `tokenizer.*` keys."""
    try:
        return _read(metadata)
    except Error:
        raise
    except KeyError as error:
        raise fault("invalid-model", f"the GGUF file's tokenizer has no `tokenizer.ggml.{error.args[0]}`") from error
    except (AttributeError, TypeError, ValueError) as error:
        raise fault("invalid-model", f"the GGUF file's tokenizer is malformed: {error}") from error


def _read(metadata: Mapping[str, Any]) -> Vocabulary:
    from tokenizers import AddedToken, processors

    keys = {key.removeprefix("tokenizer.ggml."): value for key, value in metadata.items()}
    if keys["model"] not in ("gpt2", "llama"):
        raise _unknown("model", keys["model"])
    is_sentencepiece = keys["model"] == "llama"
    tokens: list[str] = list(keys["tokens"])
    types = _per_token(keys, "token_type", _NORMAL)
    ids = dict(zip(tokens, range(len(tokens)), strict=True))
    if is_sentencepiece:
        keys = {"unknown_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "add_bos_token": True} | keys

    def spelled(name: str) -> str | None:
        token = keys.get(f"{name}_token_id")
        return tokens[token] if token is not None and 0 <= token < len(tokens) else None

    named = {variable: spelling for variable, name in _NAMED.items() if (spelling := spelled(name))}
    ends = _usual_ends(ids, types) | {spelling for name in ("eos", "eot", "eom") if (spelling := spelled(name))}
    if is_sentencepiece:
        pipeline = _sentencepiece(keys, ids, types, named.get("unk_token"))
    else:
        if keys.get("pre") not in _WORDS:
            raise _unknown("pre", keys.get("pre", "default"))
        words = _WORDS[keys["pre"]]
        keys.setdefault("add_bos_token", words.bos)
        pipeline = _byte_level(keys, ids, words)

    is_phi3 = is_sentencepiece and ids.keys() >= _PHI3
    pipeline.add_tokens(
        [
            AddedToken(
                token,
                special=kind != _USER_DEFINED or token in ends,
                normalized=False,
                rstrip=is_phi3 and token not in ("<unk>", "<s>", "<|endoftext|>"),
            )
            for token, kind in zip(tokens, types, strict=True)
            if token and (kind in (_UNKNOWN, _CONTROL, _USER_DEFINED) or token in ends)
        ]
    )

    def added(name: str) -> list[dict[str, Any]]:
        spelling = spelled(name)
        return [{"ids": [ids[spelling]]}] if spelling and keys.get(f"add_{name}_token") else []

    pipeline.post_processor = processors.TemplateProcessing([*added("bos"), {"seq": "A"}, *added("eos")])
    templates = {
        key.removeprefix("tokenizer.chat_template").removeprefix(".") or "default": template
        for key, template in metadata.items()
        if f"{key}.".startswith("tokenizer.chat_template.") and template
    }
    return Vocabulary(pipeline, named, frozenset(ends), templates)


def _unknown(key: str, value: object) -> Error:
    return fault(
        "unsupported",
        f"the GGUF file's `tokenizer.ggml.{key}` is `{value}`, which is not supported; "
        "name the original model with `tokenizer=` or `--tokenizer NAME`",
    )


def _per_token(keys: Mapping[str, Any], name: str, default: int) -> list[Any]:
    count = len(keys["tokens"])
    values: list[Any] = np.asarray(keys[name]).tolist() if name in keys else [default] * count
    if len(values) != count:
        raise fault("invalid-model", f"`tokenizer.ggml.{name}` has {len(values)} entries for {count} tokens")
    return values


def _usual_ends(ids: Mapping[str, int], types: list[int]) -> set[str]:
    ends = {spelling for spelling in _ENDS if spelling in ids}
    if "</s>" in ends and (types[ids["</s>"]] == _NORMAL or "<eos>" in ends):  # Then it is the tag of HTML.
        ends.remove("</s>")
    if {"<|return|>", "<|call|>"} <= ends:  # Then it ends one message of several in a turn.
        ends.discard("<|end|>")
    return ends


def _byte_level(keys: Mapping[str, Any], ids: dict[str, int], words: _Words) -> "tokenizers.Tokenizer":
    from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

    merges = [(left, right) for left, right in (merge.split(" ") for merge in keys["merges"])]
    pipeline = Tokenizer(models.BPE(ids, merges, ignore_merges=words.whole, byte_level=True))
    splits = [pre_tokenizers.Split(Regex(pattern)) for pattern in words.patterns]
    pipeline.pre_tokenizer = splits[0] if len(splits) == 1 else pre_tokenizers.Sequence(splits)
    pipeline.decoder = decoders.ByteLevel()
    return pipeline


def _sentencepiece(
    keys: Mapping[str, Any], ids: dict[str, int], types: list[int], unknown: str | None
) -> "tokenizers.Tokenizer":
    from tokenizers import Tokenizer, decoders, models, normalizers

    # SentencePiece joins whichever neighbours make the piece of the highest score, so each cut of a piece is a merge.
    tokens = keys["tokens"]
    best_first = np.argsort(-np.array(_per_token(keys, "scores", 0), np.float64), kind="stable").tolist()
    known = set(ids)
    merges = [
        (left, right)
        for piece in [tokens[i] for i in best_first if types[i] == _NORMAL]
        for cut in range(len(piece) - 1, 0, -1)
        if (left := piece[:cut]) in known and (right := piece[cut:]) in known
    ]
    pipeline = Tokenizer(models.BPE(ids, merges, unk_token=unknown, byte_fallback="<0x00>" in ids))
    encoding: list[normalizers.Normalizer] = [normalizers.Replace(" ", "▁")]
    decoding = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    if keys.get("add_space_prefix", True):
        encoding.insert(0, normalizers.Prepend("▁"))
        decoding.append(decoders.Strip(" ", start=1))
    pipeline.normalizer = normalizers.Sequence(encoding)
    pipeline.decoder = decoders.Sequence(decoding)
    return pipeline
