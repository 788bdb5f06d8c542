"""The compiler's parts that `te`, `tir.Schedule`, `relax.dpl` and the like stand on. `_parts.pyi` describes them."""

import sys

from ._core import parts

sys.modules[__name__] = parts
