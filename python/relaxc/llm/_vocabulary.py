"""What a tokenizer is made from, and how to read that from the files of a Hugging Face model."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._errors import fault

if TYPE_CHECKING:
    import tokenizers

_ROLES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


@dataclass(frozen=True)
class Vocabulary:
    pipeline: "tokenizers.Tokenizer"
    named_tokens: Mapping[str, str]
    """The spellings of `bos_token` and the like."""
    end_tokens: frozenset[str]
    chat_templates: Mapping[str, str]
    """By name. A model that has just one calls it "default"."""


def read_vocabulary(files: Mapping[str, str]) -> Vocabulary:
    import tokenizers

    config = _settings(files, "tokenizer_config.json")
    if "added_tokens_decoder" not in config:  # Which replaces the older file.
        config |= _settings(files, "special_tokens_map.json")
    try:
        pipeline = tokenizers.Tokenizer.from_str(files["tokenizer.json"])
    except (TypeError, ValueError) as error:
        raise fault("invalid-model", f"tokenizer.json is not a tokenizer: {error}") from error
    pipeline.padding = pipeline.truncation = None
    try:
        extra = config.get("extra_special_tokens") or config.get("additional_special_tokens") or []
        named = {role: config[role] for role in _ROLES if config.get(role)} | (extra if isinstance(extra, dict) else {})
        named = {role: _spelling(token) for role, token in named.items()}
        special = [*named.values(), *map(_spelling, extra if isinstance(extra, list) else [])]
        _add_tokens(pipeline, files["tokenizer.json"], config, special)
        _space_as_configured(pipeline, config)
        templates = _chat_templates(files, config)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise fault("invalid-model", f"the tokenizer's settings are malformed: {error!r}") from error
    return Vocabulary(pipeline, named, frozenset([named["eos_token"]] if "eos_token" in named else []), templates)


def _settings(files: Mapping[str, str], name: str) -> dict[str, Any]:
    try:
        settings = json.loads(files.get(name, "{}"))
    except (TypeError, ValueError) as error:
        raise fault("invalid-model", f"{name} is not JSON: {error}") from error
    if not isinstance(settings, dict):
        raise fault("invalid-model", f"{name} is not a JSON object")
    return settings


def _spelling(token: str | Mapping[str, str]) -> str:
    return token if isinstance(token, str) else token["content"]


def _add_tokens(pipeline: "tokenizers.Tokenizer", source: str, config: Mapping[str, Any], special: list[str]) -> None:
    """The settings can add tokens to those of tokenizer.json, change their flags, and make them special."""
    from tokenizers import AddedToken

    if "added_tokens_decoder" in config:
        listed = [token for _, token in sorted(config["added_tokens_decoder"].items(), key=lambda item: int(item[0]))]
    else:
        listed = json.loads(source).get("added_tokens", [])
    flags = {token["content"]: {flag: token[flag] for flag in _FLAGS if flag in token} for token in listed}
    for spelling in special:
        flags.setdefault(spelling, {})["special"] = True
    pipeline.add_tokens([AddedToken(spelling, **its) for spelling, its in flags.items()])


def _space_as_configured(pipeline: "tokenizers.Tokenizer", config: Mapping[str, Any]) -> None:
    """For Llama's kind of SentencePiece, the settings and not tokenizer.json say where a space is put first."""
    from tokenizers import decoders, piece_normalizers

    steps = pipeline.decoder
    if (
        config.get("tokenizer_class") in ("LlamaTokenizer", "LlamaTokenizerFast")
        and isinstance(steps, decoders.Sequence)
        and any(isinstance(steps[i], decoders.ByteFallback) for i in range(len(steps)))
    ):
        prepend = "never" if config.get("add_prefix_space") is False else "always" if config.get("legacy") else "first"
        pipeline.normalizer = pipeline.pre_tokenizer = None
        pipeline.piece_normalizer = piece_normalizers.Metaspace(prepend=prepend)


def _chat_templates(files: Mapping[str, str], config: Mapping[str, Any]) -> dict[str, str]:
    found = (
        files.get("chat_template.jinja")
        or config.get("chat_template")
        or _settings(files, "chat_template.json").get("chat_template")
        or {}
    )
    if isinstance(found, list):
        return {entry["name"]: entry["template"] for entry in found}
    return {"default": found} if isinstance(found, str) else dict(found)
