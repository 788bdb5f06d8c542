"""Compile tensor programs with symbolic shapes, as TVMScript or ONNX, to native code.

Beyond `compile`, `load` and `evaluate`, the package has the layout of Apache TVM v0.22.
"""

import importlib
import sys
from typing import Any

from . import arith, error, ir, relax, runtime, script, target, tir, transform
from ._compile import compile, evaluate, load
from ._core import Cancellation, Executable, State, Tensor, release_memory
from .error import Error, TVMError
from .ir import IRModule, instrument
from .runtime import cpu, cuda, device, get_global_func, register_func, register_global_func, remove_global_func
from .session import InferenceSession, RunOptions, SessionOptions

__version__ = "0.1.0"

tirx = sys.modules[f"{__name__}.tirx"] = tir

__all__ = [
    "Cancellation",
    "Error",
    "Executable",
    "IRModule",
    "InferenceSession",
    "RunOptions",
    "SessionOptions",
    "State",
    "TVMError",
    "Tensor",
    "arith",
    "compile",
    "cpu",
    "cuda",
    "device",
    "error",
    "evaluate",
    "get_global_func",
    "instrument",
    "ir",
    "load",
    "register_func",
    "register_global_func",
    "relax",
    "release_memory",
    "remove_global_func",
    "runtime",
    "script",
    "target",
    "tir",
    "tirx",
    "transform",
]


def __getattr__(name: str) -> Any:
    if name in ("llm", "onnx_backend", "testing"):  # They import NumPy, which takes longer than all the rest.
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module `{__name__}` has no attribute `{name}`")
