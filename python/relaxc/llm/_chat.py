"""Writes a conversation as a prompt in which only the chat template's own special tokens count."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ._disguise import Disguise, map_strings
from ._errors import fault, require
from ._vocabulary import Vocabulary

if TYPE_CHECKING:
    from ._chat_template import ChatTemplate

# A template may build its markers from these, as `<|` + role + `|>`.
_USUAL_ROLES = ("system", "developer", "user", "assistant", "tool")


class Chat:
    def __init__(self, vocabulary: Vocabulary, special_tokens: Collection[str]) -> None:
        self._sources = vocabulary.chat_templates
        self._named_tokens = vocabulary.named_tokens
        self._templates: dict[str, ChatTemplate] = {}
        longest_first = sorted(special_tokens, key=len, reverse=True)
        self._special = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")
        self._edges = {(token.strip() or token)[end] for token in special_tokens for end in (0, -1)}
        self._spellings = "\n".join(special_tokens).casefold()

    def write(self, messages: Sequence[Mapping[str, str]], variables: Mapping[str, Any]) -> list[str]:
        """Text, a special token, text, and so on."""
        _check_messages(messages)
        messages = list(messages)
        template = self._template(variables)
        strings: list[str] = []
        map_strings(strings.append, [messages, variables, self._named_tokens])
        everything = "".join(strings)
        check_text(everything, "a message or a variable of the chat template")
        fragments = {text for message in messages for text in self._fragments(message).values()}
        disguise = Disguise(self._edges, (text.strip()[0] for text in fragments), {*everything, *template.characters})
        given = {"tools": None, "documents": None, "add_generation_prompt": True, **self._named_tokens}
        given |= {
            name: value if name in self._named_tokens else disguise.hide(value) for name, value in variables.items()
        }

        def render(hidden: list[dict[str, str]]) -> list[str]:
            return self._special.split(template.render(given | {"messages": hidden}, disguise))

        hidden = disguise.hide(messages)
        parts = render(hidden)
        if fragments:
            # The template might put both ends of a token around one. Hiding a letter can upset filters such as `upper`,
            # so that is for when it changes the tokens.
            for message, copy in zip(messages, hidden, strict=True):
                copy |= {key: disguise.hide_first(text) for key, text in self._fragments(message).items()}
            guarded = render(hidden)
            if guarded[1::2] != parts[1::2]:
                parts = guarded
        return [disguise.reveal(part) for part in parts]

    def _fragments(self, message: Mapping[str, str]) -> dict[str, str]:
        """The role and the content, where they could be the inside of a special token."""
        keys = ("content",) if message["role"] in _USUAL_ROLES else ("role", "content")
        return {
            key: message[key] for key in keys if (text := message[key].strip().casefold()) and text in self._spellings
        }

    def _template(self, variables: Mapping[str, Any]) -> "ChatTemplate":
        name = "tool_use" if variables.get("tools") is not None and "tool_use" in self._sources else "default"
        if not self._sources:
            raise fault("unsupported", "the model has no chat template; give it a prompt of plain text")
        if not isinstance(self._sources.get(name), str):
            raise fault("invalid-model", f"the model has no chat template `{name}` among {list(self._sources)}")
        if name not in self._templates:
            require("jinja2")
            from ._chat_template import ChatTemplate

            self._templates[name] = ChatTemplate(self._sources[name])
        return self._templates[name]


def check_text(text: object, what: str) -> None:
    if not isinstance(text, str):
        raise fault("invalid-argument", f"{what} must be a string, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        message = f"{what} is not valid Unicode: it has the lone surrogate U+{ord(text[error.start]):04X}"
        raise fault("invalid-argument", message) from None


def _check_messages(messages: object) -> None:
    if not isinstance(messages, Sequence) or isinstance(messages, str | bytes):
        raise fault("invalid-argument", f"the messages must be a list, not {type(messages).__name__}")
    if not messages:
        raise fault("invalid-argument", "there are no messages")
    for i, message in enumerate(messages):
        if not (isinstance(message, Mapping) and "role" in message and "content" in message):
            raise fault("invalid-argument", f'message {i} must be a mapping with a "role" and a "content"')
        for key in ("role", "content"):
            check_text(message[key], f"the {key} of message {i}")
