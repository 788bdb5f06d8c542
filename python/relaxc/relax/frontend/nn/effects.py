"""State that lasts from call to call."""

import sys
import threading
from collections.abc import Sequence
from typing import Any

from .... import runtime, tir
from ...._node import predefined
from ....error import _invalid_argument, _misplaced
from ....ir import PrimExpr
from ... import op as _op
from ...block_builder import BlockBuilder
from ...expr import Expr, PrimValue, ShapeExpr, Var
from ...struct_info import ObjectStructInfo, ShapeStructInfo, TensorStructInfo
from .core import Effect
from .tensor import Tensor, builder, get_default_dtype, unwrapped, wrap_nested

__all__ = ["IOEffect", "KVCache", "debug_func", "print_"]


class KVCache(Effect):
    """Rows of `unit_shape`, which are appended in place. Its values are a tensor, and a shape that counts the rows.

    It starts with room for `init_seq_len`. `jit` makes more as needed. Whoever calls an exported function may pass a
    larger tensor, and an append that does not fit is an error.
    """

    def __init__(self, init_seq_len: int, unit_shape: Sequence[int], dtype: str | None = None) -> None:
        self.init_seq_len, self.unit_shape = int(init_seq_len), [int(extent) for extent in unit_shape]
        self.dtype = dtype or get_default_dtype()
        self.cache: Var | None = None
        self._length: Any = None

    def emit_init(self, name_hint: str, builder: BlockBuilder) -> list[Var]:
        rows = _op.zeros([self.init_seq_len, *self.unit_shape], self.dtype)
        return [builder.emit(rows, name_hint), builder.emit(ShapeExpr([0]), f"{name_hint}_length")]

    def create(self, name_hint: str) -> list[Var]:
        room, length = tir.Var(f"{name_hint}_room", "int64"), tir.Var(f"{name_hint}_rows", "int64")
        return [
            Var(name_hint, TensorStructInfo([room, *self.unit_shape], self.dtype)),
            Var(f"{name_hint}_length", ShapeStructInfo([length])),
        ]

    def set_state(self, state_vars: list[Var]) -> None:
        self.cache, (self._length,) = state_vars[0], state_vars[1].struct_info.values  # type: ignore[attr-defined]

    def finalize(self) -> list[Expr]:
        values, self.cache = [self._rows(), ShapeExpr([self._length])], None
        return values

    def to(self, dtype: str | None = None) -> None:
        self.dtype = dtype or self.dtype

    def _rows(self) -> Var:
        if self.cache is None:
            raise _misplaced(
                "a cache can be used only in a method that is exported with effects, as an attribute of a module"
            )
        return self.cache

    def append(self, new_element: Tensor) -> None:
        """Adds rows, or one row."""
        rows = new_element.reshape(1, *self.unit_shape) if new_element.ndim == len(self.unit_shape) else new_element
        if rows.shape[1:] != self.unit_shape or rows.dtype != self.dtype:
            raise _invalid_argument(
                f"the cache holds rows of {self.unit_shape} in {self.dtype}, but is given {new_element}"
            )
        self.cache = builder().emit(_op.update_slice(self._rows(), rows._expr, PrimValue(self._length), 0), "cache")
        self._length += rows.shape[0]

    def view(self, seq_len: PrimExpr | int) -> Tensor:
        """The first `seq_len` rows, which must have been filled."""
        available = ShapeExpr([predefined.T.min(seq_len, self._length)])
        builder().match_cast(available, ShapeStructInfo([seq_len]), "filled_rows")
        result: Tensor = wrap_nested(_op.strided_slice(self._rows(), [0], [0], [seq_len], assume_inbound=True), "view")
        return result


class IOEffect(Effect):
    """Keeps calls of `debug_func` alive, and in order."""

    _threads = threading.local()

    def emit_init(self, name_hint: str, builder: BlockBuilder) -> list[Var]:
        return [builder.emit(_op.null_value(), name_hint)]

    def create(self, name_hint: str) -> list[Var]:
        return [Var(name_hint, ObjectStructInfo())]

    def set_state(self, state_vars: list[Var]) -> None:
        (self._threads.token,) = state_vars

    def finalize(self) -> list[Expr]:
        return [vars(self._threads).pop("token")]


def debug_func(name: str, *args: Tensor | PrimExpr | float | str, _line_info: str | None = None) -> None:
    """Calls the registered function `name` when the program gets here, with this file and line and then `args`."""
    if not hasattr(IOEffect._threads, "token"):
        raise _misplaced("`debug_func` and `print_` need `debug=True`")
    caller = sys._getframe(1)
    line = _line_info or f"{caller.f_code.co_filename}:{caller.f_lineno}"
    call = _op.call_pure_packed(
        "relaxc.nn.debug", IOEffect._threads.token, name, line, *unwrapped(args), sinfo_args=[ObjectStructInfo()]
    )
    IOEffect._threads.token = builder().emit(call, "_io")


def print_(tensor: Tensor) -> None:
    """Prints the tensor when the program gets here."""
    caller = sys._getframe(1)
    debug_func("relaxc.nn.print", tensor, _line_info=f"{caller.f_code.co_filename}:{caller.f_lineno}")


def _call_by_name(token: Any, name: str, *args: Any) -> Any:
    runtime.get_global_func(name)(*args)  # type: ignore[misc]
    return token


def _print(line: str, tensor: runtime.Tensor) -> None:
    print(f"{line}: shape = {tensor.shape}, dtype = {tensor.dtype}, data =\n{tensor.numpy()}")


runtime.register_global_func("relaxc.nn.debug", _call_by_name, override=True)
runtime.register_global_func("relaxc.nn.print", _print, override=True)
