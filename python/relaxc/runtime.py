"""Run-time values, and the functions that programs can call by name."""

import importlib
import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from . import _core
from ._core import Executable, Object, Tensor
from ._paths import add_path
from .error import Error, _invalid_argument, _make

__all__ = [
    "Device",
    "Executable",
    "Module",
    "Object",
    "ShapeTuple",
    "Tensor",
    "cpu",
    "cuda",
    "device",
    "empty",
    "from_dlpack",
    "get_global_func",
    "load_module",
    "register_func",
    "register_global_func",
    "remove_global_func",
    "tensor",
]

F = TypeVar("F", bound=Callable[..., Any])

_registered: dict[str, Callable[..., Any]] = {}


class Device(NamedTuple):
    """Where tensors live. Only the CPU exists."""

    type: str = "cpu"
    device_id: int = 0

    @property
    def exist(self) -> bool:
        return self.type == "cpu"

    def _script_value(self) -> str:
        return f"llvm:{self.device_id}"


class ShapeTuple(tuple[int, ...]):
    """A shape as a value."""

    _is_shape = True


def _assign(self: Tensor, index: Any, value: Any) -> None:
    self.__array__()[index] = value


Tensor.__setitem__ = _assign  # type: ignore[method-assign]


def _time_evaluator(self: Executable, *args: Any, **kwargs: Any) -> Any:
    """`time_evaluator(func_name, dev, number=10, repeat=1, min_repeat_ms=0)` gives a function that times a call."""
    from ._timing import time_evaluator

    return time_evaluator(self, *args, **kwargs)


def _export_library(self: Executable, file_name: str | os.PathLike[str], *, workspace_dir: Any = None) -> None:
    """`save`, as TVM spells it. Whatever the file is called, it is an artifact, and making it needs no workspace."""
    self.save(file_name)


# What TVM does with a module, an executable does itself.
Module = Executable
for _name, _member in {
    "time_evaluator": _time_evaluator,
    "export_library": _export_library,
    "get_function": Executable.__getitem__,
    "mod": property(lambda self: self),
    "jit": lambda self: self,
}.items():
    setattr(Executable, _name, _member)


def load_module(path: str | os.PathLike[str]) -> Executable:
    """`relaxc.load`, as TVM spells it."""
    from ._compile import load

    return load(path)


def cpu(dev_id: int = 0) -> Device:
    return Device("cpu", dev_id)


def cuda(dev_id: int = 0) -> Device:
    """A device that never exists, for code that asks `cuda().exist`."""
    return Device("cuda", dev_id)


def device(device_type: str | Device, index: int = 0) -> Device:
    """The device that a target or a device's name stands for."""
    name = device_type.type if isinstance(device_type, Device) else str(device_type).split(" ")[0]
    if name not in ("cpu", "llvm", "c", "host"):
        raise Error(f"error[unsupported]: relaxc runs on CPUs, not on `{name}`", "unsupported")
    return cpu(index)


def from_dlpack(ext_tensor: Any) -> Tensor:
    """A tensor that shares the memory of any DLPack tensor, or copies it if it is not contiguous."""
    return _core.tensor(ext_tensor)


def tensor(arr: Any, device: Device | None = None) -> Tensor:
    """A copy of an array, or of whatever NumPy can make one from."""
    if not hasattr(arr, "__dlpack__"):
        import numpy

        arr = numpy.asarray(arr)
    source = from_dlpack(arr)
    return empty(source.shape, source.dtype).copyfrom(source)


def empty(shape: Sequence[int], dtype: Any = "float32", device: Device | None = None) -> Tensor:
    """A tensor whose elements are not initialised."""
    return _core.empty(shape, str(dtype))


def register_global_func(func_name: str | F, f: F | None = None, override: bool = False) -> Any:
    """Lets programs call `f` through `R.call_packed(func_name, ...)` and its relatives. Also a decorator."""
    if callable(func_name):
        return register_global_func(func_name.__name__, func_name, override)

    def register(function: F) -> F:
        if not isinstance(func_name, str) or not callable(function):
            raise _invalid_argument("`register_global_func` takes a name and a function")
        if func_name in _registered and not override:
            raise _invalid_argument(f"`{func_name}` is registered already; pass `override=True` to replace it")
        _core.register_function(func_name, function)
        _registered[func_name] = function
        return function

    return register if f is None else register(f)


register_func = register_global_func


def get_global_func(name: str, allow_missing: bool = False) -> Callable[..., Any] | None:
    """The function that was registered as `name`."""
    if name not in _registered and not allow_missing:
        raise _make(f"error[undefined-name]: no function is registered as `{name}`", "undefined-name")
    return _registered.get(name)


def remove_global_func(name: str) -> None:
    """Undoes `register_global_func`."""
    _core.register_function(name, None)
    _registered.pop(name, None)


# `R.print` follows `sys.stdout`, so that notebooks and tests see it.
_core.register_function("relaxc.write", lambda text: print(text, end="", file=sys.stdout, flush=True))


def _from(**homes: str) -> Callable[[str], Any]:
    """The `__getattr__` of a module whose names are imported on first use, since running needs none of them."""

    def lookup(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module `{__name__}` has no attribute `{name}`")
        return getattr(importlib.import_module(homes[name], __package__), name)

    return lookup


add_path(__name__, "vm", __getattr__=_from(VirtualMachine=".relax.vm"))
add_path(__name__, "container", ShapeTuple=ShapeTuple)
if not TYPE_CHECKING:
    __getattr__ = _from(DataType="._dtype", DataTypeCode="._dtype")
