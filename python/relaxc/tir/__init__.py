"""TensorIR. Functions such as `tir.exp` and `tir.floordiv` are those of `T`."""

from .._compile import build as build
from .._node import expose, predefined
from .._paths import add_path
from ..ir import PrimExpr as PrimExpr
from .expr import *  # noqa: F403
from .schedule import Schedule as Schedule
from .schedule import ScheduleError as ScheduleError
from .stmt import *  # noqa: F403
from .stmt import PrimFunc

add_path(__name__, "function", PrimFunc=PrimFunc)

expose(__name__, predefined.T)
