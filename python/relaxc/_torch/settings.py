"""Keeping a model's floats constant.

With `dynamic=True`, Dynamo makes an argument of every float that it reads, such as the scale of attention. That costs
time in each call, and hides the constants that the compiler's patterns look for.
"""

import contextlib
from collections.abc import Iterator

from torch import SymFloat
from torch._dynamo.exc import TensorifyScalarRestartAnalysis
from torch._dynamo.source import LocalSource
from torch._dynamo.symbolic_convert import TensorifyState
from torch._guards import CompileContext
from torch.fx import GraphModule

_first_values: dict[tuple[int, str], float] = {}
"""By the function that Dynamo compiled, and by where it found them."""


@contextlib.contextmanager
def floats_specialized(module: GraphModule) -> Iterator[None]:
    """Has Dynamo trace again, with guards on those that are no arguments of the function and have not changed."""
    compilation, symbols = CompileContext.current_compile_id(), []
    for node in module.graph.find_nodes(op="placeholder"):
        argument, number = node.meta.get("grapharg"), getattr(node.meta.get("example_value"), "item_memo", None)
        if not isinstance(number, SymFloat) or not argument.pass_arg_as_tensor:
            continue
        place, value = (compilation.frame_id, argument.source.name), number.node.hint
        if compilation.frame_compile_id == 0 or place not in _first_values:
            _first_values[place] = value
        if _first_values[place] == value and not isinstance(argument.source, LocalSource):
            symbols.append(str(number.node._expr))
    if not all(map(TensorifyState.should_specialize, symbols)):
        for symbol in symbols:
            TensorifyState.specialize(symbol)
        raise TensorifyScalarRestartAnalysis
    yield
    TensorifyState.clear()  # Dynamo would keep the list for all later traces.
