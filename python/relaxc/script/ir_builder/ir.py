"""`I`, for building a module."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ..._node import expose, predefined
from ...error import _misplaced
from ...ir import BaseFunc, GlobalInfo, GlobalVar, IRModule
from .base import IRBuilder


@contextmanager
def ir_module() -> Iterator[None]:
    """Gathers the functions that are built inside it."""
    builder = IRBuilder.current()
    builder._module = IRModule()
    try:
        yield
        builder._result = builder._module
    finally:
        builder._module = None


def _module() -> IRModule:
    if (module := IRBuilder.current()._module) is None:
        raise _misplaced("this belongs inside `with I.ir_module():`")
    return module


def decl_function(func_name: str, func_signature: BaseFunc) -> GlobalVar:
    """Lets others call a function before it is defined."""
    def_function(func_name, func_signature)
    return _module().get_global_var(func_name)


def def_function(func_name: str, func: BaseFunc) -> None:
    _module()[func_name] = func


def module_attrs(attrs: Mapping[str, Any]) -> None:
    IRBuilder.current()._module = _module().with_attrs(attrs)


def module_global_infos(global_infos: Mapping[str, Sequence[GlobalInfo]]) -> None:
    for name, infos in global_infos.items():
        _module().update_global_info(name, infos)


expose(__name__, predefined.I)
