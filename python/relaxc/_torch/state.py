"""Updates of inputs and buffers, as state in place."""

from collections.abc import Container
from typing import Any

import torch
from torch.fx import Node

from .._graph import Graph, Term
from .importer import Importer
from .table import name_of

# Their translations are one update of the first argument, which the compiler can do in place.
_PARTIAL_UPDATES = {f"aten::{name}" for name in ("slice_scatter", "select_scatter", "index_put", "index_copy")}
_COPIES = {"aten::clone", "aten::copy", "aten::_to_copy", "aten::_unsafe_view", "python::getitem"}


def updated(importer: Importer, state: Node, new: Node) -> Term:
    """The result that makes the parameter `state` hold the value of `new`. The function must return it."""
    parameter, value = importer.values[state], importer.values[new]
    importer.graph.make_state(parameter)
    if name_of(new.target) in _PARTIAL_UPDATES and new.args[0] is state and _is_only_reader(new, state):
        result: Term = value
        return result
    return _overwritten(importer.graph, parameter, value.astype(parameter.dtype).broadcast_to(parameter.shape))


def may_show(result: Any, states: Container[Node]) -> bool:
    """Whether the compiler could make `result` a view of what one of `states` holds."""
    while isinstance(result, Node) and result not in states:
        is_move = getattr(result.target, "is_view", False) or name_of(result.target) in _COPIES
        result = result.args[name_of(result.target) == "aten::copy"] if is_move else None
    return result is not None and result in states


def detached(graph: Graph, x: Term) -> Term:
    """A copy that no pass takes for `x` itself, and which so keeps what state held before its update."""
    return _overwritten(graph, x.like(0).broadcast_to(x.shape), x)


def _overwritten(graph: Graph, old: Term, new: Term) -> Term:
    # A row of no indices picks the whole tensor.
    return old.op("scatter_nd", graph.scalar(0, "int64").broadcast_to([0]), new)


def _is_only_reader(update: Node, state: Node) -> bool:
    def needs_only_shape(user: Node, of: Node) -> bool:
        if name_of(user.target) in ("aten::slice.Tensor", "aten::select.int"):
            return all(needs_only_shape(each, user) for each in user.users)
        is_target = user.target in (torch.ops.aten.copy.default, torch.ops.aten.copy_.default)
        return (is_target and user.args[1] is not of) or name_of(user.target) == "aten::sym_size.int"

    is_operand = state in torch.utils._pytree.tree_leaves(update.args[1:])
    return not is_operand and all(user is update or needs_only_shape(user, state) for user in state.users)
