"""The operators, as functions that make an untyped `Call`. They are those of `R`; docs/operators.md lists them."""

import sys
from collections.abc import Callable
from typing import Any

from ..._node import Item, expose, predefined
from ...ir import Op
from ...tir import IndexMap


def layout_transform(x: Any, index_map: IndexMap | Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Moves the element at each index of `x` to where `index_map` says."""
    if not isinstance(index_map, IndexMap | Item):
        index_map = IndexMap.from_func(index_map, getattr(getattr(x, "struct_info_", None), "ndim", None))
    return predefined.R.layout_transform(x, index_map, *args, **kwargs)


def register_gradient(op_name: str, fgradient: Callable[..., Any] | None = None) -> Any:
    """Gives an operator a rule `(orig_var, orig_call, output_grad, builder)`, in place of its own. Also a decorator."""
    from .._gradient import _by_operator

    def register(rule: Callable[..., Any]) -> Callable[..., Any]:
        _by_operator[Op.get(op_name).name] = rule
        return rule

    return register if fgradient is None else register(fgradient)


expose(__name__, predefined.R)
__getattr__: Callable[[str], Any]


# So that `from relaxc.relax.op.nn import relu` works.
for _family in ["builtin", "ccl", "grad", "image", "memory", "nn", "vision", "vm"]:
    sys.modules[f"{__name__}.{_family}"] = getattr(predefined.R, _family)
