"""Sequences of tokens, and the keys and values that a model has computed for them."""

import operator
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..error import _invalid_argument
from ._errors import fault

Logits = NDArray[np.float32]

# So many tokens keep the products busy, and what lies between them in cache.
_CHUNK = 256


class Limits(NamedTuple):
    """What a compiled model's `limits` gives."""

    context: int
    vocabulary: int
    restart_length: int

    def checked(self, given: Iterable[int]) -> list[int]:
        try:
            tokens = [operator.index(token) for token in given]
        except TypeError as problem:
            raise _invalid_argument(f"tokens are a sequence of integers: {problem}") from None
        for token in tokens:
            if not 0 <= token < self.vocabulary:
                message = f"the token {token} is not in the vocabulary, which is 0 to {self.vocabulary - 1}"
                raise fault("index-out-of-range", message)
        return tokens


class Batch:
    """Several sequences, of any lengths, that take their steps together. `Model.start_batch` makes one."""

    def __init__(self, executable: _core.Executable, limits: Limits, count: int) -> None:
        self._executable = executable
        self._limits = limits
        # It holds the start of each sequence. That is all of it, unless the sequence has crossed the restart length.
        self._cache = _core.State(executable, sequences=count, limit=limits.context)
        self._tokens: list[list[int]] = [[] for _ in range(count)]
        self._is_long = [False] * count

    @property
    def lengths(self) -> list[int]:
        return [len(tokens) for tokens in self._tokens]

    def feed(self, tokens: Sequence[Iterable[int]]) -> list[Logits | None]:
        """Appends tokens to each sequence, and gives the logits after its last, or None if it is given none.

        Those that are given one token share a step. If the call fails or is interrupted, nothing is appended.
        """
        if not isinstance(tokens, Sequence | np.ndarray) or len(tokens) != len(self._tokens):
            raise _invalid_argument(f"the batch needs a list of tokens for each of its {len(self._tokens)} sequences")
        fresh = [self._checked(own, len(held)) for own, held in zip(tokens, self._tokens, strict=True)]
        lengths = self.lengths
        try:
            for held, own in zip(self._tokens, fresh, strict=True):
                held.extend(own)
            return self._catch_up([index for index, own in enumerate(fresh) if own])
        except BaseException:
            for index, length in enumerate(lengths):
                self.truncate(index, length)
            raise

    def truncate(self, index: int, length: int) -> None:
        """Forgets the tokens of a sequence from `length` on."""
        if index not in range(len(self._tokens)):
            raise fault(
                "index-out-of-range", f"the batch has {len(self._tokens)} sequences, and so no number {index!r}"
            )
        if length not in range(len(self._tokens[index]) + 1):
            raise fault(
                "index-out-of-range", f"a sequence of {len(self._tokens[index])} tokens cannot be cut to {length!r}"
            )
        self._cache.truncate(min(int(length), self._cache.lengths[index]), index)
        del self._tokens[index][int(length) :]

    def copy(self) -> "Batch":
        """A batch with the same sequences, which shares no memory with this one."""
        other = Batch.__new__(Batch)
        other._executable, other._limits, other._cache = self._executable, self._limits, self._cache.copy()
        other._tokens, other._is_long = [list(own) for own in self._tokens], list(self._is_long)
        return other

    __copy__ = copy

    def _checked(self, given: Iterable[int], length: int) -> list[int]:
        tokens, context = self._limits.checked(given), self._limits.context
        if length + len(tokens) > context:
            message = f"the model's context is {context} tokens, so {len(tokens)} more do not fit after {length}"
            raise fault("context-full", message)
        return tokens

    def _catch_up(self, indices: list[int]) -> list[Logits | None]:
        """Brings the cache up to the ends of these sequences."""
        results: list[Logits | None] = [None] * len(self._tokens)
        for index in indices:
            is_long = 0 < self._limits.restart_length < len(self._tokens[index])
            if is_long != self._is_long[index]:
                self._cache.truncate(0, index)
                self._is_long[index] = is_long
        starts = self._cache.lengths
        stepping = [index for index in indices if len(self._tokens[index]) == starts[index] + 1]
        while stepping:
            first = stepping[0]
            apart = (i for i in range(first, len(starts)) if not self._can_go_along(starts[i], starts[first]))
            stop = next(apart, len(starts))
            together, stepping = [i for i in stepping if i < stop], [i for i in stepping if i >= stop]
            span = range(first, together[-1] + 1)
            tokens = [self._tokens[index][-1:] or [0] for index in span]
            logits = self._call(first, [int(index in together) for index in span], tokens, starts[first : span.stop])
            for index in together:
                results[index] = logits[index - first]
        for index in indices:
            if results[index] is None:
                results[index] = self._in_chunks(index, starts[index])
        return results

    def _can_go_along(self, length: int, other: int) -> bool:
        """Whether a sequence of `length` can be in the step of one of `other`. If it has no token, it is written to
        after its end, so it needs room. And a GenAI graph takes all for long if one is."""
        context, _, restart = self._limits
        return length < context and (restart == 0 or (length < restart) == (other < restart))

    def _in_chunks(self, index: int, start: int) -> Logits:
        tokens = self._tokens[index]
        while True:
            # The model tells a long sequence by where the call ends.
            end = max(start + _CHUNK, self._limits.restart_length + 1 if self._is_long[index] else 0)
            chunk = tokens[start:end]
            [logits] = self._call(index, [len(chunk)], [chunk], [start])
            if (start := end) >= len(tokens):
                return np.asarray(logits)

    def _call(self, first: int, kept: list[int], tokens: list[list[int]], starts: list[int]) -> Logits:
        return np.asarray(self._cache._append_from(first, kept, np.array(tokens, np.int64), np.array(starts, np.int64)))


class State:
    """One sequence. `Model.start` makes one."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch

    def __len__(self) -> int:
        return self._batch.lengths[0]

    @property
    def tokens(self) -> tuple[int, ...]:
        return tuple(self._batch._tokens[0])

    def feed(self, tokens: Iterable[int]) -> Logits:
        """Appends tokens, and gives the logits after the last. If that fails or is interrupted, nothing is appended."""
        [logits] = self._batch.feed([tokens])
        if logits is None:
            raise _invalid_argument("`feed` needs at least one token")
        return logits

    def truncate(self, length: int) -> None:
        """Forgets the tokens from `length` on."""
        self._batch.truncate(0, length)

    def copy(self) -> "State":
        """A state with the same tokens, which shares no memory with this one."""
        return State(self._batch.copy())

    __copy__ = copy
