"""TensorIR. Functions such as `tir.exp` and `tir.floordiv` are those of `T`."""

from .._node import expose, predefined
from ..ir import PrimExpr as PrimExpr
from .expr import *  # noqa: F403
from .stmt import *  # noqa: F403

expose(__name__, predefined.T)
