"""Keeping a model's floats constant.

With `dynamic=True`, Dynamo makes an argument of every float that it reads, such as the scale of attention. That costs
time in each call, and hides the constants that the compiler's patterns look for.
"""

from collections.abc import Callable
from typing import Any

from torch._dynamo import config
from torch._dynamo.eval_frame import innermost_backend
from torch._dynamo.source import LocalSource
from torch._dynamo.variables.builder import VariableBuilder


def keep_floats_constant(backend: Callable[..., Any]) -> None:
    """In traces for `backend` alone, a float that is no argument of the function is constant until it changes."""
    wrap = VariableBuilder.wrap_symfloat

    def wrap_symfloat(builder: VariableBuilder, value: float) -> Any:
        if isinstance(builder.source, LocalSource) or _function_of(builder.tx.output.compiler_fn) is not backend:
            return wrap(builder, value)
        with config.patch(assume_static_by_default=True):
            return wrap(builder, value)

    VariableBuilder.wrap_symfloat = wrap_symfloat


def _function_of(compiler: Any) -> Any:
    """What is inside the wrappers of Dynamo, of `torch.compile` and of `functools.partial`."""
    compiler = innermost_backend(compiler)
    compiler = getattr(compiler, "compiler_fn", compiler)
    return getattr(compiler, "func", compiler)
