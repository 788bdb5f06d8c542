"""Text to tokens and back."""

import operator
import os
import secrets
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any

from ._chat import Chat, check_text
from ._errors import fault, require
from ._gguf_vocabulary import read_gguf_vocabulary
from ._hub import TOKENIZER_FILES, resolve_tokenizer
from ._text_stream import TextStream
from ._vocabulary import read_vocabulary


def tokenizer_files(source: str | os.PathLike[str]) -> dict[str, str]:
    """What `Tokenizer` takes, from a folder, a Hugging Face name, or a tokenizer.json and the files beside it."""
    path = resolve_tokenizer(source)
    folder, main = (path, path / "tokenizer.json") if path.is_dir() else (path.parent, path)
    paths = {name: folder / name for name in TOKENIZER_FILES if (folder / name).is_file()} | {"tokenizer.json": main}
    files = {}
    for name, file in paths.items():
        try:
            files[name] = file.read_text(encoding="utf-8")
        except OSError as error:
            raise fault("io", f"cannot read `{file}`: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise fault("invalid-model", f"`{file}` is not a {name}: it is not UTF-8 text") from error
    return files


def has_vocabulary(files: Mapping[str, object]) -> bool:
    return bool(files.get("gguf")) or "tokenizer.json" in files


class Tokenizer:
    """A model's tokenizer and chat template. Special tokens that the caller's text spells stay text.

    `files` maps the names of the tokenizer's files to their text, or "gguf" to a GGUF file's `tokenizer.*` metadata.
    """

    def __init__(self, files: Mapping[str, Any]) -> None:
        if not has_vocabulary(files):
            raise fault("invalid-model", "the model has no tokenizer; pass one with `tokenizer=` or `--tokenizer NAME`")
        require("tokenizers")
        import tokenizers

        if not hasattr(tokenizers, "CompiledTokenizer"):
            raise fault(
                "unsupported", "this needs `tokenizers` 1.0 or later; install it with `pip install relaxc[llm]`"
            )
        self._vocabulary = read_gguf_vocabulary(files["gguf"]) if files.get("gguf") else read_vocabulary(files)

        # The codec is never asked to find special tokens. Where a template has one, it is given a mark that no text can
        # guess, so that the text on both sides is treated as it is beside that token.
        self._marks = {strips: f"\uffff{secrets.token_hex(16)}" for strips in product((False, True), repeat=2)}
        pipeline = self._vocabulary.pipeline
        for (left, right), mark in self._marks.items():
            pipeline.add_tokens([tokenizers.AddedToken(mark, lstrip=left, rstrip=right, normalized=False)])
        try:
            self._codec = pipeline.compile()
        except ValueError as error:
            raise fault("invalid-model", f"the tokenizer cannot be built: {error}") from error
        added = self._codec.added_tokens
        self._mark_ids = {i for i, token in added.items() if token.content in self._marks.values()}
        self._special = {token.content: (i, token) for i, token in added.items() if token.special}
        self._hidden_ids = self._mark_ids | {i for i, _ in self._special.values()}
        self._id_limit = max(self._codec.get_vocab_size(), max(added) + 1)
        unknown = getattr(pipeline.model, "unk_token", None) or self._vocabulary.named_tokens.get("unk_token")
        self._reserved = {i: spelling for spelling, (i, _) in self._special.items() if spelling != unknown}
        framed = self._codec.encode(self._marks[False, False]).ids
        middle = next(at for at, token in enumerate(framed) if token in self._mark_ids)
        self._opening, self._closing = framed[:middle], framed[middle + 1 :]

        self.has_chat_template: bool = bool(self._vocabulary.chat_templates)
        self.end_tokens: frozenset[int] = frozenset(self._special[end][0] for end in self._vocabulary.end_tokens)

    def encode(self, text: str) -> list[int]:
        """The tokens of plain text, between whatever the model's tokenizer puts first and last."""
        check_text(text, "the text")
        return self._opening + self._encode([text]) + self._closing

    def encode_chat(self, messages: Sequence[Mapping[str, str]], **variables: Any) -> list[int]:
        """The tokens of a conversation, up to where the assistant answers. The template also gets `variables`."""
        return self._encode(self._chat.write(messages, variables))

    def decode(self, ids: Iterable[int]) -> str:
        """The text of `ids`, without special tokens."""
        stream = self.stream(())
        return "".join(map(stream.step, ids)) + stream.finish()

    def stream(self, prompt_ids: Sequence[int]) -> TextStream:
        """Decodes, a token at a time, what follows `prompt_ids`."""
        return TextStream(self._codec, self._is_text, prompt_ids)

    @cached_property
    def _chat(self) -> Chat:
        return Chat(self._vocabulary, self._special.keys())

    def _is_text(self, token: int) -> bool:
        try:
            token = operator.index(token)
        except TypeError:
            raise fault("invalid-argument", f"a token must be an integer, not {type(token).__name__}") from None
        return 0 <= token < self._id_limit and token not in self._hidden_ids

    def _encode(self, parts: list[str]) -> list[int]:
        """`parts` are text, a special token, text, and so on."""
        special = [self._special[spelling] for spelling in parts[1::2]]
        marked = parts.copy()
        marked[1::2] = [self._marks[token.lstrip, token.rstrip] for _, token in special]
        special_ids = (i for i, _ in special)
        ids = []
        for token in self._codec.encode("".join(marked), add_special_tokens=False, encode_special_tokens=True).ids:
            if token in self._mark_ids:
                ids.append(next(special_ids))
            elif token in self._reserved:  # Some vocabularies can also reach a special token by merging.
                ids += self._spell_out(self._reserved[token])
            else:
                ids.append(token)
        return ids

    def _spell_out(self, spelling: str) -> list[int]:
        ids = []
        for character in spelling:
            token = self._codec.token_to_id(character)
            if token is not None and token not in self._reserved:
                ids.append(token)
                continue
            for byte in character.encode():
                if (token := self._codec.token_to_id(f"<0x{byte:02X}>")) is None:
                    raise fault(
                        "invalid-argument", f"the tokenizer cannot write `{spelling}` except as a special token"
                    )
                ids.append(token)
        return ids
