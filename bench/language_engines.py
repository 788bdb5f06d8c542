"""The engines for language models, behind one interface, and as `Engine` loads them."""

import ctypes
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from engines import Run
from numpy.typing import NDArray
from zoo.catalogue import Feed

# The peers set memory aside for this many tokens.
CONTEXT = 2304


class Sequence(Protocol):
    def feed(self, tokens: list[int]) -> Any: ...
    def truncate(self, length: int) -> None: ...


Start = Callable[[Path, int], Sequence]


def start_relaxc(path: Path, threads: int, quantize: str | None = None) -> Sequence:
    import relaxc

    sequence: Sequence = relaxc.llm.load(path, quantize, threads).start()
    return sequence


class LlamaCpp:
    def __init__(self, path: Path, threads: int, uses_flash_attention: bool = False) -> None:
        import llama_cpp

        counts = {"n_ctx": CONTEXT, "n_threads": threads, "n_threads_batch": threads}
        self._model = llama_cpp.Llama(str(path), flash_attn=uses_flash_attention, verbose=False, **counts)
        self._logits = lambda: llama_cpp.llama_get_logits_ith(self._model.ctx, -1)

    def feed(self, tokens: list[int]) -> NDArray[np.float32]:
        self._model.eval(tokens)
        logits = ctypes.cast(self._logits(), ctypes.POINTER(ctypes.c_float))
        return np.ctypeslib.as_array(logits, (self._model.n_vocab(),))

    def truncate(self, length: int) -> None:
        self._model.n_tokens = length


class GenAi:
    def __init__(self, path: Path, threads: int) -> None:
        import onnxruntime_genai as genai

        config = genai.Config(str(path))
        config.overlay(f'{{"model": {{"decoder": {{"session_options": {{"intra_op_num_threads": {threads}}}}}}}}}')
        self._model = genai.Model(config)
        options = genai.GeneratorParams(self._model)
        options.set_search_options(max_length=CONTEXT)
        self._generator = genai.Generator(self._model, options)

    def feed(self, tokens: list[int]) -> Any:
        self._generator.append_tokens(tokens)
        return self._generator.get_logits().ravel()

    def truncate(self, length: int) -> None:
        self._generator.rewind_to(length)


def as_run(start: Start, path: Path, threads: int) -> Run:
    """A run takes each row of `steps` in turn after the tokens of `past`, which are computed only once."""
    sequence = start(path, threads)
    held: list[int] = []

    def run(feed: Feed) -> Any:
        past = feed["past"].tolist()
        if past != held:
            sequence.truncate(0)
            if past:
                sequence.feed(past)
            held[:] = past
        sequence.truncate(len(past))
        if "keeps_all" in feed:
            return [np.array(sequence.feed(step)) for step in feed["steps"].tolist()]
        return [sequence.feed(step) for step in feed["steps"].tolist()][-1]

    return run
