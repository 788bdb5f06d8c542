"""Motifs that branch and loop."""

import numpy as np
from onnx import helper

from .builder import need
from .images import conv
from .maps import MAPS
from .models import BOOL, I64, info, ints, onnx_type
from .moves import MOVES
from .rows import ROWS, linear
from .shapes import arithmetic, computed_shape


def subgraph(g, inputs, body):
    """The graph of what `body` adds, and gives."""
    nodes, pool_ = g.nodes, g.pool
    g.nodes, g.pool, g.depth = [], list(pool_), g.depth + 1
    outputs = [g.op("Identity", y, any_value=True) for y in body()]
    declared = [[info(x.name, x.dtype, [None] * x.rank) for x in side] for side in (inputs, outputs)]
    graph = helper.make_graph(g.nodes, "body", *declared)
    g.nodes, g.pool, g.depth = nodes, pool_, g.depth - 1
    return graph


def changed(g, x):
    """Something made from `x`, of its rank and dtype."""
    g.pool.append(x)
    g.grow(INNER, len(g.nodes) + g.r.randint(0, 3))
    return [y for y in g.pool if (y.rank, y.dtype) == (x.rank, x.dtype) and y.is_finite][-1]


def branch(g):
    need(g.depth < 2)
    x, axis = g.pick_axis()
    if g.chance(0.5):
        test = g.input([], BOOL)
    else:
        test = g.op(g.r.choice(["Greater", "Equal"]), arithmetic(g, x, axis), g.r.choice([1, 2, 4]), any_value=True)
    count = g.r.choice([1, 1, 2])
    arms = [subgraph(g, [], lambda: [changed(g, x) for _ in range(count)]) for _ in range(2)]
    return g.op("If", test, then_branch=arms[0], else_branch=arms[1], outputs=count)


def loop(g):
    need(g.depth < 2)
    initial = [g.pick(lambda x: x.rank > 0) for _ in range(g.r.choice([1, 1, 2]))]
    index, alive = (g.tensor("s", {p: value for p in g.points}) for value in (np.array(0), np.array(True)))
    state = [g.tensor("s", x.values) for x in initial]
    stops, scans = g.chance(0.3), g.r.choice([0, 1, 1])

    def body():
        first = state[0]
        if first.dtype != BOOL and g.chance(0.5):
            first = g.op("Add", first, g.op("Cast", index, to=onnx_type(first.dtype)))
        carried = [changed(g, x) for x in [first, *state[1:]]]
        if len({(x.rank, x.dtype) for x in state}) == 1 and g.chance(0.5):
            carried.reverse()
        need(not scans or [g.dims(x) for x in carried] == [g.dims(x) for x in state])  # Or the pieces might differ.
        goes_on = g.op("Less", index, g.r.choice([0, 1, 2]), any_value=True) if stops else alive
        return [goes_on, *carried, *[g.pick() for _ in range(scans)]]

    graph = subgraph(g, [index, alive, *state], body)
    least = 1 if scans else 0  # ONNX leaves the shape of an empty scan open.
    steps = g.input([], I64, lambda _: g.r.randint(least, 4)) if g.chance(0.6) else np.array(g.r.randint(least, 3))
    return g.op("Loop", steps, np.array(True), *initial, body=graph, outputs=len(initial) + scans)


def scan(g):
    need(g.depth < 2)
    x, axis = g.pick_axis(lambda x: x.dtype != BOOL and x.rank > 1)
    need(all(x.values[p].shape[axis] for p in g.points))
    initial = g.op("ReduceMax", x, ints(axis), keepdims=0)
    state, item = g.tensor("s", initial.values), g.tensor("s", initial.values)

    def body():
        total = g.op(g.r.choice(["Max", "Add", "Sub"]), state, item)
        return [total, changed(g, total)]

    return g.op(
        "Scan", initial, x, body=subgraph(g, [state, item], body), num_scan_inputs=1, outputs=2,
        scan_input_axes=[axis], scan_input_directions=[g.r.randint(0, 1)], scan_output_axes=[g.r.randint(0, 1)],
    )  # fmt: skip


INNER = MAPS | MOVES | ROWS | {linear: 1, conv: 1, computed_shape: 0.5, branch: 0.5, loop: 0.5}
