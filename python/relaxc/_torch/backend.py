"""The back end of `torch.compile`."""

import collections
import dataclasses
import itertools
import operator
import threading
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._functorch.aot_autograd import aot_module_simplified
from torch.fx import GraphModule

from ..error import _invalid_argument
from ..ir import IRModule
from . import decompositions, pieces, recurrence, settings
from .compiled import Translation
from .frozen import Frozen, can_be_frozen
from .importer import listed
from .tensors import unsupported

Run = Callable[[Sequence[Any]], Any]

_IS_WEIGHT = "relaxc_is_weight"
# A weight that has changed before so many calls in a row is passed as an argument from then on.
_MOST_CHANGES = 3

# Dynamo would leave recurrent layers to PyTorch, because other back ends unroll them.
torch._dynamo.config.allow_rnn = True
recurrence.keep_lengths_symbolic()


@dataclasses.dataclass(frozen=True)
class Options:
    fallback: bool = True
    """Whether PyTorch may run what relaxc cannot."""
    quantize: str | None = None
    pipeline: Callable[[IRModule], IRModule] | None = None


def compile_graph(
    module: GraphModule, inputs: Sequence[Any], *, options: Mapping[str, Any] | None = None, mode: str | None = None
) -> Callable[..., Any]:
    """What `backend="relaxc"` calls. Inductor's modes mean nothing here."""
    names = [option.name for option in dataclasses.fields(Options)]
    for name in options or ():
        if name not in names:
            raise _invalid_argument(f"the back end has no option `{name}`\nhelp: it has: {', '.join(names)}")
    chosen = Options(**options or {})

    def needs_gradients(*_: Any, **__: Any) -> Any:
        raise _NeedsGradients

    def for_inference(functional: GraphModule, _: Any) -> Run:
        return _prepared(functional, chosen)

    try:
        if any(_requires_gradient(result) for result in module.graph.output_node().all_input_nodes):
            raise _NeedsGradients
        with decompositions.keeping_composites():
            compiled: Callable[..., Any] = aot_module_simplified(
                module,
                inputs,
                fw_compiler=needs_gradients,
                inference_compiler=for_inference,
                decompositions=decompositions.of_primitives(),
                keep_inference_input_mutations=True,
            )
    except _NeedsGradients:
        message = "this call needs gradients, and relaxc compiles only inference"
        help = "call the model under `torch.no_grad()` or `torch.inference_mode()`"
        if not chosen.fallback:
            raise unsupported(f"{message}\nhelp: {help}") from None
        _warn_once(f"{message}, so it runs in PyTorch; {help}")
        compiled = module.forward
    return compiled


settings.keep_floats_constant(compile_graph)


class _NeedsGradients(Exception):
    pass


def _requires_gradient(node: torch.fx.Node) -> bool:
    return torch.is_grad_enabled() and bool(getattr(node.meta.get("example_value"), "requires_grad", False))


_warned: set[str] = set()


def _warn_once(message: str) -> None:
    # Python's own record of warnings is lost whenever PyTorch changes the filters.
    if message not in _warned:
        _warned.add(message)
        warnings.warn(message, stacklevel=2)


def _prepared(module: GraphModule, options: Options) -> Run:
    metadata = torch._guards.TracingContext.get().fw_metadata
    assert metadata is not None
    placeholders = module.graph.find_nodes(op="placeholder")
    skipped = len(metadata.tokens)
    for position in metadata.static_input_indices:
        node = placeholders[skipped + position]
        is_fixed = all(isinstance(size, int) for size in getattr(node.meta.get("val"), "shape", [None]))
        node.meta[_IS_WEIGHT] = is_fixed and not metadata.input_info[position].mutates_data
    views = pieces.visible_aliases(module)
    run = _around(module, views, options) if views else _Piece(module, options)
    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def _around(module: GraphModule, left: set[torch.fx.Node], options: Options) -> Run:
    forward = pieces.cut(module, left, lambda piece: _Piece(piece, options)).forward
    return lambda args: forward(*args)


@dataclasses.dataclass
class _Variant:
    """A piece, compiled for the weights of one module."""

    run: Run
    frozen: Frozen
    references: list[Any]
    changes: collections.Counter[int]


def _key_of(weights: Sequence[torch.Tensor]) -> tuple[int, ...]:
    """Tells modules apart. If it fails to, their other weights are seen to change."""
    return (id(weights[0]), id(weights[-1])) if weights else ()


class _Piece:
    """Compiles a graph when it is called with weights that it has not seen.

    Dynamo gives one graph to every module of a class, so there may be several sets of them.
    """

    def __init__(self, module: GraphModule, options: Options) -> None:
        self._module, self._options = module, options
        self._placeholders = module.graph.find_nodes(op="placeholder")
        self._lock = threading.Lock()
        self._freeze([i for i, node in enumerate(self._placeholders) if node.meta.get(_IS_WEIGHT) and node.users])

    def _freeze(self, positions: list[int]) -> None:
        self._positions = positions
        self._pick = (
            operator.itemgetter(*positions) if len(positions) > 1 else lambda args: [args[i] for i in positions]
        )
        self._variants: dict[tuple[int, ...], _Variant] = {}
        self._settled: _Variant | None = None
        """The last one whose weights were found unchanged."""

    def __call__(self, args: Sequence[Any]) -> Any:
        weights = self._pick(args)
        settled = self._settled
        if settled is not None and settled.frozen.hold(weights):
            return settled.run(args)
        variant = self._variants.get(_key_of(weights))
        if variant is not None and variant.frozen.hold(weights):
            variant.changes.clear()
            self._settled = variant
            return variant.run(args)
        with self._lock:
            self._settled = None
            run = self._compiled_for(args)
        return run(args)

    def _compiled_for(self, args: Sequence[Any]) -> Run:
        weights = self._pick(args)
        key = _key_of(weights)
        changes: collections.Counter[int] = collections.Counter()
        if stale := self._variants.pop(key, None):
            touched, changed = stale.frozen.touched(weights), stale.frozen.changed(weights)
            # An argument is not quantised, so merely looking at a weight must not make it one.
            changes.update(
                {i: stale.changes[i] + 1 for i in (changed if self._options.quantize else touched | changed)}
            )
            if max(changes.values(), default=0) >= _MOST_CHANGES:
                self._freeze([each for i, each in enumerate(self._positions) if changes[i] < _MOST_CHANGES])
                return self._compiled_for(args)
            if not changed:
                self._variants[key] = dataclasses.replace(stale, changes=changes)
                return stale.run
        if not all(possible := can_be_frozen(weights)):
            self._freeze(list(itertools.compress(self._positions, possible)))
            return self._compiled_for(args)
        translation = Translation(self._module, {self._placeholders[i]: args[i] for i in self._positions})
        importer = translation.importer
        if importer.refusals:
            message = f"relaxc cannot compile these parts of the graph:\n{listed(importer.refusals)}"
            if not self._options.fallback:
                raise unsupported(message)
            _warn_once(f"{message}\nPyTorch runs them, and the rest is compiled.")
            self._freeze([])
            run, key, weights = _around(self._module, importer.skipped, self._options), (), ()
        else:
            run = translation.compiled(self._options.quantize, self._options.pipeline)
        variants, piece = self._variants, weakref.ref(self)

        def forget() -> None:
            variants.pop(key, None)
            if alive := piece():
                alive._settled = None

        references = [weakref.ref(weight, lambda _: forget()) for weight in weights]
        variants[key] = _Variant(run, Frozen(weights), references, changes)
        return run
