"""`R`: Relax. Its operators and types also work outside a script, as constructors."""

import typing
from types import SimpleNamespace

from .._node import Item, expose, predefined
from ..ir import IRModule
from ..relax import const as const
from ..relax.op import layout_transform as layout_transform
from ._decorators import Annotation, Decorator, annotation
from .ir import ir_module
from .ir_builder import IRBuilder
from .ir_builder import relax as _by_hand

_R = predefined.R

function = Decorator("relax", _R.function, "Reads a Relax function. Options: `pure`, `private`, `check_well_formed`.")
macro = Decorator("macro", _R.macro, "A function whose body is read in place of each call. Option: `hygienic`.")

Any = Object = annotation(_R.Object)
Callable = annotation(_R.Callable)
DTensor = annotation(_R.DTensor)
Prim = annotation(_R.Prim)
Shape = annotation(_R.Shape)
Tensor = annotation(_R.Tensor)
Tuple = annotation(_R.Tuple)

dist = SimpleNamespace(**{name: getattr(_R.dist, name) for name in dir(_R.dist)} | {"DTensor": DTensor})

# TVM's names for annotations that are not yet struct info.
entry = SimpleNamespace(
    StructInfoProxy=Annotation,
    CallableProxy=Callable,
    ObjectProxy=Object,
    PrimProxy=Prim,
    ShapeProxy=Shape,
    TensorProxy=Tensor,
    TupleProxy=Tuple,
)


def _rewriter(module: IRModule) -> typing.Any:
    from ..relax.dpl import PatternMatchingRewriter

    return PatternMatchingRewriter.from_module(module)


rewriter = ir_module.followed_by(
    _rewriter, "Makes a class with the functions `pattern` and `replacement` a pass that puts the one for the other."
)


def _also_by_hand(name: str) -> typing.Any:
    """What acts on an `IRBuilder` if one is open, and otherwise on the script that is being read."""
    return lambda *args, **kwargs: getattr(_by_hand if IRBuilder.is_in_scope() else _R, name)(*args, **kwargs)


emit, emit_te, output, dataflow, func_attr = map(_also_by_hand, ["emit", "emit_te", "output", "dataflow", "func_attr"])
arg, func_name, func_ret_value = _by_hand.arg, _by_hand.func_name, _by_hand.func_ret_value
func_ret_struct_info, emit_match_cast = _by_hand.func_ret_struct_info, _by_hand.emit_match_cast


def _script_value() -> Item:
    namespace: Item = _R
    return namespace


expose(__name__, _R)
