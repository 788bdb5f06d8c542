"""Relax expressions. The constructors accept ill-formed programs; `analysis.well_formed` finds the faults."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .. import _parts
from .._node import Attrs, Node, native
from ..error import _invalid_argument, _make
from ..ir import BaseFunc, IRModule, PrimExpr, RelaxExpr, Span
from ..ir import GlobalVar as GlobalVar
from ..runtime import Tensor

if TYPE_CHECKING:
    from .struct_info import StructInfo

__all__ = [
    "Binding",
    "BindingBlock",
    "Call",
    "Constant",
    "DataTypeImm",
    "DataflowBlock",
    "DataflowVar",
    "Expr",
    "ExternFunc",
    "Function",
    "If",
    "MatchCast",
    "PrimValue",
    "SeqExpr",
    "ShapeExpr",
    "StringImm",
    "Tuple",
    "TupleGetItem",
    "Var",
    "VarBinding",
    "const",
    "extern",
    "get_shape_of",
]

Expr = RelaxExpr


class Var(Expr):
    """A variable. Two are different even if their names are the same."""

    name_hint: str

    def __init__(
        self,
        name_hint: "str | Var",
        struct_info: "StructInfo | None" = None,
        span: Span | None = None,
        *,
        ty: "StructInfo | None" = None,
    ) -> None:
        name = getattr(name_hint, "name_hint", name_hint)
        super().__init__(
            native.Var(name, ty if struct_info is None else struct_info, isinstance(self, DataflowVar), span)
        )

    @property
    def vid(self) -> "Var":
        """Its identity, which is the variable itself."""
        return self

    def __repr__(self) -> str:
        return self.name_hint


class DataflowVar(Var):
    """A variable that is visible only inside its dataflow block."""


class Constant(Expr):
    data: Tensor

    def __init__(self, data: Any, struct_info: "StructInfo | None" = None, span: Span | None = None) -> None:
        constant = native.Constant(data, None, span)
        super().__init__(constant if struct_info is None else native.retyped(constant, struct_info))


class ShapeExpr(Expr):
    values: list[PrimExpr]

    def __init__(self, values: Sequence[PrimExpr | int], span: Span | None = None) -> None:
        super().__init__(native.ShapeExpr(values, span))

    def __getitem__(self, index: Any) -> Any:
        return self.values[index]

    def __iter__(self) -> Any:
        return iter(self.values)

    def __len__(self) -> int:
        return len(self.values)

    def __bool__(self) -> bool:
        return True


class PrimValue(Expr):
    """A scalar. A Python number is int64 or float64."""

    value: PrimExpr

    def __init__(self, value: PrimExpr | float, span: Span | None = None) -> None:
        super().__init__(native.PrimValue(value, span))


class StringImm(Expr):
    value: str

    def __init__(self, value: str, span: Span | None = None) -> None:
        super().__init__(native.StringImm(value, span))


class DataTypeImm(Expr):
    value: str

    def __init__(self, value: str, span: Span | None = None) -> None:
        super().__init__(native.DataTypeImm(value, span))


class Tuple(Expr):
    fields: list[Expr]

    def __init__(self, fields: Any, span: Span | None = None) -> None:
        super().__init__(native.Tuple(list(fields) if isinstance(fields, Expr) else fields, span))

    def __getitem__(self, index: Any) -> Any:
        return self.fields[index]

    def __iter__(self) -> Any:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(self.fields)

    def __bool__(self) -> bool:
        return True


class TupleGetItem(Expr):
    tuple_value: Expr
    index: int

    def __init__(self, tuple_value: Expr, index: int, span: Span | None = None) -> None:
        super().__init__(native.TupleGetItem(tuple_value, index, span))


class Call(Expr):
    op: Expr
    args: list[Expr]
    attrs: Attrs | None
    sinfo_args: "list[StructInfo]"

    def __init__(
        self,
        op: Expr,
        args: Sequence[Expr],
        attrs: Mapping[str, Any] | None = None,
        sinfo_args: "Sequence[StructInfo] | None" = None,
        span: Span | None = None,
        *,
        ty_args: "Sequence[StructInfo] | None" = None,
    ) -> None:
        super().__init__(native.Call(op, args, attrs, sinfo_args or ty_args, span))


class Binding(Node, namespace="relax"):
    var: Var
    value: Expr
    span: Span | None


class VarBinding(Binding):
    def __init__(self, var: Var, value: Expr, span: Span | None = None) -> None:
        super().__init__(native.Binding(var, value, None, span))


class MatchCast(Binding):
    """Checks `value` against `struct_info` at run time, and defines the symbols that stand alone in it."""

    struct_info: "StructInfo"
    _aliases = {"ty": "struct_info"}  # noqa: RUF012

    def __init__(self, var: Var, value: Expr, struct_info: "StructInfo", span: Span | None = None) -> None:
        if struct_info is None:
            raise _invalid_argument("a cast needs a struct info")
        super().__init__(native.Binding(var, value, struct_info, span))


class BindingBlock(Node, namespace="relax"):
    bindings: list[Binding]

    def __init__(self, bindings: Sequence[Binding], span: Span | None = None) -> None:
        super().__init__(native.BindingBlock(bindings, isinstance(self, DataflowBlock)))


class DataflowBlock(BindingBlock):
    """Bindings without effects or branches."""


class SeqExpr(Expr):
    blocks: list[BindingBlock]
    body: Expr

    def __init__(self, blocks: Sequence[BindingBlock], body: Expr, span: Span | None = None) -> None:
        super().__init__(native.SeqExpr(blocks, body, span))


class If(Expr):
    """A branch that is not a `SeqExpr` is put in one."""

    cond: Expr
    true_branch: SeqExpr
    false_branch: SeqExpr

    def __init__(self, cond: Expr, true_branch: Expr, false_branch: Expr, span: Span | None = None) -> None:
        super().__init__(native.If(cond, true_branch, false_branch, span))


class Function(BaseFunc):
    """A body that is not a `SeqExpr` is put in one."""

    params: list[Var]
    body: SeqExpr
    ret_struct_info: "StructInfo"
    is_pure: bool

    def __init__(
        self,
        params: Sequence[Var],
        body: Expr,
        ret_struct_info: "StructInfo | None" = None,
        is_pure: bool = True,
        attrs: Mapping[str, Any] | None = None,
        span: Span | None = None,
        *,
        ret_ty: "StructInfo | None" = None,
    ) -> None:
        result = ret_ty if ret_struct_info is None else ret_struct_info
        super().__init__(native.Function(params, body, result, is_pure, attrs, span))

    @staticmethod
    def create_empty(
        params: Sequence[Var],
        ret_struct_info: "StructInfo",
        is_pure: bool = True,
        attrs: Mapping[str, Any] | None = None,
        span: Span | None = None,
    ) -> "Function":
        """A function with this signature, whose body calls a registered function that does not exist."""
        body = Call(ExternFunc("relaxc.no_body"), params, sinfo_args=[ret_struct_info])
        return Function(params, native.retyped(body, ret_struct_info), ret_struct_info, is_pure, attrs, span)

    def bind_params(self, binding_map: Mapping[Any, Any]) -> "Function":
        """The function with these parameters, or those of these names, replaced by arrays, shapes or scalars."""
        params = _resolved(binding_map, self.params, "parameter")
        return _parts.bind_params(self, [(param, _as_constant(value, param.struct_info)) for param, value in params])

    def bind_symbolic_vars(self, binding_map: Mapping[Any, PrimExpr | int]) -> "Function":
        """The function with these symbols, or those of these names, replaced by integers or by formulas of others."""
        if not all(isinstance(value, PrimExpr) or hasattr(value, "__index__") for value in binding_map.values()):
            raise _invalid_argument("a symbol can be bound only to an integer, or to a formula of other symbols")
        return _parts.bind_symbols(self, _resolved(binding_map, native.symbols_of(self)[1], "dimension"))

    def inline_functions(self, function_map: Mapping[Any, "Function"]) -> "Function":
        """The function with its calls of these globals, or of those of these names, replaced by their bodies."""
        callees = IRModule(function_map)
        if len(callees.functions) < len(function_map):
            raise _invalid_argument("a function is given twice")
        return _parts.inline_functions(self, callees)


def _resolved(values: Mapping[Any, Any], variables: Sequence[Any], kind: str) -> list[tuple[Any, Any]]:
    """Each of `values` with the variable that its key is, or names."""
    pairs: list[tuple[Any, Any]] = []
    for key, value in values.items():
        found = [var for var in variables if (var.name_hint == key if isinstance(key, str) else var.same_as(key))]
        if not found:
            known = ", ".join(var.name_hint for var in variables)
            message = f"there is no {kind} named `{key}` to bind" + f"\nhelp: there are: {known}" * bool(known)
            raise _make(f"error[undefined-name]: {message}", "undefined-name")
        if len(found) > 1 or any(found[0].same_as(var) for var, _ in pairs):
            raise _invalid_argument(f"`{key}` stands for several {kind}s, or is bound twice")
        pairs.append((found[0], value))
    return pairs


def _as_constant(value: Any, info: Any) -> Expr:
    if isinstance(value, Expr):
        return value
    if isinstance(value, list | tuple) and not hasattr(info, "dtype"):
        return ShapeExpr(value) if hasattr(info, "values") else Tuple([*map(_as_constant, value, info.fields)])
    if hasattr(info, "value"):
        return PrimValue(native.PrimConst(value, info.dtype) if isinstance(value, int | float) else value)
    return const(value, None if hasattr(value, "dtype") else getattr(info, "dtype", None) or None)


class ExternFunc(BaseFunc):
    """A function that is registered with the runtime."""

    global_symbol: str

    def __init__(self, global_symbol: str, struct_info: "StructInfo | None" = None, span: Span | None = None) -> None:
        super().__init__(native.ExternFunc(global_symbol, struct_info, span))


def extern(name: str, struct_info: "StructInfo | None" = None, span: Span | None = None) -> ExternFunc:
    return ExternFunc(name, struct_info, span)


def const(value: Any, dtype: Any = None) -> Constant:
    """A constant from a number, nested lists or an array. Python's numbers are int32, float32 or bool by default."""
    is_numpy_scalar = hasattr(value, "dtype") and not hasattr(value, "__dlpack__")
    dtype = value.dtype if dtype is None and is_numpy_scalar else dtype
    constant: Constant = native.Constant(value, None if dtype is None else str(dtype), None)
    return constant


def get_shape_of(expr: Expr) -> Any:
    """The shape in the struct info of a tensor, or None."""
    if not hasattr(expr.struct_info, "vdevice"):
        raise _invalid_argument(f"only a tensor has a shape, but this is {expr.struct_info}")
    return expr.struct_info.shape  # type: ignore[attr-defined]


def _update_struct_info(expr: Expr, struct_info: "StructInfo") -> None:
    """Gives `expr` a struct info. IR that was built from it before keeps the old node."""
    expr._replace(native.retyped(expr, struct_info))


_update_type = _update_struct_info
