"""The builder that the functions of `I`, `R` and `T` act on."""

import threading
from collections.abc import Sequence
from typing import Any, TypeVar

from ... import _parts
from ...error import _invalid_argument, _misplaced
from ...ir import BaseFunc, IRModule

T = TypeVar("T")


class IRBuilder:
    """Inside its `with`, one module, function or statement is built. `get` gives that."""

    _threads = threading.local()

    def __init__(self) -> None:
        self._result: Any = None
        self._module: IRModule | None = None
        self._tir = _parts.TirBuilder()
        # The functions that are open, outermost first.
        self._functions: list[Any] = []
        # Those of the `T.If`s that are open.
        self._conditions: list[Any] = []

    @classmethod
    def _stack(cls) -> list["IRBuilder"]:
        stack: list[IRBuilder] = vars(cls._threads).setdefault("stack", [])
        return stack

    @classmethod
    def current(cls) -> "IRBuilder":
        if not cls._stack():
            raise _invalid_argument("this belongs inside `with IRBuilder():`")
        return cls._stack()[-1]

    @classmethod
    def is_in_scope(cls) -> bool:
        return bool(cls._stack())

    def __enter__(self) -> "IRBuilder":
        self._stack().append(self)
        _parts.build_with(self._tir)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack().pop()
        _parts.build_with(self._stack()[-1]._tir if self._stack() else None)

    def _function(self, kind: type[T], caller: str) -> T:
        if not self._functions or not isinstance(self._functions[-1], kind):
            raise _misplaced(
                f"`{caller}` belongs inside `with {caller[0]}.{'function' if caller[0] == 'R' else 'prim_func'}():`"
            )
        return self._functions[-1]

    def _finish(self, name: str | None, function: BaseFunc, is_private: bool) -> None:
        if name and not is_private and "global_symbol" not in function.attrs:
            function = function.with_attr("global_symbol", name)
        if self._module is None:
            self._result = function
        elif name:
            self._module[name] = function
        else:
            raise _misplaced("a function in a module needs `func_name`")

    def get(self) -> Any:
        return self._tir.statements() if self._result is None else self._result

    @staticmethod
    def name(s: str, v: T) -> T:
        """Gives a variable or a buffer the name under which it prints."""
        _parts.rename(v, s)
        return v

    @staticmethod
    def name_many(s: Sequence[str], vs: Sequence[T]) -> list[T]:
        return [IRBuilder.name(name, value) for name, value in zip(s, vs, strict=True)]
