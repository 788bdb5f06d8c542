"""`T`: TensorIR. Its expressions also work outside a script, as constructors."""

from collections.abc import Callable
from typing import Any

from .._node import Item, expose, predefined
from ..tir import IndexMap
from ._decorators import Decorator, annotation

_T = predefined.T

prim_func = Decorator("function", _T.prim_func, "Reads a PrimFunc. Options: `private`, `check_well_formed`.")
macro = Decorator("macro", _T.macro, "A function whose body is read in place of each call. Option: `hygienic`.")
inline = Decorator("macro", _T.inline, "The newer name of `macro`.")

Buffer = annotation(_T.Buffer)


def index_map(mapping: Callable[..., Any], *, index_dtype: str = "int64") -> IndexMap:
    return IndexMap.from_func(mapping, index_dtype=index_dtype)


def _script_value() -> Item:
    namespace: Item = _T
    return namespace


expose(__name__, _T)
