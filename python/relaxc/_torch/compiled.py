"""A functional graph as compiled code that takes and gives PyTorch's tensors."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils.dlpack import to_dlpack

from .. import _cache, _core
from .._compile import compile
from ..ir import IRModule
from . import state
from .importer import Importer, as_term
from .pieces import results_of
from .tensors import formula_of, memory_order, shared, translated

# Kernels run on PyTorch's own threads, if those are OpenMP's.
_FORK = ctypes.cast(getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", 0), ctypes.c_void_p).value or 0

# Only memory that PyTorch allocated can grow by `resize_`, and so little costs nothing to copy there.
_MOST_COPIED_BYTES = 1 << 15

_from_dlpack = torch._C._from_dlpack


class Translation:
    """`module` with `weights` as constants. Unless something is refused, it can be compiled."""

    def __init__(self, module: GraphModule, weights: Mapping[Node, torch.Tensor]) -> None:
        self._module = module
        placeholders = module.graph.find_nodes(op="placeholder")
        inputs = [node for node in placeholders if node.users and node not in weights]
        extents = {formula_of(size) for node in inputs for size in getattr(node.meta["val"], "shape", ())}
        implied = [node for node in inputs if _is_one_of(node.meta["val"], extents)]
        inputs = [node for node in inputs if node not in implied]
        self._positions = [placeholders.index(node) for node in inputs]
        self.importer = importer = Importer.taking({node: node.name for node in inputs})
        for node in implied:
            importer.values[node] = translated(formula_of(node.meta["val"]), importer.sizes)
        for node, weight in weights.items():
            importer.bind(node, weight)
        self._assume_ranges(placeholders)
        importer.translate(module)

    def _assume_ranges(self, placeholders: Sequence[Node]) -> None:
        """Dynamo's guards have checked them. Those of sizes that depend on data are checked by the graph, later."""
        traced = [node.meta.get("val") for node in placeholders]
        sizes = [size for value in traced for size in getattr(value, "shape", [value]) if type(size) is torch.SymInt]
        for formula, size in {formula_of(size): size for size in sizes}.items():
            if formula in self.importer.sizes and size.node.has_hint():
                allowed, own = size.node.shape_env.bound_sympy(formula), self.importer.sizes[formula]
                if allowed.lower.is_Integer:
                    self.importer.graph.assume(own >= int(allowed.lower))
                if allowed.upper.is_Integer:
                    self.importer.graph.assume(own <= int(allowed.upper))

    def compiled(self, quantize: str | None, pipeline: Callable[[IRModule], IRModule] | None) -> "Compiled":
        importer, graph = self.importer, self.importer.graph
        copies = self._module.graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default)
        updates = {copy.args[0]: copy.args[1] for copy in copies}
        results = results_of(self._module)
        computed = [node for node in dict.fromkeys(results) if _is_computed(node)]
        terms, finishers = [], []
        for node in computed:
            traced = node.meta["val"]
            term = as_term(graph, importer.values[node], traced)
            order = memory_order(traced) if isinstance(traced, torch.Tensor) else []
            if order and order != sorted(order):
                term = term.permute(order)
            terms.append(term)
            finishers.append(_finisher(traced, order))
        is_random = graph.take_random_state()
        module = state.finished(importer, terms, updates, {old: old.name for old in updates})

        def build() -> _core.Executable:
            return compile(module, quantize=quantize, relax_pipeline=pipeline)

        if pipeline:
            executable = build()
        else:
            parts = [shared(each.detach().flatten().view(torch.uint8)) for each, _ in importer.constants.values()]
            description = (module.script(), self._module.code, quantize)
            executable = _cache.cached(_cache.Contents(parts), description, None, build)
        placeholders = self._module.graph.find_nodes(op="placeholder")
        sources = [_source(result, computed, placeholders) for result in results]
        return Compiled(executable, self._positions, is_random, finishers, None if results == computed else sources)


class Compiled:
    def __init__(
        self,
        executable: _core.Executable,
        positions: list[int],
        is_random: bool,
        finishers: list[Callable[[Any], Any]],
        sources: list[Callable[[Sequence[Any], list[Any]], Any]] | None,
    ) -> None:
        self._executable, self._positions, self._finishers, self._sources = executable, positions, finishers, sources
        self._is_random = is_random

    def __call__(self, args: Sequence[Any]) -> list[Any]:
        given = [_exported(args[position]) for position in self._positions]
        if self._is_random:
            given.append(to_dlpack(torch.randint(2**63 - 1, [2], device="cpu").view(torch.uint64)))
        capsules = _core.call_as_guest(self._executable, given, len(self._finishers), torch.get_num_threads(), _FORK)
        computed = [finish(capsule) for finish, capsule in zip(self._finishers, capsules, strict=True)]
        return computed if self._sources is None else [source(args, computed) for source in self._sources]


def _is_one_of(traced: Any, extents: set[Any]) -> bool:
    return isinstance(traced, torch.SymInt | int) and formula_of(traced) in extents


def _is_computed(result: Any) -> bool:
    return isinstance(result, Node) and result.op != "placeholder" and result.target is not torch.ops.aten.copy_.default


def _exported(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return to_dlpack(value.resolve_neg().contiguous())


def _imported(capsule: Any) -> torch.Tensor:
    tensor = _from_dlpack(capsule)
    return tensor.clone() if tensor.nbytes <= _MOST_COPIED_BYTES else tensor


def _finisher(traced: Any, order: list[int] | None) -> Callable[[Any], Any]:
    """From a capsule to the result that PyTorch would have given."""
    if not isinstance(traced, torch.Tensor):
        return lambda capsule: _from_dlpack(capsule).item()
    if not order or order == sorted(order):
        return _imported
    inverse = [order.index(axis) for axis in range(len(order))]
    return lambda capsule: _imported(capsule).permute(inverse).detach()


def _source(result: Any, computed: list[Node], inputs: list[Node]) -> Callable[[Sequence[Any], list[Any]], Any]:
    if not isinstance(result, Node):
        return lambda args, results: result
    if result in computed:
        position = computed.index(result)
        return lambda args, results: results[position]
    position = inputs.index(result if result.op == "placeholder" else result.all_input_nodes[0])
    return lambda args, results: args[position]
