"""Keeping a model's floats constant.

With `dynamic=True`, Dynamo makes an argument of every float that it reads, such as the scale of attention. That costs
time in each call, and hides the constants that the compiler's patterns look for.
"""

from torch import SymFloat
from torch._dynamo.exc import TensorifyScalarRestartAnalysis
from torch._dynamo.source import LocalSource
from torch._dynamo.symbolic_convert import TensorifyState
from torch._guards import CompileContext
from torch.fx import GraphModule

_first_values: dict[int, dict[str, float]] = {}
"""For each function that Dynamo has compiled, by where it found them."""


def specialize_floats(module: GraphModule) -> None:
    """Has Dynamo trace again, with guards on those that are no arguments of the function and have not changed."""
    compilation, symbols = CompileContext.current_compile_id(), []
    if compilation.frame_compile_id == 0:
        _first_values[compilation.frame_id] = {}
    first = _first_values.setdefault(compilation.frame_id, {})
    for node in module.graph.find_nodes(op="placeholder"):
        argument, number = node.meta.get("grapharg"), getattr(node.meta.get("example_value"), "item_memo", None)
        if (
            isinstance(number, SymFloat)
            and argument.pass_arg_as_tensor
            and not isinstance(argument.source, LocalSource)
        ):
            value = number.node.hint
            if first.setdefault(argument.source.name, value) == value:
                symbols.append(str(number.node._expr))
    if not all(map(TensorifyState.should_specialize, symbols)):
        for symbol in symbols:
            TensorifyState.specialize(symbol)
        raise TensorifyScalarRestartAnalysis
