"""A compiled language model, and where one comes from."""

import functools
import json
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from .. import _core, relax
from .._cache import Contents, cached
from .._compile import _encode_path, _thread_count, compile
from .._compile import load as load_artifact
from ..error import Error, _invalid_argument
from ._errors import fault
from ._generation import Generation
from ._hub import resolve
from ._sampling import Sampler
from ._state import Batch, Limits, State
from ._tokenizer import Tokenizer, has_vocabulary, tokenizer_files

Source = str | os.PathLike[str]
Prompt = str | Sequence[Mapping[str, str]]

_MAX_SEQUENCES = 1 << 16


class Model:
    """A compiled language model. `load` makes one. It can serve many threads, each with a state of its own."""

    def __init__(self, executable: _core.Executable, tokenizer: Source | None = None) -> None:
        self.executable = executable
        try:
            self._limits = Limits(*executable["limits"]())
        except (Error, TypeError):
            raise fault("invalid-model", "this was not compiled from a language model") from None
        self._tokenizer_files = None if tokenizer is None else tokenizer_files(tokenizer)

    @property
    def context_length(self) -> int:
        """The most tokens that a sequence can have."""
        return self._limits.context

    @property
    def vocabulary_size(self) -> int:
        return self._limits.vocabulary

    @property
    def has_chat_template(self) -> bool:
        return self._tokenizer.has_chat_template

    @functools.cached_property
    def end_tokens(self) -> frozenset[int]:
        """Those at which generation stops: what the settings name, and the tokenizer if there is one."""
        named = frozenset(np.asarray(self.executable["end_tokens"]()).tolist())
        return named | self._tokenizer.end_tokens if has_vocabulary(self._files) else named

    @functools.cached_property
    def _files(self) -> Mapping[str, object]:
        return self._tokenizer_files or json.loads(np.asarray(self.executable["tokenizer"]()).tobytes())

    @functools.cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self._files)

    def encode(self, prompt: Prompt) -> list[int]:
        """The tokens of a text, or of messages in the chat template. Special tokens that either spells stay text."""
        return self._tokenizer.encode(prompt) if isinstance(prompt, str) else self._tokenizer.encode_chat(prompt)

    def decode(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(self._limits.checked(tokens))

    def start(self) -> State:
        """An empty sequence."""
        return State(self.start_batch(1))

    def start_batch(self, count: int) -> Batch:
        """So many empty sequences, which take their steps together."""
        if count not in range(1, _MAX_SEQUENCES + 1):
            raise _invalid_argument(f"a batch has from 1 to {_MAX_SEQUENCES} sequences, not {count!r}")
        return Batch(self.executable, self._limits, int(count))

    def generate(
        self,
        prompt: Prompt,
        max_tokens: int | None = None,
        *,
        temperature: float = 0.0,
        top_k: int | None = None,
        top_p: float = 1.0,
        seed: int | None = None,
        state: State | None = None,
    ) -> Generation:
        """Continues a text, or answers messages, piece by piece.

        Args:
            prompt: A text, or a list such as `[{"role": "user", "content": "Hello"}]` for the chat template.
            max_tokens: By default it goes on until an end token, and a context that fills up before that is an error.
            temperature: 0 always takes the likeliest token.
            top_k: Only so many of the likeliest tokens can be drawn.
            top_p: Only the likeliest tokens that together have this probability can be drawn.
            seed: The same seed gives the same text.
            state: Whatever it has in common with the start of the prompt is not computed again. The rest is replaced.
        """
        _check_max_tokens(max_tokens)
        if state is not None and not (isinstance(state, State) and state._batch._executable is self.executable):
            raise _invalid_argument("`state` must come from this model's `start`")
        sampler, tokens = Sampler(temperature, top_k, top_p, seed), self._prompt_tokens(prompt)
        stream = self._tokenizer.stream(tokens)
        return Generation(
            self.start() if state is None else state, tokens, sampler, stream, self.end_tokens, max_tokens
        )

    def generate_many(
        self,
        prompts: Sequence[Prompt],
        max_tokens: int | None = None,
        *,
        temperature: float = 0.0,
        top_k: int | None = None,
        top_p: float = 1.0,
        seed: int | None = None,
    ) -> list[str]:
        """The whole text that `generate` gives for each prompt, computed together. They draw from one seed in turn.

        A text that fills the context stops there with a warning, so that the others are not lost.
        """
        _check_max_tokens(max_tokens)
        if isinstance(prompts, str) or not isinstance(prompts, Sequence):
            raise _invalid_argument(f"`prompts` is a list of prompts, not {type(prompts).__name__}")
        sampler, pending = Sampler(temperature, top_k, top_p, seed), [self._prompt_tokens(each) for each in prompts]
        streams = [self._tokenizer.stream(tokens) for tokens in pending]
        texts, batch, steps = [""] * len(prompts), self.start_batch(max(len(prompts), 1)), 0
        while any(pending) and steps != max_tokens:
            chosen = [None if logits is None else sampler(logits) for logits in batch.feed(pending)]
            pending = [[] if token is None or token in self.end_tokens else [token] for token in chosen]
            for index, tokens in enumerate(pending):
                texts[index] += "".join(map(streams[index].step, tokens))
            steps += 1
            for index, length in enumerate(batch.lengths):
                if pending[index] and length == self.context_length and steps != max_tokens:
                    warnings.warn(f"the text of prompt {index} stops at the end of the context", stacklevel=2)
                    pending[index] = []
        return [text + stream.finish() for text, stream in zip(texts, streams, strict=True)]

    def save(self, path: Source) -> None:
        """Writes an artifact, which holds the tokenizer too."""
        if self._tokenizer_files is not None:
            raise _invalid_argument("an artifact cannot be given another tokenizer; load the model that it came from")
        self.executable.save(path)

    def _prompt_tokens(self, prompt: Prompt) -> list[int]:
        if tokens := self.encode(prompt):
            return tokens
        raise _invalid_argument("the prompt is empty, and this model has no token that starts a text")


def _check_max_tokens(max_tokens: int | None) -> None:
    if max_tokens is not None and not (isinstance(max_tokens, int | np.integer) and max_tokens >= 0):
        raise _invalid_argument(f"`max_tokens` is a number from 0 up, or None, not {max_tokens!r}")


def load(
    source: Source,
    quantize: str | None = None,
    threads: int | None = None,
    *,
    cache: str | None = None,
    tokenizer: Source | None = None,
) -> Model:
    """Compiles a language model, or finds it among those that were compiled before.

    Args:
        source: A GGUF file, a Hugging Face folder or name, a folder of ONNX Runtime GenAI's, or an artifact.
        quantize: `"q8"` or `"q4"` rounds float weights. The other modes of `relaxc.compile` work too.
        threads: How many threads a step may use. By default, all that the process may.
        cache: `"float16"` or `"float32"`, for keys and values. By default, float16 if the weights are in blocks.
        tokenizer: A folder, a tokenizer.json or a Hugging Face name, in place of the model's own.
    """
    _thread_count(threads)
    _encode_path(source)
    if not isinstance(quantize, str | None) or quantize == "":
        raise _invalid_argument(f'`quantize` is a name such as "q8", or None, not {quantize!r}')
    if cache not in (None, "float16", "float32"):
        raise _invalid_argument(f'`cache` is "float16", "float32" or None, not {cache!r}')
    path = resolve(source)
    if not _core.is_language_model(_encode_path(path)):
        if path.suffix in (".safetensors", ".onnx", ".json"):
            raise fault("invalid-model", f"`{path}` is only a part of a language model: give its folder")
        executable = load_artifact(path, threads=threads)
        if quantize or cache:
            raise _invalid_argument("an artifact is compiled already, so it takes neither `quantize` nor `cache`")
        return Model(executable, tokenizer)

    files = None if tokenizer is None else json.dumps(tokenizer_files(tokenizer))

    def compile_model() -> _core.Executable:
        module = _core.load(_encode_path(path), [], [], quantize or "", cache or "")
        if files is not None:
            text = relax.const(np.frombuffer(files.encode(), np.uint8))
            module["tokenizer"] = relax.Function([], text).with_attr("global_symbol", "tokenizer")
        return compile(module, quantize=quantize, threads=threads)

    return Model(cached(Contents(), (_versions(path), quantize, cache, files), threads, compile_model, huge_pages=True))


def _versions(path: Path) -> list[tuple[object, ...]]:
    """What changes whenever a file of the model does. Hashing the files would take longer than loading the result."""
    try:
        files = [file for file in sorted(path.iterdir()) if file.is_file()] if path.is_dir() else [path]
        statuses = [(file.name, file.stat()) for file in files]
    except OSError as problem:
        raise fault("io", f"cannot read `{path}`: {problem.strerror}") from None
    return [(name, s.st_dev, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in statuses]
