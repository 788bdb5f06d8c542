"""Compile tensor programs with symbolic shapes, as TVMScript or ONNX, to native code."""

from . import error, ir, script
from ._api import compile, evaluate, register_global_func, remove_global_func
from ._core import Executable, IRModule, Tensor
from .error import Error

__version__ = "0.1.0"

__all__ = [
    "Error",
    "Executable",
    "IRModule",
    "Tensor",
    "compile",
    "error",
    "evaluate",
    "ir",
    "register_global_func",
    "remove_global_func",
    "script",
]
