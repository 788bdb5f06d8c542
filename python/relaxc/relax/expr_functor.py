"""Base classes for analyses and passes written in Python. Override the `visit_` method of each kind that matters."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

from .. import tir
from .._node import native
from ..error import _invalid_argument
from ..ir import GlobalVar, IRModule, Op, PrimExpr
from . import expr as nodes
from .block_builder import BlockBuilder
from .expr import (
    Binding,
    BindingBlock,
    Call,
    DataflowBlock,
    DataflowVar,
    Expr,
    Function,
    If,
    MatchCast,
    SeqExpr,
    Tuple,
    TupleGetItem,
    Var,
    VarBinding,
)

__all__ = ["PyExprMutator", "PyExprVisitor", "mutator", "visitor"]

C = TypeVar("C", bound=type)

_METHODS: dict[type, str] = {
    nodes.Constant: "visit_constant_",
    Tuple: "visit_tuple_",
    DataflowVar: "visit_dataflow_var_",
    Var: "visit_var_",
    nodes.ShapeExpr: "visit_shape_expr_",
    nodes.ExternFunc: "visit_extern_func_",
    GlobalVar: "visit_global_var_",
    Function: "visit_function_",
    Call: "visit_call_",
    SeqExpr: "visit_seq_expr_",
    If: "visit_if_",
    Op: "visit_op_",
    TupleGetItem: "visit_tuple_getitem_",
    nodes.PrimValue: "visit_prim_value_",
    nodes.StringImm: "visit_string_imm_",
    nodes.DataTypeImm: "visit_data_type_imm_",
    tir.PrimFunc: "visit_prim_func_",
    VarBinding: "visit_var_binding_",
    MatchCast: "visit_match_cast_",
    DataflowBlock: "visit_dataflow_block_",
    BindingBlock: "visit_binding_block_",
}


def _method(node: object) -> str:
    for kind in type(node).__mro__:
        if kind in _METHODS:
            return _METHODS[kind]
    raise _invalid_argument(f"a {type(node).__name__} cannot be visited")


def visitor(cls: C) -> C:
    """Marks a subclass of `PyExprVisitor` or `PyExprMutator`. TVM needs that; here it changes nothing."""
    return cls


mutator = visitor


class _Functor:
    def _dispatch(self, node: object) -> Any:
        return getattr(self, _method(node))(node)

    def visit_binding(self, binding: Binding) -> None:
        self._dispatch(binding)

    def visit_binding_block(self, block: BindingBlock) -> Any:
        return self._dispatch(block)

    def visit_var_def(self, var: Var) -> Any:
        return self.visit_dataflow_var_def_(var) if isinstance(var, DataflowVar) else self.visit_var_def_(var)

    def _keep(self, op: Any) -> Any:
        return op

    visit_constant_ = visit_extern_func_ = visit_global_var_ = visit_op_ = visit_prim_func_ = _keep
    visit_string_imm_ = visit_data_type_imm_ = visit_var_def_ = visit_dataflow_var_def_ = visit_prim_expr = _keep


class PyExprVisitor(_Functor):
    """Walks an expression in the order in which it runs."""

    def visit_expr(self, expr: Expr) -> None:
        self._dispatch(expr)

    def _visit_all(self, exprs: Sequence[Expr]) -> None:
        for expr in exprs:
            self.visit_expr(expr)

    visit_var_ = visit_dataflow_var_ = _Functor._keep

    def visit_shape_expr_(self, op: nodes.ShapeExpr) -> None:
        for value in op.values:
            self.visit_prim_expr(value)

    def visit_prim_value_(self, op: nodes.PrimValue) -> None:
        self.visit_prim_expr(op.value)

    def visit_tuple_(self, op: Tuple) -> None:
        self._visit_all(op.fields)

    def visit_tuple_getitem_(self, op: TupleGetItem) -> None:
        self.visit_expr(op.tuple_value)

    def visit_call_(self, op: Call) -> None:
        self._visit_all([op.op, *op.args])

    def visit_if_(self, op: If) -> None:
        self._visit_all([op.cond, op.true_branch, op.false_branch])

    def visit_function_(self, op: Function) -> None:
        for param in op.params:
            self.visit_var_def(param)
        self.visit_expr(op.body)

    def visit_seq_expr_(self, op: SeqExpr) -> None:
        for block in op.blocks:
            self.visit_binding_block(block)
        self.visit_expr(op.body)

    def visit_binding_block_(self, block: BindingBlock) -> None:
        for binding in block.bindings:
            self.visit_binding(binding)

    def visit_var_binding_(self, binding: Binding) -> None:
        self.visit_expr(binding.value)
        self.visit_var_def(binding.var)

    visit_dataflow_block_ = visit_binding_block_
    visit_match_cast_ = visit_var_binding_


class PyExprMutator(_Functor):
    """Rebuilds an expression through `builder_`. What a `visit_` method returns replaces the node, normalised.

    A variable whose value gets another struct info is replaced by a new one, so types follow by themselves.
    """

    def __init__(self, mod: IRModule | None = None) -> None:
        self.builder_ = BlockBuilder(mod)
        self._remap: dict[Var, Any] = {}

    def __getattr__(self, name: str) -> Any:
        if name not in ("builder_", "_remap"):
            raise AttributeError(f"{type(self).__name__} has no attribute `{name}`")
        PyExprMutator.__init__(self)  # A subclass need not call it.
        return getattr(self, name)

    def visit_expr(self, expr: Expr) -> Any:
        result = self._dispatch(expr)
        is_finished = isinstance(result, Function | If | SeqExpr) and result.struct_info_ is not None
        return result if is_finished or isinstance(result, Var | Op) else self.builder_.normalize(result)

    def visit_expr_post_order(self, expr: Expr) -> Any:
        """Does for `expr` what this class would, whatever a subclass does: visits its parts and rebuilds it."""
        return getattr(PyExprMutator, _method(expr))(self, expr)

    def set_var_remap(self, vid: Var, var: Expr) -> None:
        """From now on, uses of `vid` become `var`."""
        self._remap[vid] = var

    def get_var_remap(self, vid: Var) -> Any:
        return self._remap.get(vid)

    def lookup_binding(self, var: Var) -> Expr | None:
        return self.builder_.lookup_binding(var)

    def with_struct_info(self, var: Var, struct_info: Any) -> Var:
        return var if var.struct_info_ == struct_info else type(var)(var.name_hint, struct_info, var.span)

    def visit_with_new_scope(self, expr: Expr, params: Sequence[Var] = ()) -> SeqExpr:
        """Visits a body or a branch."""
        with self.builder_._sequence(params):
            return self.builder_._close(self._dispatch(expr))

    def _visit_all(self, exprs: Sequence[Expr]) -> list[Any]:
        return [self.visit_expr(expr) for expr in exprs]

    def _visit_prims(self, exprs: Sequence[PrimExpr]) -> list[PrimExpr] | None:
        """None if nothing changes."""
        visited = [self.visit_prim_expr(expr) for expr in exprs]
        return None if all(map(PrimExpr.same_as, exprs, visited)) else visited

    def visit_var_(self, op: Var) -> Any:
        return self._remap.get(op, op)

    visit_dataflow_var_ = visit_var_

    def visit_shape_expr_(self, op: nodes.ShapeExpr) -> Any:
        values = self._visit_prims(op.values)
        return op if values is None else nodes.ShapeExpr(values, op.span)

    def visit_prim_value_(self, op: nodes.PrimValue) -> Any:
        values = self._visit_prims([op.value])
        return op if values is None else nodes.PrimValue(values[0], op.span)

    def visit_tuple_(self, op: Tuple) -> Any:
        fields = self._visit_all(op.fields)
        return op if fields == op.fields else Tuple(fields, op.span)

    def visit_tuple_getitem_(self, op: TupleGetItem) -> Any:
        value = self.visit_expr(op.tuple_value)
        return op if value == op.tuple_value else TupleGetItem(value, op.index, op.span)

    def visit_call_(self, op: Call) -> Any:
        callee, *args = self._visit_all([op.op, *op.args])
        return op if (callee, args) == (op.op, op.args) else Call(callee, args, op.attrs, op.sinfo_args, op.span)

    def visit_if_(self, op: If) -> Any:
        cond = self.visit_expr(op.cond)
        return If(cond, self.visit_with_new_scope(op.true_branch), self.visit_with_new_scope(op.false_branch), op.span)

    def visit_function_(self, op: Function) -> Any:
        params = [self._define(param, self.visit_var_def(param)) for param in op.params]
        body = self.visit_with_new_scope(op.body, params)
        return Function(params, body, native.result_type(op.ret_struct_info, body), op.is_pure, op.attrs, op.span)

    def visit_seq_expr_(self, op: SeqExpr) -> Any:
        """Emits the bindings where the builder stands, and returns the result."""
        if not self.builder_._in_dataflow:
            return self.visit_with_new_scope(op)
        for block in op.blocks:
            self.visit_binding_block(block)
        return self.visit_expr(op.body)

    def visit_binding_block_(self, block: BindingBlock) -> Any:
        opens = isinstance(block, DataflowBlock) and not self.builder_.current_block_is_dataflow()
        with self.builder_.dataflow() if opens else nullcontext():
            for binding in block.bindings:
                self.visit_binding(binding)
        return block

    visit_dataflow_block_ = visit_binding_block_

    def visit_var_binding_(self, binding: VarBinding) -> None:
        value = self.visit_expr(binding.value)
        var = self.visit_var_def(binding.var)
        if value.struct_info_ != binding.value.struct_info_ and not isinstance(value, Function):
            var = self.with_struct_info(var, value.struct_info_)
        self.builder_.emit_normalized(VarBinding(self._define(binding.var, var), value, binding.span))

    def visit_match_cast_(self, binding: MatchCast) -> None:
        value = self.visit_expr(binding.value)
        var = self._define(binding.var, self.visit_var_def(binding.var))
        self.builder_.emit_normalized(MatchCast(var, value, binding.struct_info, binding.span))

    def _define(self, old: Var, new: Var) -> Var:
        if new != old:
            self.set_var_remap(old, new)
        return new
