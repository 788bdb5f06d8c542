"""Compile tensor programs with symbolic shapes, as TVMScript or ONNX, to native code.

Beyond `compile`, `load` and `evaluate`, the package has the layout of Apache TVM v0.22.
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import _core, error, runtime
from ._core import Cancellation, Executable, State, Tensor, release_memory, set_seed
from .error import Error, TVMError
from .runtime import cpu, cuda, device, get_global_func, register_func, register_global_func, remove_global_func

if TYPE_CHECKING:
    from . import arith, ir, relax, script, target, te, tir, topi, transform
    from . import tir as tirx
    from ._compile import build, compile, evaluate, load
    from ._dtype import DataType, DataTypeCode
    from .ir import IRModule, instrument
    from .onnxruntime import (
        ExecutionMode,
        ExecutionOrder,
        GraphOptimizationLevel,
        InferenceSession,
        IOBinding,
        ModelMetadata,
        NodeArg,
        OrtValue,
        RunOptions,
        SessionOptions,
        disable_telemetry_events,
        enable_telemetry_events,
        get_all_providers,
        get_available_providers,
        get_device,
        set_default_logger_severity,
        set_default_logger_verbosity,
    )
    from .onnxruntime._patch import patch_onnxruntime

__version__ = "0.1.0"

__all__ = [
    "Cancellation",
    "DataType",
    "DataTypeCode",
    "Error",
    "Executable",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "IRModule",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "State",
    "TVMError",
    "Tensor",
    "arith",
    "build",
    "compile",
    "cpu",
    "cuda",
    "device",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "error",
    "evaluate",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_global_func",
    "instrument",
    "ir",
    "load",
    "patch_onnxruntime",
    "register_func",
    "register_global_func",
    "relax",
    "release_memory",
    "remove_global_func",
    "runtime",
    "script",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
    "target",
    "te",
    "tir",
    "tirx",
    "topi",
    "transform",
]

# A program that only runs a model needs few of these, so each is imported on first use.
_SUBMODULES = (
    *("arith", "ir", "llm", "onnx_backend", "onnxruntime", "relax", "script", "session", "target", "testing"),
    *("base", "nd", "s_tir", "te", "tir", "tirx", "topi", "transform"),
)
# Where the other names come from, if not from `onnxruntime`.
_HOMES = {
    **dict.fromkeys(("build", "compile", "evaluate", "load"), "_compile"),
    **dict.fromkeys(("DataType", "DataTypeCode"), "_dtype"),
    **dict.fromkeys(("IRModule", "instrument"), "ir"),
    "patch_onnxruntime": "onnxruntime._patch",
}


class _Classes(dict[str, type]):
    """The classes of IR nodes, which register as they are defined. The core may need one before that."""

    def __missing__(self, name: str) -> type:
        for module in ("ir", "tir", "relax"):
            importlib.import_module(f".{module}", __name__)
            if name in self:
                return self[name]
        raise KeyError(name)


_core.classes = _Classes()


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _SUBMODULES:
            return importlib.import_module(f".{name}", __name__)
        if name not in __all__:
            raise AttributeError(f"module `{__name__}` has no attribute `{name}`")
        globals()[name] = getattr(importlib.import_module(f".{_HOMES.get(name, 'onnxruntime')}", __name__), name)
        return globals()[name]
