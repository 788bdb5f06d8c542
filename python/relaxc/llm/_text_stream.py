"""Turns tokens into text as they arrive.

The `DecodeStream` of `tokenizers` raises when a model follows a byte token with one that is not UTF-8, and slows down
over a run of them. So each token becomes bytes here, and Python's incremental decoder joins those.
"""

import codecs
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tokenizers

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")
# A byte-level vocabulary spells a visible byte as its Latin-1 character, and the others in order from U+0100.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTES = {chr(b): b for b in _VISIBLE} | {chr(0x100 + i): b for i, b in enumerate(sorted({*range(256)} - {*_VISIBLE}))}
_LONGEST_CHARACTER = 4


class TextStream:
    """The text that follows a prompt. Bytes that are not UTF-8 become U+FFFD."""

    def __init__(
        self, codec: "tokenizers.CompiledTokenizer", is_text: Callable[[int], bool], prompt_ids: Sequence[int]
    ) -> None:
        self._codec = codec
        self._is_text = is_text
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._started = False
        self._previous: tuple[int, int] | None = None  # The last token of whole characters, and how many it has alone.
        for token in [token for token in prompt_ids if is_text(token)][-_LONGEST_CHARACTER:]:
            self.step(token)

    def step(self, token: int) -> str:
        """The characters that `token` completes."""
        return self._utf8.decode(self._bytes(token)) if self._is_text(token) else ""

    def finish(self) -> str:
        """U+FFFD if the tokens ended within a character."""
        return self._utf8.decode(b"", final=True)

    def _bytes(self, token: int) -> bytes:
        started, self._started = self._started, True
        text = self._codec.decode([token])
        if "\ufffd" in text:
            spelling = self._codec.id_to_token(token) or ""
            if byte := _BYTE_TOKEN.fullmatch(spelling):
                return bytes.fromhex(byte[1])
            if all(character in _BYTES for character in spelling):
                return bytes(_BYTES[character] for character in spelling)
        previous, length = self._previous or (token, len(text))
        self._previous = token, len(text)
        # Decoders treat the first token apart: SentencePiece's drops its space.
        return (self._codec.decode([previous, token])[length:] if started else text).encode()
