"""The base classes of expressions and functions."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from .. import _core, _parts
from .._node import Attrs, Node, native, operator, predefined
from ..error import Error, _invalid_argument, _make
from .base import Span
from .type import Type

if TYPE_CHECKING:
    from ..relax import Call, StructInfo

F = TypeVar("F", bound="BaseFunc")


class _Arithmetic(Node):
    """Python's operators mean what they do in a script."""

    __add__, __radd__ = operator("+"), operator("+", True)
    __sub__, __rsub__ = operator("-"), operator("-", True)
    __mul__, __rmul__ = operator("*"), operator("*", True)
    __truediv__, __rtruediv__ = operator("/"), operator("/", True)
    __floordiv__, __rfloordiv__ = operator("//"), operator("//", True)
    __mod__, __rmod__ = operator("%"), operator("%", True)
    __pow__, __rpow__ = operator("**"), operator("**", True)
    __lt__, __le__, __gt__, __ge__ = operator("<"), operator("<="), operator(">"), operator(">=")

    def __neg__(self) -> Any:
        return _core.operate("-", (self,))

    def astype(self, dtype: str) -> Any:
        return _core.attribute(self, "astype")(dtype)


class PrimExpr(_Arithmetic, namespace="tir"):
    """A scalar or vector expression. `a == b` builds a comparison, whose truth in Python is whether they are alike."""

    dtype: str
    span: Span | None

    __and__, __rand__ = operator("&"), operator("&", True)
    __or__, __ror__ = operator("|"), operator("|", True)
    __xor__, __rxor__ = operator("^"), operator("^", True)
    __lshift__, __rlshift__ = operator("<<"), operator("<<", True)
    __rshift__, __rrshift__ = operator(">>"), operator(">>", True)
    __hash__ = Node.__hash__

    def __invert__(self) -> "PrimExpr":
        result: PrimExpr = _core.operate("~", (self,))
        return result

    def _compare(self, symbol: str, other: object) -> Any:
        try:
            return _core.operate(symbol, (self, other)) if isinstance(other, PrimExpr | int | float) else NotImplemented
        except Error:  # They are handles, or their dtypes differ.
            return self.same_as(other) == (symbol == "==")

    def __eq__(self, other: object) -> Any:
        return self._compare("==", other)

    def __ne__(self, other: object) -> Any:
        return self._compare("!=", other)

    def equal(self, other: "PrimExpr | float") -> Any:
        return _core.operate("==", (self, other))

    def __bool__(self) -> bool:
        raise _invalid_argument(
            f"the truth of `{self}` is not known until it runs; use `tir.all`, `tir.any` or an `Analyzer`"
        )


class RelaxExpr(_Arithmetic, namespace="relax"):
    """A Relax expression. `struct_info_` is None until it has been inferred."""

    span: Span | None
    struct_info_: "StructInfo | None"
    _aliases: ClassVar[dict[str, str]] = {"ty": "struct_info_", "ty_args": "sinfo_args", "ret_ty": "ret_struct_info"}

    @property
    def struct_info(self) -> "StructInfo":
        if self.struct_info_ is None:
            raise _make("error[missing-type]: the expression has no struct info yet; normalise it", "missing-type")
        return self.struct_info_

    @property
    def checked_type(self) -> Type:
        from ..relax.analysis import get_static_type

        return get_static_type(self.struct_info)

    def __call__(self, *args: Any, attrs: Mapping[str, Any] | None = None, span: Span | None = None) -> "Call":
        call: Call = native.Call(self, args, attrs, None, span)
        return call

    def __getitem__(self, index: int) -> Any:
        fields = getattr(self.struct_info_, "fields", None)
        if fields is not None and isinstance(index, int) and not 0 <= index < len(fields):
            raise _make(f"error[index-out-of-range]: the tuple has no field {index}", "index-out-of-range")
        return native.TupleGetItem(self, index, None)

    def __iter__(self) -> Iterator[Any]:
        fields = getattr(self.struct_info_, "fields", None)
        if fields is None:
            raise _invalid_argument("only an expression that is known to be a tuple can be unpacked")
        return (self[index] for index in range(len(fields)))


class GlobalVar(RelaxExpr, namespace="ir"):
    """A reference to a function of a module. Two of one name are the same."""

    name_hint: str

    def __init__(self, name_hint: str) -> None:
        super().__init__(native.GlobalVar(name_hint))

    def __repr__(self) -> str:
        return f'I.GlobalVar("{self.name_hint}")'


_op_attrs: dict[str, dict[str, tuple[int, Any]]] = {}
"""For each of the user's operators, its attributes with their levels."""


def _define_op(name: str, attrs: dict[str, tuple[int, Any]]) -> None:
    _parts.define_op(name, bool(attrs.get("FPurity", (0, False))[1]), "FNormalize" in attrs, "FLegalize" in attrs)
    _op_attrs[name] = attrs


def _set_op_attr(name: str, key: str, value: Any, level: int) -> None:
    if key in ("FInferStructInfo", "FNormalize", "FLegalize") and not callable(value):
        raise _invalid_argument(f"{key} of `{name}` must be a function")
    attrs = _op_attrs.get(name, {})
    if key in attrs and attrs[key][0] == level:
        raise _invalid_argument(f"`{name}` has {key} already\nhelp: replace it at a level above {level}")
    if key not in attrs or attrs[key][0] < level:
        _define_op(name, {**attrs, key: (level, value)})


class Op(RelaxExpr, namespace="ir"):
    """An operator."""

    name: str
    description: str
    _is_pure: bool

    @staticmethod
    def get(op_name: str) -> "Op":
        """The operator of that name, such as `"relax.add"`."""
        op: Op = predefined.tvm.ir.Op.get(op_name)
        return op

    def get_attr(self, attr_name: str) -> Any:
        """`"FPurity"` is whether a call is free of effects, and `"FPrimalGradient"` its rule.

        Any other is None, unless the operator is a user's and was given it.
        """
        if attr_name in _op_attrs.get(self.name, ()):
            return _op_attrs[self.name][attr_name][1]
        if attr_name == "FPrimalGradient":
            from ..relax._gradient import primal_gradient

            return primal_gradient if _parts.has_gradient(self) else None
        return self._is_pure if attr_name == "FPurity" else None

    def has_attr(self, attr_name: str) -> bool:
        return self.get_attr(attr_name) is not None

    def set_attr(self, attr_name: str, value: Any, plevel: int = 10) -> None:
        """As `register_op_attr`."""
        _set_op_attr(self.name, attr_name, value, plevel)

    def reset_attr(self, attr_name: str) -> None:
        """Takes back what `register_op_attr` gave."""
        _define_op(self.name, {key: each for key, each in _op_attrs.get(self.name, {}).items() if key != attr_name})

    def __repr__(self) -> str:
        return f"Op({self.name})"


class BaseFunc(RelaxExpr):
    attrs: Attrs

    def with_attrs(self: F, attr_map: Mapping[str, Any]) -> F:
        """A copy with these attributes added."""
        function: F = native.with_attrs(self, {**self.attrs, **attr_map})
        return function

    def with_attr(self: F, attr_key_or_dict: str | Mapping[str, Any], attr_value: Any = None) -> F:
        """A copy with one attribute added, or several."""
        is_key = isinstance(attr_key_or_dict, str)
        return self.with_attrs({attr_key_or_dict: attr_value} if is_key else attr_key_or_dict)  # type: ignore[arg-type,dict-item]

    def without_attr(self: F, attr_key: str) -> F:
        function: F = native.with_attrs(self, {key: value for key, value in self.attrs.items() if key != attr_key})
        return function


class Range(Node, namespace="ir"):
    """The integers from `begin` up to, but not including, `end`. With one argument, from 0."""

    min: PrimExpr
    extent: PrimExpr
    span: Span | None

    def __init__(self, begin: PrimExpr | int, end: PrimExpr | int | None = None, span: Span | None = None) -> None:
        super().__init__(predefined.I.Range(begin, end), span)

    @staticmethod
    def from_min_extent(min_value: PrimExpr | int, extent: PrimExpr | int, span: Span | None = None) -> "Range":
        result: Range = native.Range(min_value, extent)
        result.span = span
        return result
