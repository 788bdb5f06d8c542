"""Modules."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .._node import Attrs, Node, native
from ..error import _invalid_argument
from .expr import BaseFunc, GlobalVar, RelaxExpr
from .global_info import GlobalInfo

Name = str | GlobalVar


def _name(key: Name) -> str:
    if not isinstance(key, str | GlobalVar):
        raise _invalid_argument(f"a function is named by a string or a GlobalVar, not a {type(key).__name__}")
    return key if isinstance(key, str) else key.name_hint


class IRModule(Node, namespace="ir"):
    """Relax functions and PrimFuncs, by name. It is the one kind of IR that can be changed in place."""

    def __init__(
        self,
        functions: "Mapping[Any, BaseFunc] | IRModule | None" = None,
        attrs: Mapping[str, Any] | None = None,
        global_infos: Mapping[str, Sequence[GlobalInfo]] | None = None,
    ) -> None:
        if not isinstance(functions, Mapping | IRModule | None):
            raise _invalid_argument(f"a module is made from a dict, not a {type(functions).__name__}")
        by_name = {_name(key): function for key, function in (functions.items() if functions is not None else ())}
        super().__init__(native.Module(by_name, attrs or {}, global_infos or {}))

    def _part(self, index: int) -> Attrs:
        if "_parts" not in self.__dict__:
            self.__dict__["_parts"] = native.module_parts(self)
        return Attrs(self.__dict__["_parts"][index])

    def _with(self, functions: Any = None, attrs: Any = None, global_infos: Any = None) -> "IRModule":
        given = [functions, attrs, global_infos]
        return IRModule(*(self._part(i) if part is None else part for i, part in enumerate(given)))

    @staticmethod
    def from_expr(expr: RelaxExpr, functions: Mapping[Any, BaseFunc] | None = None) -> "IRModule":
        """A module in which `expr` is named by its `global_symbol`, or else `main`."""
        if not isinstance(expr, BaseFunc):
            expr = native.Function(native.free_vars(expr), expr, None, True, None, None)
        assert isinstance(expr, BaseFunc)
        return IRModule({**(functions or {}), expr.attrs.get("global_symbol", "main"): expr})

    @property
    def functions(self) -> dict[GlobalVar, Any]:
        return {self.get_global_var(name): function for name, function in self._part(0).items()}

    @property
    def attrs(self) -> Attrs:
        return self._part(1)

    @property
    def global_infos(self) -> Attrs:
        return self._part(2)

    def functions_items(self) -> list[tuple[GlobalVar, Any]]:
        """In order of name."""
        return list(self.functions.items())

    items = functions_items

    def get_global_var(self, name: str) -> GlobalVar:
        var: GlobalVar = native.global_of(self, name)
        return var

    def get_global_vars(self) -> list[GlobalVar]:
        return list(self.functions)

    def __contains__(self, var: Name) -> bool:
        return _name(var) in self._part(0)

    def __iter__(self) -> Any:
        return iter(self.functions)

    def __getitem__(self, var: Name) -> Any:
        return self._part(0)[self.get_global_var(_name(var)).name_hint]

    def __setitem__(self, var: Name, func: BaseFunc) -> None:
        self.update({var: func})

    update_func = __setitem__

    def __delitem__(self, var: Name) -> None:
        name = self.get_global_var(_name(var)).name_hint
        self._replace(self._with({key: function for key, function in self._part(0).items() if key != name}))

    def update(self, other: "IRModule | Mapping[Any, BaseFunc]") -> None:
        """Adds functions, in place of any of the same names."""
        self._replace(self._with({**self._part(0), **IRModule(other)._part(0)}))

    def update_global_info(self, name: str, global_info: Iterable[GlobalInfo]) -> None:
        self._replace(self._with(global_infos={**self.global_infos, name: list(global_info)}))

    def get_attr(self, attr_key: str) -> Any:
        return self.attrs.get(attr_key)

    def with_attrs(self, attr_map: Mapping[str, Any]) -> "IRModule":
        return self._with(attrs={**self.attrs, **attr_map})

    def with_attr(self, attr_key: str, attr_value: Any) -> "IRModule":
        return self.with_attrs({attr_key: attr_value})

    def without_attr(self, attr_key: str) -> "IRModule":
        return self._with(attrs={key: value for key, value in self.attrs.items() if key != attr_key})

    def clone(self) -> "IRModule":
        return self._with()

    __copy__ = clone

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            """A decorated class's functions are still its attributes."""
            if name.startswith("__") or name == "_script_value" or name not in self:
                raise AttributeError(f"the module has no function `{name}`")
            return self[name]
