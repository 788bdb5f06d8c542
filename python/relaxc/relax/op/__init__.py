"""The operators, as functions that make an untyped `Call`. They are those of `R`; docs/operators.md lists them."""

import sys
from collections.abc import Callable
from typing import Any

from ..._node import Item, expose, predefined
from ...tir import IndexMap


def layout_transform(x: Any, index_map: IndexMap | Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Moves the element at each index of `x` to where `index_map` says."""
    if not isinstance(index_map, IndexMap | Item):
        index_map = IndexMap.from_func(index_map, getattr(getattr(x, "struct_info_", None), "ndim", None))
    return predefined.R.layout_transform(x, index_map, *args, **kwargs)


expose(__name__, predefined.R)

# So that `from relaxc.relax.op.nn import relu` works.
for _family in ["builtin", "ccl", "grad", "image", "memory", "nn", "vm"]:
    sys.modules[f"{__name__}.{_family}"] = getattr(predefined.R, _family)
