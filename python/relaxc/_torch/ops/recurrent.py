"""Recurrent layers, as loops."""

import functools
from collections.abc import Callable, Sequence

from ..._graph import Int, Term
from ..table import Call, translates
from ..tensors import unsupported

Cell = Callable[[list[Term], list[Term], list[Term]], list[Term]]
"""From the gates of the input, those of the last output, and the states, to the next ones. The first is the output."""


def _lstm(given: list[Term], recalled: list[Term], states: list[Term]) -> list[Term]:
    admit, forget, candidate, emit = (a + b for a, b in zip(recalled, given, strict=True))
    memory = forget.op("sigmoid") * states[1] + admit.op("sigmoid") * candidate.op("tanh")
    return [emit.op("sigmoid") * memory.op("tanh"), memory]


def _gru(given: list[Term], recalled: list[Term], states: list[Term]) -> list[Term]:
    reset, update = ((recalled[i] + given[i]).op("sigmoid") for i in (0, 1))
    return [(1 - update) * (given[2] + recalled[2] * reset).op("tanh") + update * states[0]]


def _plain(activation: str) -> Cell:
    return lambda given, recalled, states: [(recalled[0] + given[0]).op(activation)]


def _direction(
    c: Call, cell: Cell, gates: int, x: Term, states: list[Term], weights: Sequence[Term], is_reversed: bool
) -> list[Term]:
    """The last states, and then the outputs. `x` is [time, batch, width]."""
    has_biases, projection = len(weights) >= 4, weights[-1] if len(weights) % 2 else None
    length, width = x.shape[0], weights[0].shape[0] // gates
    inputs = x @ weights[0].permute([1, 0])
    inputs = inputs + weights[2] if has_biases else inputs

    def split(y: Term) -> list[Term]:
        return [y.slice(1, width * i, width * (i + 1)) for i in range(gates)]

    def step(i: Int, old: list[Term]) -> tuple[list[Term], list[Term], None]:
        recalled = old[0] @ weights[1].permute([1, 0])
        given = inputs.at(0, length - 1 - i if is_reversed else i)
        new = cell(split(given), split(recalled + weights[3] if has_biases else recalled), old)
        if projection is not None:
            new[0] = new[0] @ projection.permute([1, 0])
        return new, [new[0].unsqueeze(0)], None

    *last, outputs = c.graph.repeat(length, [each.cast([x.shape[1], each.shape[1]]) for each in states], step)
    return [*last, outputs.op("flip", axis=0) if is_reversed else outputs]


def layers(
    cell: Cell,
    gates: int,
    c: Call,
    x: Term,
    initial: Term | list[Term],
    weights: Sequence[Term],
    has_biases: bool,
    count: int,
    dropout: float,
    is_training: bool,
    is_bidirectional: bool,
    is_batch_first: bool,
) -> list[Term]:
    if dropout and is_training and count > 1:
        raise unsupported("dropout between its layers is for training; call `eval()` on the model")
    x = c.working(x.permute([1, 0, 2]) if is_batch_first else x)
    initial = [c.working(each) for each in (initial if isinstance(initial, list) else [initial])]
    directions = 1 + is_bidirectional
    share = len(weights) // (count * directions)
    finals = []
    for layer in range(count):
        outputs = []
        for direction in range(directions):
            i = layer * directions + direction
            own = [c.working(each) for each in weights[i * share : (i + 1) * share]]
            *last, output = _direction(c, cell, gates, x, [each.at(0, i) for each in initial], own, direction == 1)
            outputs.append(output)
            finals.append([each.unsqueeze(0) for each in last])
        x = c.graph.concat(outputs, 2)
    states = [c.graph.concat(parts, 0) for parts in zip(*finals, strict=True)]
    return [x.permute([1, 0, 2]) if is_batch_first else x, *states]


translates("lstm.input")(functools.partial(layers, _lstm, 4))
translates("gru.input")(functools.partial(layers, _gru, 3))
translates("rnn_tanh.input")(functools.partial(layers, _plain("tanh"), 1))
translates("rnn_relu.input")(functools.partial(layers, _plain("nn.relu"), 1))
