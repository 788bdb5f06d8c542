"""Building and running as TVM spells it."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from .. import runtime
from .._timing import time_evaluator
from ..error import _invalid_argument
from ..ir import IRModule
from ..target import Target
from .transform import BindParams


def build(
    mod: IRModule,
    target: str | Target | None = None,
    params: Mapping[str, Any] | None = None,
    relax_pipeline: str | Callable[[IRModule], IRModule] | None = "default",
    exec_mode: str = "bytecode",
) -> runtime.Executable:
    """`relaxc.compile`, after binding `params` in `main`. There is only one `exec_mode`, so that has no effect."""
    from .._compile import compile

    return compile(BindParams("main", params)(mod) if params else mod, target, relax_pipeline=relax_pipeline)


class VirtualMachine:
    """`vm["name"]` is a function of the executable. An executable needs none: it can be indexed and called itself."""

    def __init__(self, rt_mod: runtime.Executable, device: runtime.Device | list[runtime.Device]) -> None:
        if not isinstance(rt_mod, runtime.Executable):
            raise _invalid_argument(f"a virtual machine runs an executable, not a {type(rt_mod).__name__}")
        for each in device if isinstance(device, list) else [device]:
            runtime.device(each)
        self._executable = rt_mod
        self._saved: dict[str, Callable[..., Any]] = {}
        self._calls: dict[str, Callable[[], Any]] = {}
        self._outputs: dict[str, Any] = {}

    @property
    def module(self) -> "VirtualMachine":
        return self

    def __getitem__(self, key: str) -> Callable[..., Any]:
        return self._saved.get(key) or self._executable[key]

    time_evaluator = time_evaluator

    def invoke_closure(self, closure: Callable[..., Any], *args: Any) -> Any:
        return closure(*args)

    def save_function(
        self, func_name: str, saved_name: str, *args: Any, include_return: bool = True, **kwargs: Any
    ) -> None:
        """Makes `vm[saved_name]()` a call of `func_name` with these arguments."""
        call = functools.partial(self[func_name], *args, **kwargs)
        self._saved[saved_name] = call if include_return else lambda: (call(), None)[1]

    def set_input(self, func_name: str, *args: Any, **kwargs: Any) -> None:
        """Keeps the arguments for `invoke_stateful`."""
        self._calls[func_name] = functools.partial(self[func_name], *args, **kwargs)

    def invoke_stateful(self, func_name: str) -> None:
        """Calls the function, and keeps its result for `get_outputs`."""
        if func_name not in self._calls:
            raise _invalid_argument(f"`{func_name}` has no arguments yet; call `set_input` first")
        self._outputs[func_name] = self._calls[func_name]()

    def get_outputs(self, func_name: str) -> Any:
        if func_name not in self._outputs:
            raise _invalid_argument(f"`{func_name}` has no result yet; call `invoke_stateful` first")
        return self._outputs[func_name]
