"""A functional graph as compiled code that takes and gives PyTorch's tensors."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils.dlpack import to_dlpack

from .. import _cache, _core
from .._compile import compile
from .._graph import Term
from ..ir import IRModule
from . import state
from .importer import Importer, as_term
from .pieces import results_of
from .tensors import formula_of, memory_order, shared, translated

# Kernels run on PyTorch's own threads, if those are OpenMP's.
_FORK = ctypes.cast(getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", 0), ctypes.c_void_p).value or 0

# PyTorch's own compiler allocates with this, which goes round the dispatcher.
_HOST = _core.Host(torch._C._dynamo.guards._empty_strided_cpu, torch._C._from_dlpack, _FORK)

Finisher = Callable[[torch.Tensor], Any]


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
        terms: list[Term] = []
        finishers = []
        dtypes = [getattr(node.meta["val"], "dtype", None) for node in computed]
        for node in computed:
            traced = node.meta["val"]
            term = as_term(graph, importer.values[node], traced)
            order = memory_order(traced) if isinstance(traced, torch.Tensor) else []
            if order and order != sorted(order):
                term = term.permute(order)
            if finisher := _finisher(traced, order):
                finishers.append((len(terms), finisher))
            terms.append(term)
        is_random = graph.take_random_state()
        module = state.finished(importer, terms, updates, {old: old.name for old in updates})

        def build() -> _core.Executable:
            return compile(module, quantize=quantize, relax_pipeline=pipeline)

        if pipeline:
            executable = build()
        else:
            parts = [_bytes_of(each) for each, _ in importer.constants.values()]
            description = (module.script(), self._module.code, quantize)
            executable = _cache.cached(_cache.Contents(parts), description, None, build)
        placeholders = self._module.graph.find_nodes(op="placeholder")
        sources = [_source(result, computed, placeholders) for result in results]
        return Compiled(
            executable, self._positions, is_random, dtypes, finishers, None if results == computed else sources
        )


class Compiled:
    def __init__(
        self,
        executable: _core.Executable,
        positions: list[int],
        is_random: bool,
        dtypes: list[torch.dtype | None],
        finishers: list[tuple[int, Finisher]],
        sources: list[Callable[[Sequence[Any], list[Any]], Any]] | None,
    ) -> None:
        self._executable, self._positions, self._finishers, self._sources = executable, positions, finishers, sources
        self._is_random, self._dtypes = is_random, dtypes

    def __call__(self, args: Sequence[Any]) -> list[Any]:
        # Among PyTorch's own code, each further frame of Python costs a microsecond or two.
        given = []
        for position in self._positions:
            value = args[position]
            if isinstance(value, torch.Tensor):
                value = to_dlpack(
                    value if value.is_contiguous() and not value.is_neg() else value.resolve_neg().contiguous()
                )
            given.append(value)
        if self._is_random:
            given.append(to_dlpack(torch.randint(2**63 - 1, [2], device="cpu").view(torch.uint64)))
        computed = _HOST.call(self._executable, given, self._dtypes, torch.get_num_threads())
        for position, finish in self._finishers:
            computed[position] = finish(computed[position])
        return computed if self._sources is None else [source(args, computed) for source in self._sources]


def _bytes_of(tensor: torch.Tensor) -> _core.Tensor:
    return shared(tensor.detach().resolve_neg().contiguous().as_strided([tensor.numel()], [1]).view(torch.uint8))


def _is_one_of(traced: Any, extents: set[Any]) -> bool:
    return isinstance(traced, torch.SymInt | int) and formula_of(traced) in extents


def _is_computed(result: Any) -> bool:
    return isinstance(result, Node) and result.op != "placeholder" and result.target is not torch.ops.aten.copy_.default


def _finisher(traced: Any, order: list[int] | None) -> Finisher | None:
    """From a contiguous tensor to the result that PyTorch would have given. None if it is that already."""
    if not isinstance(traced, torch.Tensor):
        return lambda tensor: tensor.item()
    if not order or order == sorted(order):
        return None
    inverse = [order.index(axis) for axis in range(len(order))]
    return lambda tensor: tensor.permute(inverse).detach()


def _source(result: Any, computed: list[Node], inputs: list[Node]) -> Callable[[Sequence[Any], list[Any]], Any]:
    if not isinstance(result, Node):
        return lambda args, results: result
    if result in computed:
        position = computed.index(result)
        return lambda args, results: results[position]
    position = inputs.index(result if result.op == "placeholder" else result.all_input_nodes[0])
    return lambda args, results: args[position]
