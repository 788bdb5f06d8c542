"""Questions about Relax programs and struct info. Each takes any IR, well-formed or not."""

import sys
from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

from .. import _parts, tir
from .._node import native
from ..error import _invalid_argument
from ..ir import GlobalVar, IRModule, PrimExpr, PrimType, Span, Type, structural_equal
from . import ty
from .expr import Binding, BindingBlock, Call, Expr, Function, ShapeExpr, Var, VarBinding
from .struct_info import (
    DTensorStructInfo,
    FuncStructInfo,
    PrimStructInfo,
    ShapeStructInfo,
    StructInfo,
    TensorStructInfo,
    TupleStructInfo,
)


class Diagnostic(NamedTuple):
    """One fault. `text` is how the command line would show it."""

    code: str
    message: str
    span: Span | None
    text: str

    def __str__(self) -> str:
        return self.text


def well_formed_diagnostics(obj: IRModule | Expr, check_struct_info: bool = True) -> list[Diagnostic]:
    """Every violation of the rules of Relax and TensorIR. Those that rest on types need `check_struct_info`."""
    return [Diagnostic(*fault) for fault in native.diagnostics(obj, bool(check_struct_info))]


def well_formed(
    obj: IRModule | Expr | None = None,
    check_struct_info: bool = True,
    *,
    check_ty: bool = True,
    mod: IRModule | Expr | None = None,
) -> bool:
    """Whether `well_formed_diagnostics` finds nothing. Each fault is written to stderr as a warning.

    `mod` is an earlier name of `obj`, and `check_ty` a later one of `check_struct_info`.
    """
    checked = mod if obj is None else obj
    if checked is None or (obj is not None and mod is not None):
        raise _invalid_argument("`well_formed` takes one module or expression")
    faults = well_formed_diagnostics(checked, check_struct_info and check_ty)
    for fault in faults:
        print(fault.text.replace(f"error[{fault.code}]", f"warning[{fault.code}]", 1).rstrip(), file=sys.stderr)
    return not faults


check_well_formed = well_formed

# The lattice.


class BaseCheckResult(IntEnum):
    """Whether a value of one struct info can be used where another is expected."""

    FAIL_L0 = 0  # It never can.
    FAIL_L1 = 1  # Its struct info lacks a kind, dtype, rank or device that is expected.
    FAIL_L2 = 2  # Only its extents or value at run time can tell.
    PASS = 3


def struct_info_base_check(base: StructInfo, derived: StructInfo) -> BaseCheckResult:
    return BaseCheckResult(native.base_check(base, derived))


def struct_info_lca(lhs: StructInfo, rhs: StructInfo) -> StructInfo:
    """The most precise struct info that both are."""
    result: StructInfo = native.join(lhs, rhs)
    return result


def derive_call_ret_struct_info(func_sinfo: FuncStructInfo, call: Call, ctx: Any = None) -> StructInfo:
    """The struct info of `call`, if its callee has `func_sinfo`."""
    result: StructInfo = native.derive_result(func_sinfo, call)
    return result


def erase_to_well_defined(
    sinfo: StructInfo,
    shape_var_map: Mapping[tir.Var, PrimExpr | int] | None = None,
    var_map: Mapping[Var, Expr] | None = None,
) -> StructInfo:
    """`sinfo` with its variables replaced. A shape or value that mentions one that is not mapped is dropped."""
    result: StructInfo = native.erase(sinfo, list((shape_var_map or {}).items()), list((var_map or {}).items()))
    return result


type_base_check, type_lca, derive_call_ret_type = struct_info_base_check, struct_info_lca, derive_call_ret_struct_info


def get_static_type(sinfo: StructInfo) -> Type:
    """What is left of `sinfo` without shapes and values."""
    if isinstance(sinfo, PrimStructInfo):
        return PrimType(sinfo.dtype)
    if isinstance(sinfo, ShapeStructInfo):
        return ty.ShapeType(sinfo.ndim)
    if isinstance(sinfo, TensorStructInfo):
        return ty.TensorType(sinfo.ndim, sinfo.dtype)
    if isinstance(sinfo, DTensorStructInfo):
        return get_static_type(sinfo.tensor_sinfo)
    if isinstance(sinfo, TupleStructInfo):
        return ty.TupleType(map(get_static_type, sinfo.fields))
    if not isinstance(sinfo, FuncStructInfo):
        return ty.ObjectType()
    if sinfo.params is None:
        return ty.PackedFuncType()
    return ty.FuncType(map(get_static_type, sinfo.params), get_static_type(sinfo.ret))


# Variables.


def tir_vars_in_struct_info(sinfo: StructInfo) -> list[tir.Var]:
    """The symbols that `sinfo` mentions."""
    return list(native.symbols_of(sinfo)[0])


def definable_tir_vars_in_struct_info(sinfo: StructInfo) -> list[tir.Var]:
    """The symbols that stand alone in `sinfo`, and so get their values from whatever is matched with it."""
    return list(native.symbols_of(sinfo)[1])


tir_vars_in_type, definable_tir_vars_in_type = tir_vars_in_struct_info, definable_tir_vars_in_struct_info


def collect_non_negative_expressions(sinfo: StructInfo) -> list[PrimExpr]:
    """The symbolic extents in `sinfo`, each once, in order of appearance."""
    found: list[PrimExpr] = []
    for extent in _extents(sinfo):
        if not isinstance(extent, tir.IntImm) and not any(structural_equal(extent, known) for known in found):
            found.append(extent)
    return found


def _extents(sinfo: StructInfo) -> list[PrimExpr]:
    if isinstance(sinfo, ShapeStructInfo):
        return sinfo.values or []
    if isinstance(sinfo, TensorStructInfo):
        return sinfo.shape.values if isinstance(sinfo.shape, ShapeExpr) else []
    if isinstance(sinfo, DTensorStructInfo):
        return _extents(sinfo.tensor_sinfo)
    parts = [*(sinfo.params or []), sinfo.ret] if isinstance(sinfo, FuncStructInfo) else getattr(sinfo, "fields", [])
    return [extent for part in parts for extent in _extents(part)]


def defined_symbolic_vars(func: Function) -> list[tir.Var]:
    """The symbols that the parameters and casts of `func` define."""
    return list(native.symbols_of(func)[1])


def free_symbolic_vars(func: Function) -> list[tir.Var]:
    """The symbols that `func` mentions but does not define."""
    mentioned, defined = native.symbols_of(func)
    return [symbol for symbol in mentioned if not any(map(symbol.same_as, defined))]


def free_vars(expr: Expr) -> list[Var]:
    """In order of first use."""
    return list(native.free_vars(expr))


def bound_vars(expr: Expr) -> list[Var]:
    """The parameters and the variables of bindings, in order of definition."""
    return list(native.bound_vars(expr))


def all_vars(expr: Expr) -> list[Var]:
    return list(dict.fromkeys(free_vars(expr) + bound_vars(expr)))


def all_global_vars(expr: Expr) -> list[GlobalVar]:
    return list(dict.fromkeys(node for node in native.post_order(expr) if isinstance(node, GlobalVar)))


def get_var2val(func: Function) -> dict[Var, Expr]:
    """The value of each variable that is bound without a cast."""
    return {binding.var: binding.value for binding in native.bindings_of(func) if isinstance(binding, VarBinding)}


def name_to_binding(func: Function) -> dict[str, list[Binding]]:
    bindings: dict[str, list[Binding]] = {}
    for binding in native.bindings_of(func):
        bindings.setdefault(binding.var.name_hint, []).append(binding)
    return bindings


def udchain(dfb: BindingBlock) -> dict[Var, list[Var]]:
    """For each variable that the block binds or uses, the variables whose bindings use it."""
    users: dict[Var, dict[Var, None]] = {}
    for used, user in native.users(dfb):
        users.setdefault(used, {})[user] = None
    return {binding.var: [] for binding in dfb.bindings} | {var: list(found) for var, found in users.items()}


# Whole functions.


def post_order_visit(expr: Expr, fvisit: Callable[[Expr], object]) -> None:
    """Calls `fvisit` on each expression inside `expr`, children first."""
    for node in native.post_order(expr):
        fvisit(node)


def contains_impure_call(expr: Expr, own_name: Var | GlobalVar | None = None) -> bool:
    """Whether running `expr`, or the function `expr`, makes an impure call other than of `own_name`."""
    return bool(native.has_impure_call(expr, own_name))


def detect_recursion(mod: IRModule) -> list[list[GlobalVar]]:
    """The groups of functions that call each other, or themselves."""
    return [[mod.get_global_var(name) for name in group] for group in native.recursive_groups(mod)]


def remove_all_unused(func: Expr) -> Any:
    """A function or a sequence, without the pure bindings that nothing uses."""
    if isinstance(func, Function):
        return native.remove_unused(func)
    return native.remove_unused(Function([], func, func.struct_info, is_pure=False)).body


def computable_at_compile_time(func: Function) -> list[Var]:
    """The parameters after `num_input`, and the variables that can be computed from those alone."""
    return _parts.known_before_inputs(func) if "num_input" in func.attrs else []


def has_reshape_pattern(func: tir.PrimFunc) -> bool:
    """Whether `func` provably only copies its first buffer to its last in row-major order."""
    return bool(native.has_reshape_pattern(func))


def estimate_memory_usage(mod: IRModule | Function) -> str:
    """For each function, what its tensors take apart, and what is allocated for them. Only constant sizes count."""
    lines = ["Memory usage estimation:"]
    for name, function in native.as_module(mod).functions_items():
        if isinstance(function, Function):
            tensors, tensor_bytes, allocations, allocated = native.memory_use(function)
            lines.append(
                f"- {name.name_hint}: {tensors} tensors of {tensor_bytes} bytes in all,"
                f" held in {allocations} allocations of {allocated} bytes"
            )
    return "\n".join(lines)
