"""How IR objects are tied to the native core.

Each holds one native value. Its fields are read from the core, once; its constructor asks the core for a new value.
"""

import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from . import _core
from .error import Error, _invalid_argument

N = TypeVar("N", bound="Node")


class Attrs(dict[Any, Any]):
    """A dict whose entries can also be read as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        raise AttributeError(f"there is no attribute `{name}`")


_operator_docs = functools.cache(_core.operator_docs)


class Item(_core.Node):
    """A function, namespace or other value of `I`, `R` or `T`."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _core.call(self, args, kwargs)

    def __getitem__(self, index: Any) -> Any:
        return _core.subscript(self, index)

    @property
    def __name__(self) -> str:
        return repr(self).strip("`").rsplit(".", 1)[-1]

    def __getattr__(self, name: str) -> Any:
        self.__dict__[name] = member = _member(self, name)
        if isinstance(member, Item) and (doc := _operator_docs().get(repr(member))):
            member.__doc__ = doc
        return member

    def __dir__(self) -> list[str]:
        return _core.members(self)

    def __repr__(self) -> str:
        return _core.describe(self)

    __iter__ = None


def _member(value: _core.Node, name: str) -> Any:
    """An attribute as a script would see it."""
    try:
        if not name.startswith("_"):
            return _core.attribute(value, name)
        message = f"{type(value).__name__} has no attribute `{name}`"
    except Error as error:
        message = str(error).split("]: ", 1)[-1]
    raise AttributeError(message)


_core.classes.update(Attrs=Attrs, Item=Item)
native: Any = _core.names(False)
predefined: Any = _core.names(True)


class Node(_core.Node):
    """A piece of IR. It is immutable, and `==` is identity, except for types and scalar expressions."""

    _namespace: ClassVar[str] = ""
    # Fields under the names that later releases of TVM gave them.
    _aliases: ClassVar[dict[str, str]] = {}

    def __init_subclass__(cls, namespace: str = "") -> None:
        cls._namespace = namespace or cls._namespace
        _core.classes.setdefault(f"{cls._namespace}.{cls.__name__}", cls)

    def __init__(self, value: _core.Node, span: Any = None) -> None:
        super().__init__(value if span is None else native.located(value, span))
        # Some values, such as a range or a sequence, have no place of their own for it.
        if span is not None:
            self.__dict__["span"] = span

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if "_has_fields" not in self.__dict__:
                self.__dict__.update(self._fields() | self.__dict__, _has_fields=True)
            name = self._aliases.get(name, name)
            return self.__dict__[name] if name in self.__dict__ else _member(self, name)

    def _replace(self, other: "Node") -> None:
        """For the few operations that TVM does in place."""
        self._become(other)
        self.__dict__.clear()

    def same_as(self, other: object) -> bool:
        """Whether both stand for one node."""
        return isinstance(other, Node) and self._identity() == other._identity()

    def __eq__(self, other: object) -> Any:
        return self.same_as(other)

    def __hash__(self) -> int:
        return hash(self._identity())

    def __copy__(self: N) -> N:
        return self

    def __deepcopy__(self: N, memo: object) -> N:
        return self.__copy__()

    def __reduce__(self) -> tuple[Callable[[str], Any], tuple[str]]:
        from .ir import load_json, save_json

        return load_json, (save_json(self),)

    def script(self, *, dialect: str = "classic", show_meta: bool = False, **layout: Any) -> str:
        """As TVMScript, in the `"classic"` or `"current"` spelling. Large constants are included with `show_meta`.

        TVM's other options, which concern layout, are accepted and have no effect.
        """
        if dialect not in ("classic", "current"):
            raise _invalid_argument(f'`dialect` must be "classic" or "current", not {dialect!r}')
        text: str | None = native.print(self, dialect == "current", bool(show_meta))
        if text is not None:
            return text
        hidden = ("span", "struct_info_")
        fields = [f"{k}={v!r}" for k, v in self._fields().items() if v is not None and k not in hidden]
        return f"{type(self).__name__}({', '.join(fields)})"

    def show(self, **options: Any) -> None:
        """Prints `script(**options)`."""
        print(self.script(**options))

    def __repr__(self) -> str:
        return self.script()


def operator(symbol: str, reflected: bool = False) -> Callable[[Any, Any], Any]:
    """A method that does what `symbol` does in a script."""
    return lambda self, other: _core.operate(symbol, (other, self) if reflected else (self, other))


def expose(module_name: str, namespace: Item) -> None:
    """Makes the members of `namespace` attributes of a Python module, where that does not define them itself."""
    own = vars(sys.modules[module_name])

    def lookup(name: str) -> Any:
        return getattr(namespace, name) if not name.startswith("_") else _member(namespace, name)

    own.update(__getattr__=lookup, __dir__=lambda: sorted({*own, *dir(namespace)}))
