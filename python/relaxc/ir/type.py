"""Static types: struct info without its shapes and values. `relax.analysis.get_static_type` gives them."""

from collections.abc import Iterable


class Type:
    """Two are equal if their classes and fields are."""

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


class PrimType(Type):
    def __init__(self, dtype: str) -> None:
        self.dtype = dtype


class PointerType(Type):
    """A variable of this type is a plain handle."""

    dtype = "handle"

    def __init__(self, element_type: Type, storage_scope: str = "") -> None:
        self.element_type = element_type
        self.storage_scope = storage_scope


class TupleType(Type):
    def __init__(self, fields: Iterable[Type]) -> None:
        self.fields = list(fields)


class FuncType(Type):
    def __init__(self, arg_types: Iterable[Type], ret_type: Type) -> None:
        self.arg_types = list(arg_types)
        self.ret_type = ret_type


class EnvFunc(str):
    """The name of the rule that derives an opaque function's result."""

    @staticmethod
    def get(name: str) -> "EnvFunc":
        return EnvFunc(name)
