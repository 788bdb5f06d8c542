"""From a functional graph of ATen operators to a Relax function."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.utils._pytree as pytree
from torch.fx import GraphModule, Node

from .._graph import Graph, Int, Size, Term
from ..error import Error
from . import ops  # noqa: F401  It fills the table.
from .table import COMPLEX_TRANSLATORS, TRANSLATORS, Call, Complex, name_of
from .tensors import COMPLEX_AT_EDGE, dtype_of, formula_of, part_dtype_of, shared, translated, unsupported

_FRAME = re.compile(r'File "(.*)", line (\d+), in .*(?:\n +(?!File ")(.*))?')
_LIBRARY = os.path.dirname(torch.__file__) + os.sep
_SCALAR_DTYPES = {"SymInt": "int64", "int": "int64", "SymBool": "bool", "bool": "bool"}


def source_of(node: Node) -> tuple[str, str]:
    """The innermost place outside PyTorch that led to `node`, and the code there."""
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    frames = [frame for frame in frames if not frame[0].startswith(_LIBRARY)] or frames
    return (f"{frames[-1][0]}:{frames[-1][1]}", frames[-1][2].strip()) if frames else (node.name, "")


@dataclass(frozen=True)
class Refusal:
    node: Node
    reason: str

    @property
    def operator(self) -> str:
        """With the one that it is a part of, which is the one that the user knows."""
        if self.node.op != "call_function":
            return f"the input `{self.node.name}`"
        own = name_of(self.node.target).removeprefix("python::")
        whole = name_of(self.node.meta.get("original_aten") or self.node.target).removeprefix("python::")
        return f"`{own}`" if whole == own else f"`{own}`, in `{whole}`"

    def __str__(self) -> str:
        place, code = source_of(self.node)
        return f"{place}: {self.operator}" + f": {self.reason}" * bool(self.reason) + f"\n    {code}" * bool(code)


def listed(refusals: Iterable[Refusal]) -> str:
    return "\n".join(f"  {line}" for text in dict.fromkeys(map(str, refusals)) for line in text.splitlines())


class _Missing:
    """The value of a node that was refused, where nothing can stand in for it."""


@dataclass
class Importer:
    """Translates nodes in order. It goes on after a refusal, so as to find all of them."""

    graph: Graph
    sizes: dict[Any, Int]
    values: dict[Node, Any] = field(default_factory=dict)
    refusals: list[Refusal] = field(default_factory=list)
    skipped: set[Node] = field(default_factory=set)
    """The nodes that were refused, and those that could not be tried for that reason."""
    constants: dict[Any, tuple[torch.Tensor, Term]] = field(default_factory=dict)

    @classmethod
    def taking(cls, inputs: Mapping[Node, str]) -> "Importer":
        """An importer for a function with these parameters, by their names. A number is a tensor of rank 0."""
        traced = {node: node.meta["val"] for node in inputs}
        shapes = {node: [formula_of(size) for size in getattr(value, "shape", ())] for node, value in traced.items()}
        sizes: dict[Any, Int] = {}
        formulas = [formula for shape in shapes.values() for formula in shape if not isinstance(formula, int)]
        for formula in sorted(formulas, key=lambda each: not each.is_Symbol):
            if translated(formula, sizes) is None:
                sizes[formula] = Size(str(formula) if formula.is_Symbol else f"extent{len(sizes)}")
        refusals, declared = [], {}
        for node, value in traced.items():
            try:
                is_tensor = isinstance(value, torch.Tensor)
                dtype = dtype_of(value) if is_tensor else _SCALAR_DTYPES.get(type(value).__name__, "float64")
                if not is_tensor and not isinstance(value, (float, int, *torch.types.py_sym_types)):
                    raise unsupported(f"it is a {type(value).__name__}")
                declared[node] = (inputs[node], (dtype, [_known(formula, sizes) for formula in shapes[node]]))
            except Error as error:
                refusals.append(Refusal(node, _reason(error)))
        importer = cls(Graph(list(declared.values())), sizes, dict.fromkeys(inputs, _Missing), refusals)
        for node, parameter in zip(declared, importer.graph.parameters, strict=True):
            importer.values[node] = importer._from_parameter(parameter, traced[node])
        return importer

    def _from_parameter(self, parameter: Term, traced: Any) -> Any:
        if isinstance(traced, torch.Tensor) or parameter.dtype == "float64":
            return parameter
        formula = formula_of(traced)
        if parameter.dtype == "bool":
            return parameter.as_integer() > 0
        if (known := translated(formula, self.sizes)) is not None:
            return known
        is_extent = formula.is_nonnegative or traced.node.shape_env.bound_sympy(formula).lower >= 0
        self.sizes[formula] = parameter.as_extent() if is_extent else parameter.as_integer()
        return self.sizes[formula]

    def constant(self, tensor: torch.Tensor) -> Term:
        """Weights that are tied become one constant."""
        dtype_of(tensor)
        key = (tensor.untyped_storage()._cdata, tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype)
        if key not in self.constants:
            self.constants[key] = tensor, self.graph.constant(shared(tensor))
        return self.constants[key][1]

    def bind(self, node: Node, tensor: torch.Tensor) -> None:
        """Makes a placeholder a constant."""
        try:
            if tensor.is_complex():
                parts = self.constant(torch.view_as_real(tensor.resolve_conj()))
                self.values[node] = Complex(parts.at(-1, 0), parts.at(-1, 1))
            else:
                self.values[node] = self.constant(tensor)
        except Error as error:
            self.values[node] = _Missing
            self.refusals.append(Refusal(node, _reason(error)))

    def translate(self, module: GraphModule) -> None:
        """Gives every node a value. The placeholders that are used must have one."""
        for node in module.graph.nodes:
            if node.op == "get_attr":
                attribute = torch.fx.graph_module._get_attr(module, node.target)
                self.values[node] = attribute
                if isinstance(attribute, torch.Tensor):
                    self.bind(node, attribute)
            elif node.op not in ("placeholder", "output"):
                self.values[node] = self._attempt(node)
        self._confine_complex(module)

    def _confine_complex(self, module: GraphModule) -> None:
        """Whoever needs a complex tensor that we cannot give has to compute it too."""
        for node in reversed(module.graph.nodes):
            if not any(isinstance(leaf, Complex) for leaf in pytree.tree_leaves(self.values.get(node))):
                continue
            is_result = any(user.op == "output" for user in node.users)
            if is_result:
                self.refusals.append(Refusal(node, COMPLEX_AT_EDGE))
            if node.op == "call_function" and (is_result or not self.skipped.isdisjoint(node.users)):
                self.skipped.add(node)

    def value_of(self, argument: Any) -> Any:
        """`argument` with its value in place of each node, and plain lists."""
        if isinstance(argument, list | tuple):
            return [self.value_of(item) for item in argument]
        return self.values[argument] if isinstance(argument, Node) else argument

    def _run_body(self, module: GraphModule, args: Sequence[Any]) -> list[Any]:
        inner = Importer(self.graph, dict(self.sizes), constants=self.constants)
        for node, value in zip(module.graph.find_nodes(op="placeholder"), args, strict=True):
            inner.values[node] = value
            inner._learn_sizes(value, node.meta.get("val"))
        inner.translate(module)
        if inner.refusals:
            raise unsupported(f"its body has\n{listed(inner.refusals)}")
        results = inner.value_of(module.graph.output_node().args[0])
        return results if isinstance(results, list) else [results]

    def _attempt(self, node: Node) -> Any:
        name = name_of(node.target)
        translator = (COMPLEX_TRANSLATORS if _has_complex(node) else TRANSLATORS).get(name)
        if translator is None:
            self.refusals.append(Refusal(node, "it is compiled only for real numbers" * (name in TRANSLATORS)))
        elif all(self.values[each] is not _Missing for each in node.all_input_nodes):
            self.graph.set_origin(source_of(node)[0], node.name)
            call = Call(self.graph, node, self.sizes, self._run_body, self._arguments)
            try:
                value = self._conformed(translator(call, *self._arguments(node)), node.meta.get("val"))
                self._learn_sizes(value, node.meta.get("val"))
                return value
            except Error as error:
                self.refusals.append(Refusal(node, _reason(error)))
        self.skipped.add(node)
        try:
            return self._stand_in(node.meta.get("val"))
        except Error:
            return _Missing

    def _arguments(self, node: Node) -> list[Any]:
        given = list(node.args)
        for parameter in node.target._schema.arguments[len(given) :] if hasattr(node.target, "_schema") else ():
            given.append(node.kwargs.get(parameter.name, parameter.default_value))
        return [self.value_of(value) for value in given]

    def _conformed(self, value: Any, traced: Any) -> Any:
        """`value` with the dtype that PyTorch gives it, and with each extent that PyTorch knows to be constant."""
        if isinstance(traced, list | tuple):
            return [self._conformed(*pair) for pair in zip(value, traced, strict=True)]
        if not isinstance(traced, torch.Tensor) or value is None:
            return self.graph.simplify(value) if isinstance(value, Size) else value
        if isinstance(value, Complex):
            return Complex(self._conformed(value.real, traced), self._conformed(value.imag, traced))
        shape = [formula_of(size) for size in traced.shape]
        if shape == [] and value.shape == [1]:
            value = value.reshape([])
        pairs = list(zip(value.shape, shape, strict=False))
        if value.rank != len(shape) or any(type(a) is type(b) and a != b for a, b in pairs):
            raise unsupported(f"it would give the shape {tuple(value.shape)}, where PyTorch has {tuple(shape)}")
        return value.astype(part_dtype_of(traced)).cast([b if isinstance(b, int) else a for a, b in pairs])

    def _learn_sizes(self, value: Any, traced: Any) -> None:
        """Notes the symbols that depend on data."""
        if isinstance(traced, list | tuple):
            for pair in zip(value, traced, strict=True):
                self._learn_sizes(*pair)
        elif isinstance(value, Complex):
            self._learn_sizes(value.real, traced)
        elif isinstance(traced, torch.Tensor) and isinstance(value, Term):
            self._learn_sizes(value.shape, traced.shape)
        elif isinstance(traced, torch.SymInt) and traced.node.expr.is_Symbol and isinstance(value, int | Size):
            self.sizes.setdefault(traced.node.expr, value)

    def _stand_in(self, traced: Any) -> Any:
        if isinstance(traced, list | tuple):
            return [self._stand_in(item) for item in traced]
        if isinstance(traced, torch.Tensor):
            shape = [self._stand_in(size) for size in traced.shape]
            return self.graph.uniform(shape, "float32").astype(dtype_of(traced))
        if isinstance(traced, torch.SymInt | torch.SymBool):
            known = translated(formula_of(traced), self.sizes)
            unknown = self.graph.uniform([], "float32").as_extent()
            return known if known is not None else unknown if isinstance(traced, torch.SymInt) else unknown > 0
        return self.graph.uniform([], "float64") if isinstance(traced, torch.SymFloat) else traced


def as_term(graph: Graph, value: Any, traced: Any) -> Term:
    """A result of the function. A number becomes a tensor of rank 0."""
    if isinstance(value, Term):
        return value
    return graph.scalar(value, _SCALAR_DTYPES.get(type(traced).__name__, "float64"))


def _has_complex(node: Node) -> bool:
    involved = pytree.tree_leaves((node, node.args, node.kwargs))
    traced = pytree.tree_leaves([each.meta.get("val") if isinstance(each, Node) else each for each in involved])
    return any(each.is_complex() if isinstance(each, torch.Tensor) else isinstance(each, complex) for each in traced)


def _known(formula: Any, sizes: Mapping[Any, Int]) -> Int:
    size = translated(formula, sizes)
    assert size is not None
    return size


def _reason(error: Error) -> str:
    return re.sub(r"\A.*?error\[[a-z-]+\]: ", "", str(error)).strip()
