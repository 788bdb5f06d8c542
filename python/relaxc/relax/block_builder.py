"""Building Relax in normal form, one binding at a time."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from .. import tir
from .._node import native, predefined
from ..error import _invalid_argument, _misplaced
from ..ir import BaseFunc, GlobalVar, IRModule, structural_equal
from .expr import (
    Binding,
    BindingBlock,
    Call,
    DataflowBlock,
    DataflowVar,
    Expr,
    Function,
    SeqExpr,
    Tuple,
    TupleGetItem,
    Var,
)
from .struct_info import PrimStructInfo, StructInfo


class _OpenFunction:
    def __init__(self, name: str, params: list[Var] | None, pure: bool, attrs: Mapping[str, Any]) -> None:
        self.name, self.params, self.pure, self.attrs = name, params, pure, attrs
        self.is_finished = False
        # The outputs that dataflow variables were given.
        self.outputs: dict[Any, Var] = {}


class BlockBuilder:
    """Hoists nested calls, infers struct info, and collects functions into a module.

    bb = relax.BlockBuilder()
    with bb.function("main", [x]):
        with bb.dataflow():
            y = bb.emit_output(relax.op.add(x, x))
        bb.emit_func_output(y)
    mod = bb.get()
    """

    _threads = threading.local()

    def __init__(self, mod: IRModule | None = None) -> None:
        self._native = native.Builder()
        self._module = IRModule() if mod is None else mod.clone()
        self._functions: list[_OpenFunction] = []
        # For each open sequence, whether it is in a dataflow block.
        self._in_dataflow: list[bool] = []
        self._names: Counter[str] = Counter()

    @classmethod
    def current(cls) -> "BlockBuilder | None":
        """The builder whose function is open on this thread."""
        return getattr(cls._threads, "current", None)

    @contextmanager
    def _sequence(self, params: Sequence[Var]) -> Iterator[None]:
        """A function's body or a branch. It is dropped, unless `_close` is called inside."""
        self.begin_scope(params)
        depth = len(self._in_dataflow)
        try:
            yield
        finally:
            if len(self._in_dataflow) == depth:
                self.end_scope()

    def begin_scope(self, params: Sequence[Var] | None = None) -> None:
        """Opens a scope in which the symbols of `params` are defined."""
        native.begin_sequence(self._native, params or [])
        self._in_dataflow.append(False)

    def end_scope(self) -> None:
        """Closes the innermost scope, and drops its bindings."""
        native.abandon_sequence(self._native)
        self._in_dataflow.pop()

    @contextmanager
    def _adopting(self) -> Iterator[None]:
        """For while the core has a dataflow block open on this builder."""
        self._in_dataflow.append(True)
        try:
            yield
        finally:
            self._in_dataflow.pop()

    def _begin_binding_block(self) -> None:
        self.begin_scope()

    def _begin_dataflow_block(self) -> None:
        self.begin_scope()
        native.set_dataflow(self._native, True)
        self._in_dataflow[-1] = True

    def _end_block(self) -> BindingBlock:
        """What was emitted since the matching `_begin_..._block`. It belongs to no function."""
        kind = DataflowBlock if self.current_block_is_dataflow() else BindingBlock
        return kind([binding for block in self._close(()).blocks for binding in block.bindings])

    def _close(self, result: Any) -> SeqExpr:
        sequence: SeqExpr = native.end_sequence(self._native, result)
        self._in_dataflow.pop()
        return sequence

    @contextmanager
    def function(
        self,
        name: str,
        params: Var | Sequence[Var] | None = None,
        attrs: Mapping[str, Any] | None = None,
        pure: bool = True,
        private: bool = False,
    ) -> Iterator["BlockBuilder"]:
        """Opens a function, which `emit_func_output` completes. The parameters may be given to either."""
        linkage = {} if private else {"global_symbol": name}
        opened = _OpenFunction(name, _as_params(params), pure, {**(attrs or {}), **linkage})
        outer, self._threads.current = self.current(), self
        self._functions.append(opened)
        try:
            with self._sequence(opened.params or []):
                yield self
        finally:
            self._functions.pop()
            self._threads.current = outer
        if not opened.is_finished:
            raise _misplaced(f"the function `{name}` needs a call of `emit_func_output`")

    @contextmanager
    def testing_scope(self, def_vars: Iterable[tir.Var]) -> Iterator["BlockBuilder"]:
        """A scope in which these symbols are defined, and whose bindings are dropped."""
        with self._sequence([Var(symbol.name, PrimStructInfo(value=symbol)) for symbol in def_vars]):
            yield self

    @contextmanager
    def dataflow(self) -> Iterator[None]:
        """Opens a dataflow block."""
        if self.current_block_is_dataflow():
            raise _misplaced("dataflow blocks cannot be nested")
        native.set_dataflow(self._native, True)
        self._in_dataflow[-1] = True
        depth = len(self._in_dataflow)
        try:
            yield
        finally:
            if len(self._in_dataflow) == depth:
                native.set_dataflow(self._native, False)
                self._in_dataflow[-1] = False

    def current_block_is_dataflow(self) -> bool:
        return bool(self._in_dataflow and self._in_dataflow[-1])

    def get_unique_name(self, name_prefix: str) -> str:
        """`lv`, then `lv1`, `lv2`."""
        self._names[name_prefix] += 1
        return f"{name_prefix}{self._names[name_prefix] - 1 or ''}"

    def _name(self, hint: str) -> str:
        return self.get_unique_name(hint or ("lv" if self.current_block_is_dataflow() else "gv"))

    def emit(self, expr: Any, name_hint: str = "") -> Var:
        """Binds `expr` to a new variable, which in a dataflow block is a `DataflowVar`."""
        var: Var = native.emit(self._native, expr, self._name(name_hint))
        return var

    def emit_output(self, output: Any, name_hint: str = "") -> Var:
        """Binds `output` to a new variable that outlives the dataflow block."""
        if not self.current_block_is_dataflow():
            raise _misplaced("`emit_output` belongs inside a dataflow block")
        var: Var = native.emit_output(self._native, output, self._name(name_hint or "gv"))
        if self._functions and isinstance(output, DataflowVar):
            self._functions[-1].outputs[output] = var
        return var

    def call_te(self, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Call:
        """Adds the kernel that `func` defines, given a `te.Tensor` for each tensor, and gives its `call_tir`.

        The keyword `primfunc_name_hint` names the kernel, and `primfunc_attrs` gives it attributes.
        """
        from ..te._call import kernel_call

        name, kernel, inputs, result = kernel_call(func, *map(self._as_leaves, args), **kwargs)
        call: Call = predefined.R.call_tir(self.add_func(kernel, name), inputs, result)
        return call

    def call_te_with_grad(
        self,
        func: Callable[..., Any],
        *args: Any,
        te_grad_name: str,
        te_grad_kwargs: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> Call:
        """The same, with the gradient that `register_te_gradient` was given under that name."""
        plain = self.call_te(func, *args, **kwargs)
        call: Call = predefined.R.call_tir_with_grad(*plain.args, plain.sinfo_args[0], te_grad_name, te_grad_kwargs)
        return call

    def emit_te(self, func: Callable[..., Any], *args: Any, name_hint: str = "", **kwargs: Any) -> Var:
        """Binds what `call_te` gives."""
        return self.emit(self.call_te(func, *args, **kwargs), name_hint)

    def _as_leaves(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(self._as_leaves, value))
        return self.emit(value) if isinstance(value, Call | TupleGetItem) else value

    def match_cast(self, value: Expr, struct_info: StructInfo, name_hint: str = "") -> Var:
        var: Var = native.match_cast(self._native, value, struct_info, self._name(name_hint))
        return var

    def emit_normalized(self, binding: Binding) -> None:
        """Appends a binding exactly as it is."""
        native.append(self._native, binding)

    def emit_func_output(self, output: Any, params: Var | Sequence[Var] | None = None) -> GlobalVar:
        """Gives the open function its result, and adds it to the module."""
        if not self._functions or self._functions[-1].is_finished:
            raise _misplaced("`emit_func_output` is called once, inside `function`")
        opened = self._functions[-1]
        if (opened.params is None) == (params is None):
            raise _misplaced("give the parameters either to `function` or to `emit_func_output`")
        if isinstance(output, DataflowVar) and output not in opened.outputs:
            raise _misplaced(f"`{output}` is a dataflow variable; return the result of `emit_output`")
        opened.params = opened.params if params is None else _as_params(params)
        return self._finish_function(opened.outputs[output] if isinstance(output, DataflowVar) else output)

    def _finish_function(self, result: Any) -> GlobalVar:
        opened = self._functions[-1]
        self.update_func(
            opened.name, Function(opened.params or [], self._close(result), None, opened.pure, opened.attrs)
        )
        opened.is_finished = True
        return self._module.get_global_var(opened.name)

    def normalize(self, expr: Any) -> Any:
        """`expr` with struct info, and with leaves as its operands. What is hoisted out of it is emitted.

        If it lacked only its struct info, `expr` itself gets that too.
        """
        result = self._normalized(expr)
        if isinstance(expr, Call | Tuple | TupleGetItem) and expr.struct_info_ is None and _are_alike(expr, result):
            expr._replace(result)
        return result

    def _normalized(self, expr: Any) -> Any:
        if self._in_dataflow:
            return native.normalize(self._native, expr)
        with self._sequence([]):
            result = native.normalize(self._native, expr)
            whole = self._close(()) if not isinstance(expr, SeqExpr) else self._close(result)
        if isinstance(expr, SeqExpr):
            return whole
        if whole.blocks and any(isinstance(part, Call) and part != expr for part in native.post_order(expr)):
            raise _misplaced("a nested call can be normalised only inside a function, where its parts can be bound")
        # An operator that stands for several others stays as it is written.
        return native.retyped(expr, result.struct_info) if whole.blocks else result

    def lookup_binding(self, var: Var) -> Expr | None:
        """The value of `var`, if it can still be used here."""
        value: Expr | None = native.value_of(self._native, var)
        return value

    def add_func(self, func: BaseFunc, func_name: str) -> GlobalVar:
        """Adds a function under that name, or one like it if that is taken. An equal private function is reused."""
        has_symbol = isinstance(func, Function | tir.PrimFunc) and "global_symbol" in func.attrs
        for var, known in [] if has_symbol else self._module.functions_items():
            if structural_equal(known, func):
                return var
        name = func_name
        while name in self._module and self._module[name] != func:
            name = self.get_unique_name(func_name)
        self.update_func(
            name, func.with_attr("global_symbol", name) if has_symbol and func.attrs.global_symbol != name else func
        )
        return self._module.get_global_var(name)

    def update_func(self, gv: GlobalVar | str, updated_func: BaseFunc) -> None:
        self._module[gv] = updated_func

    def get(self) -> IRModule:
        """The module so far."""
        return self._module.clone()

    finalize = get


def _are_alike(before: Expr, after: Expr) -> bool:
    """Whether normalising kept the kind of an expression and each of its operands."""

    def operands(expr: Any) -> list[Expr]:
        if isinstance(expr, Call):
            return [expr.op, *expr.args]
        return expr.fields if isinstance(expr, Tuple) else [expr.tuple_value]

    return type(before) is type(after) and operands(before) == operands(after)


def _as_params(params: Var | Sequence[Var] | None) -> list[Var] | None:
    listed = [params] if isinstance(params, Var) else params
    if listed is not None and not (isinstance(listed, list | tuple) and all(isinstance(each, Var) for each in listed)):
        raise _invalid_argument("each parameter of a function must be a `relax.Var`")
    return None if listed is None else list(listed)
