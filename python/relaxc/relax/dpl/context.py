"""Patterns that each stand for a variable of a block, and who uses whom."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ... import _parts
from ...error import _misplaced
from ..expr import BindingBlock, Var

if TYPE_CHECKING:
    from .pattern import DFPattern

Chosen = dict["DFPattern", Var]


class PatternContext:
    """Gathers what `used_by`, `only_used_by` and calls of patterns say inside a `with`.

    An `incremental` one starts with what the one around it has.
    """

    _threads = threading.local()

    def __init__(self, incremental: bool = False) -> None:
        outer = self.current() if incremental else None
        self._nodes: dict[DFPattern, int] = dict(outer._nodes) if outer else {}
        self._uses: list[tuple[int, int, int | None, bool]] = list(outer._uses) if outer else []
        self._conditions: list[Callable[[Chosen], bool]] = list(outer._conditions) if outer else []

    @classmethod
    def _stack(cls) -> list["PatternContext"]:
        stack: list[PatternContext] = vars(cls._threads).setdefault("stack", [])
        return stack

    @classmethod
    def current(cls) -> "PatternContext":
        if not cls._stack():
            raise _misplaced("this belongs inside `with PatternContext():`")
        return cls._stack()[-1]

    def __enter__(self) -> "PatternContext":
        self._stack().append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack().pop()

    def _node(self, pattern: "DFPattern") -> int:
        return self._nodes.setdefault(pattern, len(self._nodes))

    def _add_use(self, used: "DFPattern", user: "DFPattern", index: int, is_only_user: bool) -> None:
        self._uses.append((self._node(used), self._node(user), None if index < 0 else index, is_only_user))

    def _graph(self) -> tuple[list[_parts.Pattern], Any]:
        return [node._native for node in self._nodes], self._uses

    def _accepted(self, variables: list[Var]) -> Chosen | None:
        chosen = dict(zip(self._nodes, variables, strict=True))
        return chosen if all(condition(chosen) for condition in self._conditions) else None

    def match_dfb(self, dfb: BindingBlock) -> Chosen | None:
        """A different variable of the block for each pattern, so that all that was said holds, or None."""
        found: Chosen | None = None

        def accept(variables: list[Var]) -> bool:
            nonlocal found
            found = self._accepted(variables)
            return found is not None

        _parts.match_block(*self._graph(), dfb, accept)
        return found
