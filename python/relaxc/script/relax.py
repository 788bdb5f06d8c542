"""`R`: Relax. Its operators and types also work outside a script, as constructors."""

from types import SimpleNamespace

from .._node import Item, expose, predefined
from ..relax import const as const
from ..relax.op import layout_transform as layout_transform
from ._decorators import Annotation, Decorator, annotation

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

# Where TVM keeps the class of an annotation that is not yet a struct info.
entry = SimpleNamespace(StructInfoProxy=Annotation)


def _script_value() -> Item:
    namespace: Item = _R
    return namespace


expose(__name__, _R)
