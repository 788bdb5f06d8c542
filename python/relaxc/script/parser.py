"""The namespaces again, under the other name that TVM has for them."""

import sys

from . import ir, relax, tir
from .ir import ir_module

__all__ = ["ir", "ir_module", "relax", "tir", "tirx"]

tirx = tir

# So that `import relaxc.script.parser.relax as R` works.
__path__: list[str] = []
sys.modules.update({f"{__name__}.{name}": globals()[name] for name in ["ir", "relax", "tir", "tirx"]})
