"""Branches and loops."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import GraphModule

from ..._graph import Int, Size, Term
from ..table import Call, translates


def _as_terms(c: Call, values: Sequence[Any]) -> list[Term]:
    """Only tensors can leave a branch, or be carried by a loop."""
    return [value if isinstance(value, Term) else c.graph.scalar(value, "int64") for value in values]


def _restored(c: Call, terms: Sequence[Term]) -> list[Any]:
    pairs = zip(terms, c.node.meta["val"], strict=True)
    return [term if isinstance(traced, torch.Tensor) else term.as_integer() for term, traced in pairs]


def _truth(c: Call, value: Term | Int) -> Term:
    return value.astype("bool").reshape([]) if isinstance(value, Term) else c.graph.scalar(value, "bool")


@translates("higher_order::cond")
def cond(c: Call, condition: Term | Int, then: GraphModule, otherwise: GraphModule, args: list[Any]) -> list[Any]:
    test = condition if isinstance(condition, Size | bool) else _truth(c, condition)
    return _restored(c, c.graph.branch(test, lambda holds: _as_terms(c, c.run(then if holds else otherwise, args))))


@translates("higher_order::while_loop")
def while_loop(c: Call, test: GraphModule, body: GraphModule, carried: list[Any], others: list[Any]) -> list[Any]:
    def goes_on(state: Sequence[Term]) -> Term:
        return _truth(c, c.run(test, [*_restored(c, state), *others])[0])

    def step(_: Int, state: list[Term]) -> tuple[list[Term], list[Term], Term]:
        following = _as_terms(c, c.run(body, [*_restored(c, state), *others]))
        return following, [], goes_on(following)

    first = _as_terms(c, carried)
    return _restored(
        c, c.graph.branch(goes_on(first), lambda runs: c.graph.repeat(None, first, step) if runs else first)
    )


@translates("higher_order::scan")
def scan(c: Call, body: GraphModule, carried: list[Term], sequences: list[Term], others: list[Any]) -> list[Term]:
    def step(i: Int, state: list[Term]) -> tuple[list[Term], list[Term], None]:
        results = c.run(body, [*state, *(each.at(0, i) for each in sequences), *others])
        return results[: len(state)], [each.unsqueeze(0) for each in results[len(state) :]], None

    return c.graph.repeat(sequences[0].shape[0], carried, step)


translates("higher_order::map_impl")(lambda c, body, sequences, others: scan(c, body, [], sequences, others))
translates("higher_order::invoke_subgraph")(lambda c, body, name, *args: c.run(body, args))
