"""Updates of inputs and buffers, as state."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch.fx import Node

from ..ir import IRModule
from .importer import Importer


def finished(
    importer: Importer,
    results: Sequence[Any],
    updates: Mapping[Node, Node],
    names: Mapping[Node, str],
    unwraps: bool = False,
) -> IRModule:
    """The function that gives `results`, and then the new value of each parameter in `updates`, which it overwrites."""
    results = list(results)
    for old, new in updates.items():
        parameter = importer.values[old]
        results.append(importer.values[new].astype(parameter.dtype).broadcast_to(parameter.shape).cast(parameter.shape))
    module = importer.graph.finish(results[0] if unwraps and len(results) == 1 else results)
    if updates:
        module["main"] = module["main"].with_attr("relaxc.written_back", [names[old] for old in updates])
    return module
