"""Building IR with Python's own control flow, by the functions that scripts call.

with IRBuilder() as ib, T.prim_func():
    A = T.arg("A", T.Buffer((8,), "float32"))
    with T.serial(8) as i:
        T.buffer_store(A, A[i] * 2, [i])
func = ib.get()
"""

from ..._paths import add_path
from . import ir, relax, tir
from .base import IRBuilder

__all__ = ["IRBuilder", "ir", "relax", "tir"]

add_path(__name__, "tirx", tir)
