"""`I`: modules."""

from .._node import Item, expose, predefined
from ._decorators import Decorator

ir_module = Decorator("module", predefined.I.ir_module, "Reads a class as a module. Option: `check_well_formed`.")
pyfunc = Decorator("python", predefined.I.pyfunc, "Marks a method of a `BasePyModule` that stays Python.")


def _script_value() -> Item:
    namespace: Item = predefined.I
    return namespace


expose(__name__, predefined.I)
