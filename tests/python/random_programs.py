"""Seeded random programs: well-typed, with symbolic shapes, empty tensors, control flow and effects.

Floats stay small and are never compared with each other, so that rounding cannot flip a decision, and two correct
implementations agree closely.
"""

import random
from dataclasses import dataclass

import numpy as np

SYMBOLS = ["n", "m"]
EXTENTS = [*SYMBOLS, *SYMBOLS, 1, 2, 3, 5, 17, 0]
RECORD = "random_programs.record"

KERNELS = """
    @T.prim_func(private=True)
    def running_sum(source: T.handle, target: T.handle):
        rows, columns = T.int64(), T.int64()
        A = T.match_buffer(source, (rows, columns), "float32")
        B = T.match_buffer(target, (rows, columns), "float32")
        for i, j in T.grid(rows, columns):
            B[i, j] = A[i, j] + T.if_then_else(j > 0, B[i, j - 1] * T.float32(0.5), T.float32(0))

    @T.prim_func(private=True)
    def gram(source: T.handle, target: T.handle):
        rows, columns = T.int64(), T.int64()
        A = T.match_buffer(source, (rows, columns), "float32")
        B = T.match_buffer(target, (rows, rows), "float32")
        for i, j in T.grid(rows, rows):
            B[i, j] = T.float32(0.25)
            for k in range(columns):
                B[i, j] = B[i, j] + A[i, k] * A[j, k]
            B[i, j] = T.tanh(B[i, j])

    @T.prim_func(private=True)
    def halve(both: T.handle):
        rows, columns = T.int64(), T.int64()
        A = T.match_buffer(both, (rows, columns), "float32")
        for i, j in T.grid(rows, columns):
            with T.block("halve"):
                vi, vj = T.axis.remap("SS", [i, j])
                A[vi, vj] = A[vi, vj] * T.float32(0.5)
"""


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple
    dtype: str = "float32"

    def annotation(self, quoted=False):
        extents = "".join(f'"{e}", ' if quoted and isinstance(e, str) else f"{e}, " for e in self.shape)
        return f'R.Tensor(({extents}), "{self.dtype}")'


def shape_text(shape):
    return f"R.shape([{', '.join(map(str, shape))}])"


class Program:
    """`text` is a module whose `main` takes `params` and then a bool."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.count = 0
        self.helpers = []
        self.params = [Tensor("x", ("n", "m")), Tensor("i", ("m",), "int32"), Tensor("w", self.shape())]
        self.lines, self.values, self.depth = [], list(self.params), 2
        self.allows_effects, self.allows_branches = True, True
        self.statements(self.rng.randint(4, 14))
        results = self.rng.sample(self.values, 2) + self.values[-2:]
        signature = ", ".join(f"{p.name}: {p.annotation(quoted=True)}" for p in self.params)
        self.text = "\n".join(
            [
                "@I.ir_module\nclass Module:" + KERNELS,
                *self.helpers,
                "    @R.function(pure=False)",
                f'    def main({signature}, flag: R.Tensor((), "bool")):',
                "        n, m = T.int64(), T.int64()",
                *self.lines,
                f"        return ({', '.join(r.name for r in results)})\n",
            ]
        )

    def arguments(self, n, m, flag):
        rng = np.random.default_rng(n * 100 + m)
        shapes = [[{"n": n, "m": m}.get(e, e) for e in p.shape] for p in self.params]
        scales = [1 if p.dtype == "float32" else 9 for p in self.params]
        arrays = [
            np.asarray(rng.uniform(-scale, scale, shape)).astype(p.dtype)
            for p, shape, scale in zip(self.params, shapes, scales, strict=True)
        ]
        return [*arrays, np.array(flag)]

    # Building blocks.

    def shape(self):
        return tuple(self.rng.choice(EXTENTS[: self.rng.choice([9, 10])]) for _ in range(self.rng.randint(0, 3)))

    def fresh(self, prefix="v"):
        self.count += 1
        return f"{prefix}{self.count}"

    def line(self, text):
        self.lines.append("    " * self.depth + text)

    def bind(self, expr, shape, dtype="float32"):
        value = Tensor(self.fresh(), tuple(shape), dtype)
        self.line(f"{value.name} = {expr}")
        self.values.append(value)
        return value

    def pick(self, dtype="float32", ranks=range(5)):
        found = [v for v in self.values if v.dtype == dtype and len(v.shape) in ranks]
        return self.rng.choice(found[-4:] if self.rng.random() < 0.7 else found)

    def operand(self, shape):
        """A float tensor of that shape: one that exists, a constant, or a new one."""
        found = [v for v in self.values if v.shape == tuple(shape) and v.dtype == "float32"]
        if found and self.rng.random() < 0.7:
            return self.rng.choice(found).name
        if all(isinstance(e, int) and e > 0 for e in shape) and np.prod(shape) < 100:
            numbers = np.random.default_rng(self.count).uniform(-1, 1, shape).round(2)
            return f'R.const({numbers.tolist()}, "float32")'
        size = " * ".join([f"({e})" for e in shape] or ["1"])
        ramp = f'R.astype(R.arange(0, {size}, 1, dtype="int64"), "float32")'
        return f"R.reshape(R.sin({ramp}), {shape_text(shape)})"

    def statements(self, count):
        for _ in range(count):
            choices = [self.unary, self.binary, self.integer, self.matmul, self.reduce, self.normalize, self.move] * 2
            choices += [self.kernel, self.cast, self.tuple, self.call, self.attention]
            if self.depth < 5:
                choices += [self.branch, self.dataflow, self.closure] * self.allows_branches
            self.rng.choice(choices + [self.effect] * 2 * self.allows_effects)()

    def nested(self, last, *, effects, branches, params=()):
        """Statements one level in, ending with `last`. What they bind is out of scope afterwards."""
        outer = self.values, self.allows_effects, self.allows_branches
        self.values, self.allows_effects, self.allows_branches = [*self.values, *params], effects, branches
        self.depth += 1
        self.statements(self.rng.randint(1, 4))
        result = last()
        self.depth -= 1
        self.values, self.allows_effects, self.allows_branches = outer
        return result

    # Statements.

    def unary(self):
        x = self.pick()
        op = self.rng.choice(["tanh", "sigmoid", "nn.relu", "nn.gelu", "abs", "negative", "erf", "nn.silu", "cos"])
        self.bind(f"R.{op}({x.name})", x.shape)

    def binary(self):
        x = self.pick()
        shape = [self.rng.choice([e, e, 1]) for e in x.shape[self.rng.randint(0, len(x.shape)) :]]
        operands = self.rng.sample([x.name, self.operand(shape)], 2)
        op = self.rng.choice(["add", "subtract", "multiply", "maximum", "minimum"])
        self.bind(f"R.{op}({', '.join(operands)})", x.shape)

    def integer(self):
        i = self.pick("int32")
        op = self.rng.choice(["add", "multiply", "floor_divide", "divide", "floor_mod"])
        j = self.bind(f'R.{op}({i.name}, R.const({self.rng.choice([-3, 2, 7])}, "int32"))', i.shape, "int32")
        condition = f"R.less({i.name}, {j.name})"
        self.bind(f'R.where({condition}, R.sin(R.astype({j.name}, "float32")), {self.operand(i.shape)})', i.shape)

    def matmul(self):
        x = self.pick(ranks=[1, 2, 3])
        for _ in range(self.rng.choice([1, 1, 2])):
            columns = self.rng.choice(EXTENTS)
            product = f"R.matmul({x.name}, {self.operand([x.shape[-1], columns])})"
            self.bind(f"R.tanh(R.add({product}, {self.operand([columns])}))", [*x.shape[:-1], columns])

    def reduce(self):
        x = self.pick(ranks=[1, 2, 3, 4])
        axes = self.rng.sample(range(len(x.shape)), self.rng.randint(1, min(2, len(x.shape))))
        keep = self.rng.random() < 0.5
        shape = [1 if a in axes else e for a, e in enumerate(x.shape) if keep or a not in axes]
        never_empty = all(isinstance(x.shape[a], int) and x.shape[a] > 0 for a in axes)
        op = self.rng.choice(["sum", "max", "mean", "min"] if never_empty else ["sum"])
        self.bind(f"R.tanh(R.{op}({x.name}, axis={axes}, keepdims={keep}))", shape)

    def normalize(self):
        x = self.pick(ranks=[1, 2, 3, 4])
        gamma, beta = self.operand(x.shape[-1:]), self.operand(x.shape[-1:])
        softmax = f"R.nn.softmax({x.name}, axis={self.rng.randrange(-len(x.shape), len(x.shape))})"
        centred = f"R.subtract({x.name}, R.mean({x.name}, axis=[-1], keepdims=True))"
        spread = f"R.sqrt(R.mean({centred} * {centred}, axis=[-1], keepdims=True) + R.const(0.1))"
        spelled_out = f"{centred} / {spread} * {gamma} + {beta}"
        operator = f"R.nn.layer_norm({x.name}, {gamma}, {beta}, axes=-1, epsilon=0.1)"
        self.bind(self.rng.choice([softmax, spelled_out, operator]), x.shape)

    def attention(self):
        batch, queries, keys = (self.rng.choice(EXTENTS[:9]) for _ in range(3))
        q, k, v = (self.operand([batch, 2, *tail]) for tail in [(queries, 3), (3, keys), (keys, 5)])
        logits = f"R.matmul({q}, {k}) / R.const(2.0) + {self.operand([self.rng.choice([1, queries]), keys])}"
        self.bind(f"R.matmul(R.nn.softmax({logits}), {v})", [batch, 2, queries, 5])

    def move(self):
        x = self.pick(ranks=[1, 2, 3])
        axis = self.rng.randrange(len(x.shape))
        order = self.rng.sample(range(len(x.shape)), len(x.shape))
        before, extent, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
        flat = f"R.reshape({x.name}, {shape_text([' * '.join(f'({e})' for e in x.shape)])})"
        doubled = f"{extent} * 2" if isinstance(extent, str) else extent * 2
        self.bind(
            *self.rng.choice(
                [
                    (f"R.permute_dims({x.name}, {order})", [x.shape[a] for a in order]),
                    (f"R.expand_dims({x.name}, {axis})", [*before, 1, extent, *after]),
                    (f"R.reshape({flat}, {shape_text(x.shape[::-1])})", x.shape[::-1]),
                    (f"R.concat([{x.name}, {self.operand(x.shape)}], axis={axis})", [*before, doubled, *after]),
                    (f"R.flip({x.name}, {axis})", x.shape),
                    (f"R.broadcast_to({x.name}, {shape_text([2, *x.shape])})", [2, *x.shape]),
                ]
            )
        )

    def kernel(self):
        x = self.pick(ranks=[2])
        square = Tensor("", (x.shape[0], x.shape[0]))
        copy = f"R.add({x.name}, {x.name})"
        self.bind(
            *self.rng.choice(
                [
                    (f"R.call_tir(Module.running_sum, ({x.name},), {x.annotation()})", x.shape),
                    (f"R.call_tir(Module.gram, ({x.name},), {square.annotation()})", square.shape),
                    (f"R.call_tir_inplace(Module.halve, ({copy},), 0, {x.annotation()}) + {copy}", x.shape),
                ]
            )
        )

    def cast(self):
        x = self.pick()
        vague, computed = self.fresh(), self.fresh()
        self.line(f'{vague} = R.match_cast({x.name}, R.Tensor(dtype="float32", ndim={len(x.shape)}))')
        self.line(f"{computed} = R.multiply({vague}, {x.name})")
        self.bind(f"R.match_cast({computed}, {x.annotation()})", x.shape)

    def tuple(self):
        fields, pair = [self.pick(), self.pick("int32")], self.fresh()
        self.line(f"{pair} = ({fields[0].name}, {fields[1].name})")
        which = self.rng.randrange(2)
        self.bind(f"{pair}[{which}]", fields[which].shape, fields[which].dtype)

    def call(self):
        """A private function that calls itself a few times, or not at all."""
        x, name = self.pick(), self.fresh("helper")
        own = Tensor("a", tuple(f"d{axis}" for axis in range(len(x.shape)))).annotation(quoted=True)
        again = f'Module.{name}(R.tanh(a + a), left - R.const(1, "int32"))'
        recursive = f'if left > R.const(0, "int32"):\n            b = {again}\n        else:\n            b = a'
        body = self.rng.choice([recursive, "b = R.sigmoid(a) * a"])
        self.helpers.append(
            f'    @R.function(private=True)\n    def {name}(a: {own}, left: R.Tensor((), "int32")) -> {own}:\n'
            f"        {body}\n        return b\n"
        )
        self.bind(f'Module.{name}({x.name}, R.const({self.rng.randint(0, 3)}, "int32"))', x.shape)

    def effect(self):
        self.line(f'R.call_packed("{RECORD}", {self.count}, {self.pick().name}, sinfo_args=R.Tuple())')

    def branch(self):
        result = Tensor(self.fresh(), self.pick().shape)
        for opening in ["if flag:", "else:"]:
            self.line(opening)
            self.nested(
                lambda: self.line(f"{result.name} = R.cos({self.operand(result.shape)})"),
                effects=self.allows_effects,
                branches=True,
            )
        self.values.append(result)

    def dataflow(self):
        def export():
            self.line(f"R.output({self.values[-1].name})")
            return self.values[-1]

        self.line("with R.dataflow():")
        result = self.nested(export, effects=False, branches=False)
        self.values.append(result)

    def closure(self):
        def finish():
            self.line(f"return R.add({param.name}, {self.operand(param.shape)})")

        x, name = self.pick(), self.fresh("local")
        param = Tensor(self.fresh(), x.shape)
        self.line("@R.function")
        self.line(f"def {name}({param.name}: {param.annotation()}, both: R.Shape([n, m])):")
        self.nested(finish, effects=False, branches=True, params=[param])
        for _ in range(self.rng.randint(1, 2)):
            self.bind(f"R.match_cast({name}({self.operand(x.shape)}, R.shape([n, m])), {x.annotation()})", x.shape)
