"""`R`, for building Relax. What a script writes as an assignment is a call of `emit` here."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ... import _parts, relax
from ..._node import expose, predefined
from ...error import _misplaced
from ...relax import const as const
from .base import IRBuilder


@dataclass
class DataflowFrame:
    """After its `with`, `output_vars` are what `R.output` named."""

    output_vars: list[relax.Var] = field(default_factory=list)


@dataclass
class IfFrame:
    """After its `with`, `var` is its result: the last variable that the branch which is taken binds."""

    condition: relax.Expr
    branches: list[relax.SeqExpr] = field(default_factory=list)
    var: relax.Var | None = None


@dataclass
class _OpenFunction:
    builder: relax.BlockBuilder
    name: str | None = None
    params: list[relax.Var] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)
    result_type: relax.StructInfo | None = None
    result: Any = None
    last: relax.Var | None = None
    frames: list[DataflowFrame | IfFrame] = field(default_factory=list)

    def bound(self, var: relax.Var) -> relax.Var:
        self.last = var
        return var

    def frame(self, kind: type, caller: str, place: str) -> Any:
        if not self.frames or not isinstance(self.frames[-1], kind):
            raise _misplaced(f"`{caller}` belongs inside `with {place}:`")
        return self.frames[-1]

    @contextmanager
    def inside(self, frame: DataflowFrame | IfFrame) -> Iterator[None]:
        self.frames.append(frame)
        try:
            yield
        finally:
            self.frames.pop()


def _open(caller: str) -> _OpenFunction:
    return IRBuilder.current()._function(_OpenFunction, f"R.{caller}")


@contextmanager
def function(is_pure: bool = True, is_private: bool = False) -> Iterator[None]:
    builder = IRBuilder.current()
    opened = _OpenFunction(relax.BlockBuilder(builder._module))
    builder._functions.append(opened)
    try:
        with opened.builder._sequence([]):
            yield
            if opened.result is None:
                raise _misplaced("a function needs a call of `R.func_ret_value`")
            body = opened.builder._close(opened.result)
    finally:
        builder._functions.pop()
    if builder._module is not None:
        builder._module.update(opened.builder.get())
    whole = relax.Function(opened.params, body, opened.result_type or relax.ObjectStructInfo(), is_pure, opened.attrs)
    builder._finish(opened.name, _parts.settle_dataflow_scopes(whole), is_private)


def func_name(name: str) -> None:
    _open("func_name").name = name


def func_attr(attrs: Mapping[str, Any]) -> None:
    _open("func_attr").attrs.update(attrs)


def arg(name: str, struct_info: relax.StructInfo) -> relax.Var:
    """Adds a parameter."""
    _open("arg").params.append(param := relax.Var(name, struct_info))
    return param


def func_ret_struct_info(ret_sinfo: relax.StructInfo) -> None:
    _open("func_ret_struct_info").result_type = ret_sinfo


def func_ret_value(value: relax.Expr) -> None:
    _open("func_ret_value").result = value


def emit(value: relax.Expr, annotate_struct_info: relax.StructInfo | None = None) -> relax.Var:
    opened = _open("emit")
    if annotate_struct_info is None:
        return opened.bound(opened.builder.emit(value))
    return emit_var_binding(relax.VarBinding(relax.Var("gv", annotate_struct_info), value))


def emit_te(func: Callable[..., Any], *args: Any, **kwargs: Any) -> relax.Var:
    return emit(_open("emit_te").builder.call_te(func, *args, **kwargs))


def emit_match_cast(value: relax.Expr, struct_info: relax.StructInfo) -> relax.Var:
    opened = _open("emit_match_cast")
    return opened.bound(opened.builder.match_cast(value, struct_info))


def emit_var_binding(value: relax.VarBinding) -> relax.Var:
    opened = _open("emit_var_binding")
    opened.builder.emit_normalized(relax.VarBinding(value.var, opened.builder.normalize(value.value)))
    return opened.bound(value.var)


@contextmanager
def dataflow() -> Iterator[DataflowFrame]:
    opened = _open("dataflow")
    with opened.inside(frame := DataflowFrame()), opened.builder.dataflow():
        yield frame


def output(*vars: relax.Var) -> None:
    _open("output").frame(DataflowFrame, "R.output", "R.dataflow()").output_vars += vars


@contextmanager
def If(condition: Any) -> Iterator[IfFrame]:
    """Holds a `Then` and an `Else`."""
    opened = _open("If")
    with opened.inside(frame := IfFrame(condition)):
        yield frame
    if len(frame.branches) != 2:
        raise _misplaced("`R.If` needs one `R.Then` and one `R.Else`")
    frame.var = emit(relax.If(condition, frame.branches[0], frame.branches[1]))


@contextmanager
def _branch(caller: str, position: int) -> Iterator[None]:
    opened = _open(caller)
    frame, opened.last = opened.frame(IfFrame, f"R.{caller}", "R.If(...)"), None
    with opened.builder._sequence([]):
        yield
        if opened.last is None or len(frame.branches) != position:
            raise _misplaced("`R.Then` comes before `R.Else`, and each ends with a binding")
        frame.branches.append(opened.builder._close(opened.last))


def Then() -> Any:
    return _branch("Then", 0)


def Else() -> Any:
    return _branch("Else", 1)


expose(__name__, predefined.R)
