"""Places in source text, and comparing and storing IR."""

from typing import Any, NamedTuple

from .._node import Node, native
from ..error import _invalid_argument, _make
from .type import Type

_FORMAT = 1


class SourceName(NamedTuple):
    name: str


class Span(Node, namespace="ir"):
    """A stretch of a source file. Lines and columns count from 1."""

    line: int
    end_line: int
    column: int
    end_column: int
    _source_name: str

    def __init__(self, source_name: SourceName | str, line: int, end_line: int, column: int, end_column: int) -> None:
        super().__init__(native.Span(getattr(source_name, "name", source_name), line, end_line, column, end_column))

    @property
    def source_name(self) -> SourceName:
        return SourceName(self._source_name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Span) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash((self.line, self.column))


def _difference(lhs: Any, rhs: Any, map_free_vars: bool) -> tuple[str, str, str] | None:
    from ..tir import IntImm

    is_number = [isinstance(side, int) for side in (lhs, rhs)]
    if isinstance(lhs, Type) or isinstance(rhs, Type) or (any(is_number) and IntImm in (type(lhs), type(rhs))):
        return None if lhs == rhs else ("the top level", "", "")
    found: tuple[str, str, str] | None = native.difference(lhs, rhs, bool(map_free_vars))
    return found


def structural_equal(lhs: Any, rhs: Any, map_free_vars: bool = False) -> bool:
    """Whether two pieces of IR are the same but for source positions and the names of local variables and blocks.

    Variables that are used but not defined must be the very same, unless `map_free_vars`.
    """
    return _difference(lhs, rhs, map_free_vars) is None


def structural_hash(node: Any, map_free_vars: bool = False) -> int:
    """Equal for pieces of IR that are structurally equal."""
    return hash(node) if isinstance(node, Type) else int(native.hash(node, bool(map_free_vars)))


def assert_structural_equal(lhs: Any, rhs: Any, map_free_vars: bool = False) -> None:
    """Raises a `ValueError` that shows where two pieces of IR first differ, if they do."""
    found = _difference(lhs, rhs, map_free_vars)
    if found is None:
        return
    import difflib

    where, *places = found
    lines = [f"the two first differ at {where}"]
    lines += [f"  {side}: {place}" for side, place in zip(["lhs", "rhs"], places, strict=True) if place]
    lines += difflib.unified_diff(repr(lhs).splitlines(), repr(rhs).splitlines(), "lhs", "rhs", lineterm="", n=2)
    raise _invalid_argument("\n".join(lines[:60]))


def save_json(node: Any) -> str:
    """A module, a function or a struct info as JSON, which holds it as TVMScript. It is not TVM's format."""
    import json

    from .. import relax
    from . import BaseFunc, IRModule

    if isinstance(node, relax.StructInfo):
        # It travels as the last parameter of a function, after one for each variable that it mentions.
        shapes = [*relax.analysis.free_vars(relax.Call(relax.Tuple([]), [], sinfo_args=[node]))]
        symbols = relax.analysis.tir_vars_in_struct_info(
            relax.TupleStructInfo([node, *(s.struct_info for s in shapes)])
        )
        holders = [relax.Var(f"{symbol.name}_value", relax.PrimStructInfo(value=symbol)) for symbol in symbols]
        kind, node = "struct_info", relax.Function([*holders, *shapes, relax.Var("x", node)], relax.Tuple([]))
    elif isinstance(node, IRModule | BaseFunc):
        kind = "module" if isinstance(node, IRModule) else "function"
    else:
        raise _invalid_argument(f"a {type(node).__name__} cannot be saved on its own")
    return json.dumps({"relaxc": _FORMAT, "kind": kind, "script": node.script(show_meta=True)})


def load_json(json_str: str) -> Any:
    """Undoes `save_json`."""
    import json

    from ..script import from_source

    try:
        saved = json.loads(json_str)
        version, kind, text = saved["relaxc"], saved["kind"], saved["script"]
    except (ValueError, TypeError, KeyError) as error:
        raise _invalid_argument("this is not JSON that `save_json` wrote") from error
    if version != _FORMAT:
        raise _make(f"error[unsupported]: this JSON has format {version}, from a later relaxc", "unsupported")
    node: Any = from_source(text, check_well_formed=False)
    return node.params[-1].struct_info if kind == "struct_info" else node
