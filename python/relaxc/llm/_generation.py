"""A text that is being generated."""

import time
from collections.abc import Collection, Iterator, Sequence

from ..error import _invalid_argument
from ._sampling import Sampler
from ._state import State
from ._text_stream import TextStream


class Generation(Iterator[str]):
    """The pieces of a text, each computed when it is asked for. `Model.generate` makes one.

    Attributes:
        tokens: Those that have been generated so far, without an end token.
        has_ended: Whether the model chose an end token, and was not stopped by `max_tokens`.
        prompt_length: How many tokens of the prompt were computed, and not found in the state.
        prompt_seconds: The time that those took.
    """

    def __init__(
        self,
        state: State,
        prompt: Sequence[int],
        sampler: Sampler,
        stream: TextStream,
        end_tokens: Collection[int],
        max_tokens: int | None,
    ) -> None:
        self.tokens: list[int] = []
        self.has_ended = False
        self.prompt_length = 0
        self.prompt_seconds = 0.0
        self._steps = 0
        self._step_seconds = 0.0
        self._pieces = self._run(state, prompt, sampler, stream, end_tokens, max_tokens)

    def __next__(self) -> str:
        return next(self._pieces)

    @property
    def tokens_per_second(self) -> float:
        """After the prompt, and without the time that the caller takes. 0 until there has been a step."""
        return self._steps / self._step_seconds if self._steps else 0.0

    def _run(
        self,
        state: State,
        prompt: Sequence[int],
        sampler: Sampler,
        stream: TextStream,
        end_tokens: Collection[int],
        max_tokens: int | None,
    ) -> Iterator[str]:
        # The last token is fed in any case, for its logits.
        differences = (at for at, (held, given) in enumerate(zip(state.tokens, prompt, strict=False)) if held != given)
        state.truncate(min(next(differences, len(state)), len(prompt) - 1))
        pending = prompt[len(state) :]
        while len(self.tokens) != max_tokens:
            start = time.perf_counter()
            token = sampler(state.feed(pending))
            self.has_ended = token in end_tokens
            piece = "" if self.has_ended else stream.step(token)
            if self.tokens:
                self._steps += 1
                self._step_seconds += time.perf_counter() - start
            else:
                self.prompt_length, self.prompt_seconds = len(pending), time.perf_counter() - start
            if self.has_ended:
                break
            self.tokens.append(token)
            pending = [token]
            if piece:
                held = state.tokens
                yield piece
                if state.tokens != held:
                    raise _invalid_argument("the state of this text was changed while it was being generated")
        if rest := stream.finish():
            yield rest
