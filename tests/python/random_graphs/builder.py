"""Grows a graph node by node, and runs each in ONNX Runtime as it is added."""

import math
import random

import numpy as np
from onnx import helper

from .models import BOOL, F16, F32, F64, I8, U8, info, ints, node_session, reads

POINTS = 12
MOST_ELEMENTS = 150_000


class Reject(Exception):
    """What was about to be added does not fit."""


def need(condition):
    if not condition:
        raise Reject


class Tensor:
    def __init__(self, name, values):
        self.name, self.values = name, values  # By point.
        self.dtype, self.rank = values[0].dtype, values[0].ndim
        self.is_float = self.dtype.kind == "f"
        self.is_finite = all(np.isfinite(value).all() for value in values.values())


class Builder:
    def __init__(self, seed):
        self.r, self.rng = random.Random(seed), np.random.default_rng(seed)
        self.nodes, self.inputs, self.constants, self.pool, self.tensors = [], [], {}, [], {}
        self.depth = 0
        self.wanted = []  # Intermediates that are to be outputs too.
        pick = self.r.choice
        self.symbols = {
            "b": [pick([2, 3]), 1, pick([1, 2]), pick([1, 4]), 2],
            "l": [pick([5, 7, 12, 13]), 1, pick([25, 33, 49, 67]), pick([2, 3, 8, 16, 24]), 3],
            "m": [pick([6, 9, 11]), pick([1, 1, 4]), pick([17, 31, 65]), pick([1, 2, 8]), 5],
            "h": [pick([7, 8, 9, 10]), pick([1, 1, 2]), pick([13, 16, 19]), pick([3, 4, 5]), 6],
            "w": [pick([6, 9, 11, 12]), pick([1, 1, 3]), pick([15, 17, 25]), pick([2, 4, 5]), 7],
        }
        self.symbols[pick("bbllmh")][4] = 0
        for name, sizes in self.symbols.items():
            sizes += [self.r.randint(1, 3 if name == "b" else pick([4, 18])) for _ in range(POINTS - len(sizes))]
        self.points = list(range(POINTS))
        static = pick([0, 0, 0, 0.3, 0.3, 1])
        self.points = self.points[: 2 if static == 1 else POINTS]
        self.fixed = {name: pick(sizes[:4] + sizes[:1]) for name, sizes in self.symbols.items() if self.chance(static)}

    def chance(self, p):
        return self.r.random() < p

    def tensor(self, prefix, values):
        tensor = Tensor(f"{prefix}{len(self.tensors)}", values)
        self.tensors[tensor.name] = tensor
        return tensor

    def random(self, shape, dtype, scale=1.0):
        if dtype == BOOL:
            return np.asarray(self.rng.random(shape) < 0.6)
        if dtype.kind == "f":
            return np.asarray(self.rng.standard_normal(shape) * scale).astype(dtype)
        low, high = (0, 256) if dtype == U8 else (-128, 128) if dtype == I8 else (-20, 21)
        return np.asarray(self.rng.integers(low, high, shape)).astype(dtype)

    def input(self, dims, dtype, make=None):
        """Each of `dims` is a number, a symbol, or a tuple with a size for each point."""
        dims = [self.fixed.get(d, d) if isinstance(d, str) else d for d in dims]
        sizes = [self.symbols[d] if isinstance(d, str) else d if isinstance(d, tuple) else [d] * POINTS for d in dims]
        make = make or (lambda shape: self.random(shape, dtype))
        need(not self.pool or all(math.prod(size[p] for size in sizes) <= MOST_ELEMENTS for p in self.points))
        x = self.tensor("x", {p: np.asarray(make([size[p] for size in sizes]), dtype) for p in self.points})
        self.inputs.append(info(x.name, dtype, [self.label(d) if isinstance(d, tuple) else d for d in dims]))
        return x

    def label(self, sizes):
        if len({sizes[p] for p in self.points}) == 1:
            return sizes[0]
        same = [name for name, known in self.symbols.items() if all(known[p] == sizes[p] for p in self.points)]
        return same[0] if same and self.chance(0.8) else None

    def constant(self, value):
        x = self.tensor("c", {p: np.asarray(value) for p in range(POINTS)})
        self.constants[x.name] = np.asarray(value)
        return x

    def weight(self, shape, dtype, scale=1.0):
        need(math.prod(shape) <= MOST_ELEMENTS)
        if self.chance(0.12):
            return self.input(shape, dtype, lambda s: self.random(s, dtype, scale))
        return self.constant(self.random(shape, dtype, scale))

    def dims(self, x):
        """Each extent as a number if it is the same at all points, and otherwise as a tuple."""
        sizes = [tuple(x.values[p].shape[a] if p in self.points else 0 for p in range(POINTS)) for a in range(x.rank)]
        return [size[0] if len({size[p] for p in self.points}) == 1 else size for size in sizes]

    def static(self, x, axis):
        size = self.dims(x)[axis]
        need(isinstance(size, int) and size > 0)
        return size

    def op(self, kind, *args, outputs=1, any_value=False, **attrs):
        """Adds a node. An array among `args` becomes a constant, and a number one of the first argument's dtype."""
        like = next((a.dtype for a in args if isinstance(a, Tensor) and a.dtype != BOOL), F32)
        args = [np.array(a).astype(like) if isinstance(a, int | float) else a for a in args]
        args = [self.constant(a) if isinstance(a, np.ndarray) else a for a in args]
        names = [f"t{len(self.tensors) + i}" for i in range(outputs)]
        attrs = {name: value for name, value in attrs.items() if value is not None}
        node = helper.make_node(kind, [a.name if a else "" for a in args], names, **attrs)
        results, session = {}, None
        for p in list(self.points):
            feed = {name: self.tensors[name].values[p] for name in reads(node)}
            try:
                session = session or node_session(node, feed)
                results[p] = session.run(None, feed)
                need(all(y.ndim == first.ndim for y, first in zip(results[p], results[0], strict=True)))
                # The mean of nothing is NaN, but 0 in ONNX Runtime.
                need(
                    kind not in ("ReduceMean", "GlobalAveragePool") or args[0].values[p].size or not results[p][0].size
                )
            except Exception:
                need(p > 4 or (p != 0 and len(self.points) > 3 and self.chance(0.5)))
                self.points.remove(p)
        for y in (y for p in self.points for y in results[p]):
            need(y.size <= MOST_ELEMENTS and y.ndim <= 6)
            need(any_value or y.size == 0 or np.abs(y.astype(F64)).max() <= (2e3 if y.dtype == F16 else 1e6))
        need(results[0][0].size > 0 or self.chance(0.1))
        made = [self.tensor("t", {p: results[p][i] for p in self.points}) for i in range(outputs)]
        self.nodes.append(node)
        self.pool += [y for y in made if y.is_finite and not any_value and self.chance(0.25)]
        return made[0] if outputs == 1 else made

    def pick(self, fits=lambda x: True):
        found = [x for x in self.pool if x.is_finite and fits(x)]
        need(found)
        return found[-1] if self.chance(0.7) else self.r.choice(found)

    def pick_float(self, *ranks):
        return self.pick(lambda x: x.is_float and (x.rank in ranks if ranks else x.rank > 0))

    def pick_axis(self, fits=lambda x: True):
        x = self.pick(lambda x: x.rank > 0 and fits(x))
        return x, self.r.randrange(-x.rank, x.rank)

    def leak(self, x, p=0.1):
        """Sometimes has an intermediate of a pattern used elsewhere too."""
        if self.depth == 0 and self.chance(p):
            self.wanted.append(x)
        return x

    def extent(self, x, axis):
        axis %= x.rank
        size = self.dims(x)[axis]
        if isinstance(size, int) and self.chance(0.8):
            return ints(size)
        if self.chance(0.7):
            return self.op("Shape", x, start=axis, end=axis + 1, any_value=True)
        return self.op("Gather", self.op("Shape", x, any_value=True), ints(axis), any_value=True)

    def avoid_empty(self, x, first_axis):
        """For a Reshape to computed extents. ONNX copies the input's extent for a 0, but relaxc takes it literally."""
        need(0 not in x.values[0].shape[first_axis:])
        self.points = [p for p in self.points if 0 not in x.values[p].shape[first_axis:]]

    def vector(self, *parts):
        parts = [ints(part) if isinstance(part, int) else part for part in parts]
        if all(isinstance(part, np.ndarray) for part in parts):
            return np.concatenate(parts)
        return self.op("Concat", *parts, axis=0, any_value=True)

    def swapped(self, kind, a, b, **attrs):
        return self.op(kind, *self.r.choice([(a, b), (b, a)]), **attrs)

    def grow(self, motifs, count):
        """Adds motifs until there are `count` nodes. One that does not fit leaves nothing behind."""
        for _ in range(8 * count):
            if len(self.nodes) >= count:
                break
            saved = [list(part) for part in (self.nodes, self.inputs, self.pool, self.points, self.wanted)], self.depth
            try:
                made = self.r.choices(list(motifs), list(motifs.values()))[0](self)
                self.pool += made if isinstance(made, list) else [made]
            except Reject:
                (self.nodes, self.inputs, self.pool, self.points, self.wanted), self.depth = saved
