"""`T`, for building TensorIR. What a script writes as a loop, a branch or a block is a `with` here."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

from ... import _parts, tir
from ..._node import expose, predefined
from ...error import _invalid_argument, _misplaced
from ...ir import PrimExpr
from .base import IRBuilder

_T = predefined.T


@dataclass
class _OpenFunction:
    name: str | None = None
    result_dtype: str | None = None


def _native() -> _parts.TirBuilder:
    return IRBuilder.current()._tir


@contextmanager
def prim_func(is_private: bool = False) -> Iterator[None]:
    builder, opened = IRBuilder.current(), _OpenFunction()
    outer, builder._tir = builder._tir, _parts.TirBuilder()
    builder._functions.append(opened)
    _parts.build_with(builder._tir)
    try:
        yield
        builder._finish(opened.name, builder._tir.function(opened.result_dtype), is_private)
    finally:
        builder._functions.pop()
        builder._tir = outer
        _parts.build_with(outer)


def arg(name: str, obj: tir.Var | tir.Buffer) -> Any:
    """Adds a parameter."""
    IRBuilder.current()._function(_OpenFunction, "T.arg")
    if isinstance(obj, tir.Buffer):
        _native().add_buffer(IRBuilder.name(name, obj))
    elif isinstance(obj, tir.Var):
        _native().add_scalar(IRBuilder.name(name, obj))
    else:
        raise _invalid_argument(f"a parameter is a variable or a buffer, not a {type(obj).__name__}")
    return obj


def func_name(name: str) -> None:
    IRBuilder.current()._function(_OpenFunction, "T.func_name").name = name


def func_ret(ret_type: Any) -> Any:
    IRBuilder.current()._function(_OpenFunction, "T.func_ret").result_dtype = getattr(ret_type, "dtype", None)
    return ret_type


@contextmanager
def _body(open: Callable[[_parts.TirBuilder], Any]) -> Iterator[Any]:
    native = _native()
    variables = open(native)
    try:
        yield variables[0] if variables and len(variables) == 1 else variables
    except BaseException:
        native.abandon()
        raise
    native.close()


def _opening(make_header: Any) -> Callable[..., AbstractContextManager[Any]]:
    return lambda *args, **kwargs: _body(lambda native: native.open(make_header(*args, **kwargs)))


serial, parallel, vectorized, unroll = map(_opening, [_T.serial, _T.parallel, _T.vectorized, _T.unroll])
grid, thread_binding, launch_thread = map(_opening, [_T.grid, _T.thread_binding, _T.launch_thread])
block, sblock, init, attr = map(_opening, [_T.block, _T.block, _T.init, _T.attr])


def _defining(define: Any) -> Callable[..., AbstractContextManager[Any]]:
    """A definition lasts to the end of its body, so its `with` only gives what it defines."""

    @contextmanager
    def enter(*args: Any, **kwargs: Any) -> Iterator[Any]:
        yield define(*args, **kwargs)

    return enter


LetStmt, allocate, allocate_const, decl_buffer = map(
    _defining, [_T.LetStmt, _T.allocate, _T.allocate_const, _T.decl_buffer]
)


@contextmanager
def Assert(condition: PrimExpr | bool, message: str) -> Iterator[None]:
    _native().emit(tir.AssertStmt(condition, message, tir.Evaluate(0)))
    yield


def While(condition: PrimExpr | int) -> AbstractContextManager[None]:
    return _body(lambda native: native.open_while(condition))


@contextmanager
def If(condition: PrimExpr | int) -> Iterator[None]:
    """Holds a `Then`, and perhaps an `Else`."""
    conditions = IRBuilder.current()._conditions
    conditions.append(condition)
    try:
        yield
    finally:
        conditions.pop()


def Then() -> AbstractContextManager[None]:
    if not (conditions := IRBuilder.current()._conditions):
        raise _misplaced("`T.Then` belongs inside `with T.If(...):`")
    return _body(lambda native: native.open_then(conditions[-1]))


def Else() -> AbstractContextManager[None]:
    return _body(lambda native: native.open_else())


expose(__name__, _T)
