"""Importing what `torch.export` gives."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch.utils._pytree as pytree
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node

from .._graph import Size, Term
from ..error import Error
from ..ir import IRModule
from . import decompositions, guards, recurrence, state
from .importer import Importer, as_term, listed
from .tensors import formula_of, translated, unsupported

_UPDATES = (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION, OutputKind.USER_INPUT_MUTATION)
# PyTorch traces as if no size were 0 or 1, but lets them be.
_ASSUMED_LEAST = 2
# Large enough for the windows of a usual network.
_SAMPLE_EXTENT = 64

recurrence.keep_lengths_symbolic()


def read(path: bytes) -> IRModule:
    """Imports a `.pt2` file."""
    name = os.fsdecode(path)
    try:
        with open(path, "rb") as file:
            program = torch.export.load(file)
    except OSError as error:
        raise Error(f"{name}: error[io]: cannot read it: {error.strerror}", "io") from None
    except Exception as error:
        raise Error(f"{name}: error[invalid-model]: PyTorch cannot load it: {error}", "invalid-model") from error
    return Export(program).module()


def export_for(model: torch.nn.Module, inputs: Sequence[tuple[Sequence[Any], Any]]) -> ExportedProgram:
    """Exports `model` for inputs of these shapes and dtypes. An extent that is no integer is symbolic."""
    examples, symbolic, samples = [], torch.export.ShapesCollection(), dict[str, int]()
    for shape, dtype in inputs:
        names = {axis: str(extent) for axis, extent in enumerate(shape) if not hasattr(extent, "__index__")}
        for name in names.values():
            samples.setdefault(name, _SAMPLE_EXTENT + len(samples))
        extents = [samples[names[axis]] if axis in names else int(extent) for axis, extent in enumerate(shape)]
        examples.append(torch.zeros(extents, dtype=getattr(torch, str(dtype).removeprefix("torch."))))
        symbolic[examples[-1]] = dict.fromkeys(names, torch.export.Dim.AUTO)
    return torch.export.export(model, tuple(examples), dynamic_shapes=symbolic)


class Export:
    """The parameters are the inputs, the buffers that are updated, and then the other weights if it takes those."""

    def __init__(self, program: ExportedProgram, takes_weights: bool = False) -> None:
        self._guards: list[str] = list(getattr(program, "_guards_code", ()))
        self._ranges = program.range_constraints
        self._program = program = decompositions.decomposed(program)
        signature = program.graph_signature
        specs = dict(zip(program.graph.find_nodes(op="placeholder"), signature.input_specs, strict=True))
        self._results = list(zip(program.graph.output_node().args[0], signature.output_specs, strict=True))
        by_name = {spec.target or spec.arg.name: node for node, spec in specs.items()}
        self._updates = {by_name[spec.target]: new for new, spec in self._results if spec.kind in _UPDATES}

        given = [node for node, spec in specs.items() if spec.kind == InputKind.USER_INPUT]
        self._given = dict(zip(given, _paths(program), strict=True))
        self._inputs = {node: name for node, name in self._given.items() if _varies(node.meta.get("val"))}
        stored = {**program.state_dict, **program.constants}
        held = {node: spec.target for node, spec in specs.items() if isinstance(stored.get(spec.target), torch.Tensor)}
        self._inputs |= {node: name for node, name in held.items() if node in self._updates}
        self.input_count = len(self._inputs)
        weights = {node: name for node, name in held.items() if node not in self._updates}
        self.weights = [stored[name] for name in weights.values()] if takes_weights else []

        self._importer = Importer.taking(self._inputs | (weights if takes_weights else {}))
        for node in specs:
            if node in weights and node.users and not takes_weights:
                self._importer.bind(node, stored[weights[node]])
            self._importer.values.setdefault(node, getattr(specs[node].arg, "value", None))

    def module(self, is_flat: bool = False, unwraps: bool = True) -> IRModule:
        """Its results are nested as the program's are, unless it `is_flat`. What was updated follows them."""
        importer = self._importer
        self._check_sizes()
        importer.translate(self._program.graph_module)
        if importer.refusals:
            raise unsupported(f"relaxc cannot compile these parts of the program:\n{listed(importer.refusals)}")
        leaves = [self._result(value) for value, spec in self._results if spec.kind == OutputKind.USER_OUTPUT]
        structure = self._program.call_spec.out_spec
        results = [leaf for leaf in leaves if leaf is not None] if is_flat else _nested(structure, iter(leaves))
        results = results if isinstance(results, list) else [results] * (results is not None)
        return state.finished(
            importer, results, self._updates, self._inputs, unwraps and (is_flat or structure.is_leaf())
        )

    def _result(self, result: Any) -> Term | None:
        importer = self._importer
        value = importer.value_of(result)
        if value is None or isinstance(value, str):
            return None
        return as_term(importer.graph, value, result.meta["val"] if isinstance(result, Node) else result)

    def _check_sizes(self) -> None:
        """The trace is right only for the sizes that it allows."""
        importer, graph = self._importer, self._importer.graph
        graph.set_origin("the exported program", "")
        names = {
            formula_of(size): f"axis {axis} of `{name}`"
            for node, name in reversed(self._inputs.items())
            for axis, size in enumerate(getattr(node.meta["val"], "shape", ()))
        }
        for formula, allowed in self._ranges.items():
            size = translated(formula, importer.sizes)
            if not isinstance(size, Size):
                continue
            what = f"{names.get(formula, formula)} is {{}}, but the program was exported for"
            if allowed.lower.is_Integer and allowed.lower > _ASSUMED_LEAST:
                graph.require(size >= int(allowed.lower), f"{what} at least {allowed.lower}", [size])
            if allowed.upper.is_Integer:
                graph.require(size <= int(allowed.upper), f"{what} at most {allowed.upper}", [size])
        inputs = {name: importer.values[node] for node, name in self._given.items()}
        inputs |= {
            name: importer.values[node]
            for node, name in zip(self._given, _paths(self._program, by_field=True), strict=True)
        }
        for guard in self._guards:
            holds = guards.condition_of(guard, inputs)
            if holds is not None:
                graph.require(holds, f"the program was exported only for inputs with {guard}")


def _varies(traced: Any) -> bool:
    return isinstance(traced, (torch.Tensor, *torch.types.py_sym_types))


def _paths(program: ExportedProgram, by_field: bool = False) -> list[str]:
    """A name for each of the flattened arguments, such as `x`, `images.0` or `batch.mask`.

    The fields of named tuples and data classes go by position, unless it is `by_field`.
    """
    structure = program.call_spec.in_spec
    names = program.module_call_graph[0].signature.forward_arg_names
    positional, keywords = structure.children()
    roots = [*(names or [f"arg{i}" for i in range(positional.num_children)])[: positional.num_children]]
    arguments = zip([*roots, *keywords.context], [*positional.children(), *keywords.children()], strict=True)
    return [path for root, argument in arguments for path in _paths_in(root, argument, by_field)]


def _paths_in(root: str, structure: pytree.TreeSpec, by_field: bool) -> Iterator[str]:
    if structure.is_leaf():
        yield root
    keys = structure.context
    if by_field and hasattr(keys, "_fields"):
        keys = list(keys._fields)
    elif by_field and dataclasses.is_dataclass(structure.type) and keys and isinstance(keys[0], list):
        keys = keys[0]
    is_mapping = isinstance(keys, list) and len(keys) == structure.num_children
    has_keys = is_mapping and all(isinstance(key, str | int) for key in keys)
    for position, child in enumerate(structure.children()):
        yield from _paths_in(f"{root}.{keys[position] if has_keys else position}", child, by_field)


def _nested(structure: pytree.TreeSpec, leaves: Iterator[Term | None]) -> Any:
    if structure.is_leaf():
        return next(leaves)
    return [field for child in structure.children() if (field := _nested(child, leaves)) is not None]
