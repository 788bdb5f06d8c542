"""Cutting a graph into the pieces that are compiled, around the nodes that PyTorch runs."""

import itertools
import operator
from collections.abc import Callable, Container
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from .tensors import memory_order


def results_of(module: GraphModule) -> list[Any]:
    return list(module.graph.output_node().args[0])


def visible_aliases(module: GraphModule) -> set[Node]:
    """The views that a caller could tell from copies, and the updates of inputs that are not contiguous.

    Such a view shows an input or another result, or is not dense. PyTorch makes it from a tensor that we compute.
    """
    chains = {result: _views_to(result) for result in results_of(module) if isinstance(result, Node)}
    bases = [chain[-1] for chain in chains.values()]
    found = set()
    for result, (*views, base) in chains.items():
        traced = result.meta.get("val")
        if views and (base.op != "call_function" or bases.count(base) > 1 or memory_order(traced) is None):
            found.update(views)
    for node in module.graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default):
        traced = node.args[0].meta["val"]
        if memory_order(traced) != list(range(traced.ndim)):
            found.add(node)
    return found


def _views_to(node: Node) -> list[Node]:
    """`node`, and what it is a view of, back to the tensor that owns the memory."""
    chain = [node]
    while _is_view(chain[-1]):
        chain.append(chain[-1].all_input_nodes[0])
    return chain


def _is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return _is_view(node.all_input_nodes[0])
    return bool(getattr(node.target, "is_view", False)) and node.target is not torch.ops.aten.lift_fresh.default


def cut(module: GraphModule, left: Container[Node], compiled: Callable[[GraphModule], Any]) -> GraphModule:
    """`module` with a call of `compiled(piece)` in place of each run of nodes that are not `left` to PyTorch."""
    graph, copies = Graph(), {}

    def stays(node: Node) -> bool:
        return node in left or (node.target is operator.getitem and stays(node.all_input_nodes[0]))

    nodes = [node for node in module.graph.nodes if node.op not in ("placeholder", "get_attr", "output")]
    for node in module.graph.nodes:
        if node.op in ("placeholder", "get_attr"):
            copies[node] = graph.node_copy(node)
    for is_left, group in itertools.groupby(_postponed(nodes, stays), stays):
        run = list(group)
        if is_left or not any(_has_tensors(node) for node in run):
            copies.update((node, graph.node_copy(node, copies.__getitem__)) for node in run)
            continue
        piece, inputs, outputs = _extracted(module, run)
        call = graph.call_function(_as_function(compiled(piece)), tuple(copies[node] for node in inputs))
        copies.update((node, graph.call_function(operator.getitem, (call, i))) for i, node in enumerate(outputs))
    graph.node_copy(module.graph.output_node(), copies.__getitem__)
    return GraphModule(module, graph)


def _postponed(nodes: list[Node], stays: Callable[[Node], bool]) -> list[Node]:
    """`nodes`, with each item of a tuple right after it, and the views that only the caller needs last."""
    last: set[Node] = set()
    for node in reversed(nodes):
        if stays(node) and _is_view(node) and all(user in last or user.op == "output" for user in node.users):
            last.add(node)
    position = {node: i for i, node in enumerate(nodes)}

    def place(node: Node) -> tuple[bool, int]:
        is_item = node.target is operator.getitem and node.all_input_nodes[0] in position
        return (node in last, place(node.all_input_nodes[0])[1] if is_item else position[node])

    return sorted(nodes, key=place)


def _has_tensors(node: Node) -> bool:
    return any(isinstance(leaf, torch.Tensor) for leaf in torch.utils._pytree.tree_leaves(node.meta.get("val")))


def _as_function(piece: Any) -> Callable[..., Any]:
    def run_compiled(*args: Any) -> Any:
        return piece(args)

    return run_compiled


def _extracted(module: GraphModule, run: list[Node]) -> tuple[GraphModule, list[Node], list[Node]]:
    members = set(run)
    needed = dict.fromkeys(each for node in run for each in node.all_input_nodes if each not in members)
    inputs = [node for node in needed if node.op != "get_attr"]
    outputs = [node for node in run if not members.issuperset(node.users)]
    graph, copies = Graph(), {}
    for node in inputs:
        copies[node] = graph.placeholder(node.name)
        copies[node].meta.update(node.meta)
    for node in [*(node for node in needed if node.op == "get_attr"), *run]:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output([copies[node] for node in outputs])
    return GraphModule(module, graph), inputs, outputs
