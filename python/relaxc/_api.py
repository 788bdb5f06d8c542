"""The functions at the top of the package."""

import os
from collections.abc import Callable
from typing import Any, TypeVar, overload

from . import _core
from ._core import Executable, IRModule
from .error import _invalid_argument

Model = IRModule | str | os.PathLike[str] | bytes
F = TypeVar("F", bound=Callable[..., Any])

_MAX_THREADS = 1024
_registered: set[str] = set()


def _as_module(model: Model) -> IRModule:
    if isinstance(model, IRModule):
        return model
    if isinstance(model, bytes | bytearray | memoryview):
        return _core.import_onnx(bytes(model))
    if isinstance(model, str) and "\n" in model:
        raise _invalid_argument("a string is taken as a path; read TVMScript text with `relaxc.script.from_source`")
    if isinstance(model, str | os.PathLike):
        return _core.load(os.fsencode(model))
    raise _invalid_argument(f"a model is a path, ONNX bytes or an IRModule, not {type(model).__name__}")


def compile(model: Model, target: str = "host", *, threads: int | None = None) -> Executable:
    """Compiles a model once, for every value of its symbolic dimensions.

    Args:
        model: The path of a TVMScript or ONNX file, the bytes of an ONNX model, or a module.
        target: `"host"` (or `"llvm"`), or a narrower instruction set that this machine also has.
        threads: How many threads a call may use. By default, all that the process may.
    """
    if not isinstance(target, str):
        raise _invalid_argument(f"`target` must be a string, not {type(target).__name__}")
    if threads is not None and threads not in range(1, _MAX_THREADS + 1):
        raise _invalid_argument(f"`threads` must be from 1 to {_MAX_THREADS}, but is {threads!r}")
    checks_passes = os.environ.get("RELAXC_CHECK_PASSES") == "1"
    return _core.compile(_as_module(model), "host" if target == "llvm" else target, int(threads or 0), checks_passes)


def evaluate(model: Model, function: str = "main") -> Callable[..., Any]:
    """A function of a model, run by the reference evaluator: slowly, and with no optimisation that could be wrong."""
    module = _as_module(model)
    return lambda *args, **kwargs: _core.evaluate(module, function, *args, **kwargs)


@overload
def register_global_func(func_name: str, f: None = None, override: bool = False) -> Callable[[F], F]: ...
@overload
def register_global_func(func_name: str, f: F, override: bool = False) -> F: ...
def register_global_func(func_name: str, f: F | None = None, override: bool = False) -> F | Callable[[F], F]:
    """Lets programs call `f` through `R.call_packed(func_name, ...)` and its relatives. Also a decorator."""

    def register(function: F) -> F:
        if not isinstance(func_name, str) or not callable(function):
            raise _invalid_argument("`register_global_func` takes a name and a function")
        if func_name in _registered and not override:
            raise _invalid_argument(f"`{func_name}` is registered already; pass `override=True` to replace it")
        _core.register_function(func_name, function)
        _registered.add(func_name)
        return function

    return register if f is None else register(f)


def remove_global_func(name: str) -> None:
    """Undoes `register_global_func`."""
    _core.register_function(name, None)
    _registered.discard(name)
