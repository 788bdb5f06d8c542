"""Building and running as TVM spells it."""

from collections.abc import Callable, Mapping
from typing import Any

from .. import _core, runtime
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

    def __getitem__(self, key: str) -> _core.Function:
        return self._executable[key]

    def invoke_closure(self, closure: Callable[..., Any], *args: Any) -> Any:
        return closure(*args)
