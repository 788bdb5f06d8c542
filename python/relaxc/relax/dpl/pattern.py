"""The patterns. Each is a view of the value that the compiler's own recognisers match with."""

import copy
import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ... import _parts
from ...arith import Analyzer
from ...error import _invalid_argument, _make
from ...ir import GlobalVar, Op, PrimExpr, structural_equal
from ..expr import Constant, DataflowVar, Expr, ExternFunc, ShapeExpr, Var
from ..struct_info import StructInfo
from .context import PatternContext

__all__ = [
    "AndPattern",
    "AttrPattern",
    "CallPattern",
    "ConstantPattern",
    "DFPattern",
    "DataTypePattern",
    "DataflowVarPattern",
    "ExprPattern",
    "ExternFuncPattern",
    "FunctionPattern",
    "GlobalVarPattern",
    "NotPattern",
    "OrPattern",
    "PatternSeq",
    "PrimArrPattern",
    "ShapePattern",
    "StructInfoPattern",
    "TupleGetItemPattern",
    "TuplePattern",
    "UnorderedTuplePattern",
    "VarPattern",
    "WildcardPattern",
    "has_attr",
    "has_dtype",
    "is_call_dps_packed",
    "is_call_packed",
    "is_call_tir",
    "is_const",
    "is_dfv",
    "is_expr",
    "is_gv",
    "is_op",
    "is_shape",
    "is_tuple",
    "is_tuple_get_item",
    "is_var",
    "make_fused_bias_activation_pattern",
    "reject",
    "wildcard",
]

Matches = dict["DFPattern", Any]
Extents = Sequence[PrimExpr | int]
_Native = _parts.Pattern


class _Chained:
    """What a pattern and a chain of them share. `a ^ b` is `a.used_by(b)`, and `a >> b` is `a.only_used_by(b)`."""

    def _chain(self) -> list["DFPattern"]:
        raise NotImplementedError

    def _joined(self, other: "_Chained", index: int, is_only_user: bool) -> "PatternSeq":
        PatternContext.current()._add_use(self._chain()[-1], other._chain()[0], index, is_only_user)
        links = [*getattr(self, "_links", ()), (index, is_only_user), *getattr(other, "_links", ())]
        return PatternSeq._of(self._chain() + other._chain(), links)

    def used_by(self, other: "_Chained", index: int = -1) -> "PatternSeq":
        """Tells the context that `other` uses this, as its argument `index` unless that is -1."""
        return self._joined(other, index, False)

    def only_used_by(self, other: "_Chained", index: int = -1) -> "PatternSeq":
        """The same, and nothing else uses this."""
        return self._joined(other, index, True)

    __xor__, __rshift__ = used_by, only_used_by


class DFPattern(_Chained):
    """A pattern that appears twice in another must match the same value both times."""

    # Whether what it matched is given as it is written, which may be a variable, and not as it is defined.
    _is_leaf = False

    def __init__(self, native: _Native, *parts: "DFPattern") -> None:
        self._native, self._parts = native, parts

    def _chain(self) -> list["DFPattern"]:
        return [self]

    @functools.cached_property
    def _by_identity(self) -> dict[int, "DFPattern"]:
        found = {self._native.identity: self}
        for part in self._parts:
            found.update(part._by_identity)
        return found

    def _matches(self, native: Iterable[tuple[int, Expr, Expr]]) -> Matches:
        parts = [
            (self._by_identity[key], written, defined) for key, written, defined in native if key in self._by_identity
        ]
        return {part: written if part._is_leaf else defined for part, written, defined in parts}

    def extract_matched_expr(self, expr: Expr, var2val: Mapping[Var, Expr] | None = None) -> Matches | None:
        """What each part matches, or None. `var2val`, from `get_var2val`, lets it look through variables."""
        found = self._native.match(expr, list((var2val or {}).items()))
        return None if found is None else self._matches(found)

    def match(self, expr: Expr, var2val: Mapping[Var, Expr] | None = None) -> bool:
        return self.extract_matched_expr(expr, var2val) is not None

    def __call__(
        self, *args: "DFPattern", varg_default_wildcard: bool = False, add_constraint: bool = True
    ) -> "CallPattern":
        return CallPattern(self, args, varg_default_wildcard, add_constraint)

    def __or__(self, other: "DFPattern") -> "OrPattern":
        return OrPattern(self, other)

    def __and__(self, other: "DFPattern") -> "AndPattern":
        return AndPattern(self, other)

    def __invert__(self) -> "NotPattern":
        return NotPattern(self)

    def has_attr(self, attrs: Mapping[str, Any]) -> "AttrPattern":
        return AttrPattern(self, attrs)

    def has_struct_info(self, struct_info: StructInfo) -> "StructInfoPattern":
        return StructInfoPattern(self, struct_info)

    def has_dtype(self, dtype: str) -> "DataTypePattern":
        return DataTypePattern(self, dtype)

    def has_shape(self, shape: Extents) -> "ShapePattern":
        return ShapePattern(self, shape)

    def dup(self) -> "DFPattern":
        """The same again, which may match another value."""
        other = copy.copy(self)
        vars(other).pop("_by_identity", None)
        DFPattern.__init__(other, self._native & _Native.anything(), self)
        return other

    def fork_to(self, *args: _Chained) -> None:
        """Tells the context that each of `args` uses this."""
        for user in args:
            self.used_by(user)

    def same_shape_as(self, *args: "DFPattern") -> None:
        """Tells the context that these match tensors of one shape."""
        context = PatternContext.current()
        for pattern in (self, *args):
            context._node(pattern)
        context._conditions.append(
            lambda chosen: all(_are_equal(_shape_of(chosen[self]), _shape_of(chosen[other])) for other in args)
        )


def _natives(patterns: Iterable[DFPattern]) -> list[_Native]:
    if not all(isinstance(each, DFPattern) for each in patterns):
        raise _invalid_argument("the parts of a pattern are patterns; `is_expr` makes one of an expression")
    return [each._native for each in patterns]


def _shape_of(expr: Expr) -> Extents | None:
    return getattr(getattr(expr.struct_info_, "shape", None), "values", None)


def _are_equal(a: Extents | None, b: Extents | None) -> bool:
    return a is not None and b is not None and len(a) == len(b) and all(map(Analyzer().can_prove_equal, a, b))


class WildcardPattern(DFPattern):
    """Anything."""

    _is_leaf = True

    def __init__(self) -> None:
        super().__init__(_Native.anything())


class ExprPattern(DFPattern):
    """What is structurally equal to `expr`."""

    def __init__(self, expr: Expr) -> None:
        super().__init__(_Native.such_that(lambda value: type(value) is type(expr) and structural_equal(value, expr)))
        self.expr = expr


class VarPattern(DFPattern):
    """A variable of this name, or of any."""

    _is_leaf = True
    _kind: type = Var

    def __init__(self, name_hint: str = "") -> None:
        kind = self._kind

        def fits(value: Any) -> bool:
            return isinstance(value, kind) and name_hint in ("", getattr(value, "name_hint", None))

        super().__init__(_Native.such_that(fits))
        self.name = name_hint


class DataflowVarPattern(VarPattern):
    _kind = DataflowVar


class GlobalVarPattern(DFPattern):
    """A global of this name, or of any. A name may end with a number that the pattern leaves out."""

    def __init__(self, name_hint: str = "") -> None:
        names = re.compile(rf"{re.escape(name_hint)}\d*" if name_hint else ".*")
        super().__init__(
            _Native.such_that(lambda value: isinstance(value, GlobalVar) and names.fullmatch(value.name_hint))
        )
        self.name = name_hint


class ExternFuncPattern(DFPattern):
    def __init__(self, global_symbol: str = "") -> None:
        super().__init__(
            _Native.such_that(
                lambda value: isinstance(value, ExternFunc) and global_symbol in ("", value.global_symbol)
            )
        )
        self.global_symbol = global_symbol


class ConstantPattern(DFPattern):
    def __init__(self) -> None:
        super().__init__(_Native.such_that(lambda value: isinstance(value, Constant)))


class PrimArrPattern(DFPattern):
    """A shape with these extents."""

    def __init__(self, shape: Extents) -> None:
        super().__init__(
            _Native.such_that(lambda value: isinstance(value, ShapeExpr) and _are_equal(value.values, shape))
        )
        self.fields = list(shape)

    def __getitem__(self, index: int) -> PrimExpr | int:
        return self.fields[index]

    def __len__(self) -> int:
        return len(self.fields)


class CallPattern(DFPattern):
    """A call. The operands of `add` and `multiply` match in either order.

    With `varg_default_wildcard`, more arguments may follow. With `add_constraint`, a context that is open learns that
    the call uses its arguments.
    """

    def __init__(
        self, op: DFPattern, args: Sequence[DFPattern], varg_default_wildcard: bool = False, add_constraint: bool = True
    ) -> None:
        super().__init__(_Native.call_of(_natives([op])[0], _natives(args), varg_default_wildcard), op, *args)
        self.op, self.args = op, list(args)
        for index, arg in enumerate(args if add_constraint and PatternContext._stack() else ()):
            arg.used_by(self, index)


class FunctionPattern(DFPattern):
    def __init__(self, params: Sequence[DFPattern], body: DFPattern) -> None:
        super().__init__(_Native.function(_natives(params), _natives([body])[0]), *params, body)
        self.params, self.body = list(params), body


class UnorderedTuplePattern(DFPattern):
    """A tuple with these fields, in any order."""

    def __init__(self, fields: Sequence[DFPattern]) -> None:
        super().__init__(_Native.tuple(_natives(fields), False), *fields)
        self.fields = list(fields)

    def __len__(self) -> int:
        return len(self.fields)


class TuplePattern(DFPattern):
    def __init__(self, fields: Sequence[DFPattern]) -> None:
        super().__init__(_Native.tuple(_natives(fields), True), *fields)
        self.fields = list(fields)

    def __getitem__(self, index: int | None) -> "TupleGetItemPattern":
        """The pattern of taking that field. None stands for any."""
        if index is not None and not -len(self) <= index < len(self):
            raise _make(f"error[index-out-of-range]: the tuple has no field {index}", "index-out-of-range")
        return TupleGetItemPattern(self, None if index is None else index % len(self))

    def __len__(self) -> int:
        return len(self.fields)


class TupleGetItemPattern(DFPattern):
    """A field of a tuple. An `index` of None or -1 stands for any."""

    def __init__(self, tuple_value: DFPattern, index: int | None = None) -> None:
        super().__init__(_Native.field(_natives([tuple_value])[0], None if index == -1 else index), tuple_value)
        self.tuple, self.index = tuple_value, index


class OrPattern(DFPattern):
    def __init__(self, left: DFPattern, right: DFPattern) -> None:
        super().__init__(_Native.__or__(*_natives([left, right])), left, right)
        self.left, self.right, self._is_leaf = left, right, left._is_leaf or right._is_leaf


class AndPattern(DFPattern):
    def __init__(self, left: DFPattern, right: DFPattern) -> None:
        super().__init__(_Native.__and__(*_natives([left, right])), left, right)
        self.left, self.right, self._is_leaf = left, right, left._is_leaf and right._is_leaf


class NotPattern(DFPattern):
    _is_leaf = True

    def __init__(self, to_reject: DFPattern) -> None:
        super().__init__(~_natives([to_reject])[0])
        self.reject = to_reject


class _Narrowed(DFPattern):
    """What `pattern` matches, if it also meets a condition."""

    def __init__(self, pattern: DFPattern, condition: _Native | Callable[[Any], object]) -> None:
        test = condition if isinstance(condition, _Native) else _Native.such_that(condition)
        super().__init__(_natives([pattern])[0] & test, pattern)
        self.pattern, self._is_leaf = pattern, pattern._is_leaf


class StructInfoPattern(_Narrowed):
    """Each symbol in `struct_info` stands for one extent throughout the whole pattern."""

    def __init__(self, pattern: DFPattern, struct_info: StructInfo) -> None:
        self.struct_info = struct_info.asobject()
        super().__init__(pattern, _Native.of_type(self.struct_info))


class DataTypePattern(_Narrowed):
    def __init__(self, pattern: DFPattern, dtype: str) -> None:
        super().__init__(pattern, lambda value: getattr(value.struct_info_, "dtype", None) == dtype)
        self.dtype = dtype


class ShapePattern(_Narrowed):
    def __init__(self, pattern: DFPattern, shape: Extents) -> None:
        super().__init__(pattern, lambda value: _are_equal(_shape_of(value), shape))
        self.shape = list(shape)


class AttrPattern(_Narrowed):
    """A call or a function that has at least these attributes."""

    def __init__(self, pattern: DFPattern, attrs: Mapping[str, Any]) -> None:
        def has_attrs(value: Expr) -> bool:
            own = getattr(value, "attrs", None) or {}
            return all(
                name in own and structural_equal(_plain(own[name]), _plain(wanted)) for name, wanted in attrs.items()
            )

        super().__init__(pattern, has_attrs)
        self.attrs = dict(attrs)


def _plain(value: Any) -> Any:
    """Constants as Python's numbers, and sequences as lists."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return getattr(value, "value", value) if isinstance(value, PrimExpr) else value


class PatternSeq(_Chained):
    """A chain of patterns, each of which is used by the next."""

    def __init__(self, patterns: Sequence[DFPattern], only_use: bool = False) -> None:
        self.patterns, self._links = list(patterns), [(-1, only_use)] * (len(patterns) - 1)
        self._declare()

    @staticmethod
    def _of(patterns: list[DFPattern], links: list[tuple[int, bool]]) -> "PatternSeq":
        chain = PatternSeq(patterns[:1])
        chain.patterns, chain._links = patterns, links
        return chain

    def _declare(self) -> None:
        for used, user, link in zip(self.patterns, self.patterns[1:], self._links, strict=False):
            PatternContext.current()._add_use(used, user, *link)

    def _chain(self) -> list[DFPattern]:
        return self.patterns

    def __getitem__(self, index: int) -> DFPattern:
        return self.patterns[index]

    def dup(self) -> "PatternSeq":
        """The same chain again, which matches other variables."""
        chain = PatternSeq._of([pattern.dup() for pattern in self.patterns], self._links)
        chain._declare()
        return chain


wildcard, is_const, is_expr, is_shape, reject = (
    WildcardPattern,
    ConstantPattern,
    ExprPattern,
    PrimArrPattern,
    NotPattern,
)
is_tuple_get_item = TupleGetItemPattern


def is_var(name: str = "") -> VarPattern:
    return VarPattern(name)


def is_dfv(name: str = "") -> DataflowVarPattern:
    return DataflowVarPattern(name)


def is_gv(name: str = "") -> GlobalVarPattern:
    return GlobalVarPattern(name)


def is_op(op_name: str) -> ExprPattern:
    """An operator, such as `"relax.add"`. Call the result with patterns for its arguments."""
    return ExprPattern(Op.get(op_name))


def is_tuple(fields: Sequence[DFPattern], unordered: bool = False) -> DFPattern:
    return UnorderedTuplePattern(fields) if unordered else TuplePattern(fields)


def has_dtype(dtype: str, pattern: DFPattern | None = None) -> DataTypePattern:
    return DataTypePattern(wildcard() if pattern is None else pattern, dtype)


def has_attr(attrs: Mapping[str, Any], pattern: DFPattern | None = None) -> AttrPattern:
    return AttrPattern(wildcard() if pattern is None else pattern, attrs)


def _arguments(args: Sequence[DFPattern] | DFPattern | None) -> DFPattern:
    return wildcard() if args is None else args if isinstance(args, DFPattern) else TuplePattern(args)


def is_call_tir(
    func_name: str, args: Sequence[DFPattern] | DFPattern | None = None, tir_vars: DFPattern | None = None
) -> CallPattern:
    """A call of the kernel of that name. What is None matches anything."""
    parts = [GlobalVarPattern(func_name), _arguments(args), *([] if tir_vars is None else [tir_vars])]
    return is_op("relax.call_tir")(*parts, varg_default_wildcard=True, add_constraint=False)


def is_call_dps_packed(func_name: str, args: Sequence[DFPattern] | DFPattern | None = None) -> CallPattern:
    return is_op("relax.call_dps_packed")(ExternFuncPattern(func_name), _arguments(args), add_constraint=False)


def is_call_packed(func_name: str, args: Sequence[DFPattern] | None = None) -> CallPattern:
    return ExternFuncPattern(func_name)(
        *args or (), varg_default_wildcard=args is None, add_constraint=args is not None
    )


def make_fused_bias_activation_pattern(
    op_name: str, with_bias: bool = False, activation: str | None = None
) -> CallPattern:
    """An operator of two arguments, and then perhaps an addition, and perhaps the operator `activation`."""
    result = is_op(op_name)(wildcard(), wildcard())
    result = is_op("relax.add")(result, wildcard()) if with_bias else result
    return is_op(activation)(result) if activation else result
