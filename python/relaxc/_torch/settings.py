"""Keeping a model's floats constant.

With `dynamic=True`, Dynamo makes an argument of every float that it reads, such as the scale of attention. That costs time
in each call, and hides the constants that the compiler's patterns look for.
"""

from torch._dynamo import pgo
from torch._dynamo.exc import TensorifyScalarRestartAnalysis
from torch._dynamo.source import FloatTensorSource, LocalSource
from torch._dynamo.symbolic_convert import InstructionTranslator, TensorifyState
from torch.fx import GraphModule


def specialize_floats(module: GraphModule) -> None:
    """Has Dynamo trace again, with guards on those that are no arguments of the function and have never changed."""
    names = []
    for node in module.graph.find_nodes(op="placeholder"):
        source = getattr(node.meta.get("grapharg"), "source", None)
        if isinstance(source, FloatTensorSource) and not isinstance(source.base, LocalSource):
            number = node.meta["example_value"].item_memo.node
            seen = pgo.FrameStateSizeEntry.make_scalar(number.hint)
            history = pgo.process_automatic_dynamic(InstructionTranslator.current_tx(), source.base.name, seen)
            if history.scalar is not pgo.auto_dynamic and not TensorifyState.should_specialize(str(number._expr)):
                names.append(str(number._expr))
    for name in names:
        TensorifyState.specialize(name)
    if names:
        raise TensorifyScalarRestartAnalysis
