"""From a seed to a model and its inputs."""

from onnx import helper, numpy_helper

from .builder import Builder
from .control import branch, loop, scan
from .images import IMAGE, conv, pool, rare, resize
from .maps import MAPS, binary, unary, where
from .models import F16, F32, F64, I8, I32, I64, U8, info, model_of, reads
from .moves import MOVES, crop, data_dependent
from .rows import ROWS, along_axis, linear, product, reduce
from .shapes import computed_shape
from .text import TEXT, attention, norm, spelled_softmax

FAMILIES = {
    "image": MAPS | MOVES | ROWS | IMAGE | {rare: 0.7},
    "text": MAPS | MOVES | ROWS | TEXT | {rare: 0.7},
    "large": MAPS | MOVES | ROWS | {linear: 4, product: 3, norm: 1, attention: 1},
    "fusion": MAPS | MOVES | ROWS | {reduce: 4, product: 2, linear: 1.5, spelled_softmax: 0.5, data_dependent: 0.3},
    "moves": MOVES | {unary: 1, binary: 1.5, reduce: 0.5},
    "shapes": MAPS | MOVES | {computed_shape: 14, data_dependent: 1, reduce: 1, pool: 1, conv: 1},
    "extents": MOVES | {crop: 14, computed_shape: 4, binary: 4, where: 1, reduce: 2, pool: 2, resize: 1, along_axis: 1},
    "control": MAPS | MOVES | {branch: 6, loop: 7, scan: 2, linear: 1},
}


class Case:
    """A model, and the value of every tensor in it at each point."""

    def __init__(self, family, nodes, inputs, constants, outputs, values):
        live, self.nodes = set(outputs), []
        for node in reversed(nodes):
            if live & set(node.output):
                live |= set(reads(node))
                self.nodes.insert(0, node)
        self.family, self.outputs, self.values = family, outputs, values
        self.inputs = [x for x in inputs if x.name in live]
        self.constants = {name: value for name, value in constants.items() if name in live}
        self.model = model_of(
            self.nodes,
            self.inputs,
            [info(name, values[0][name].dtype) for name in outputs],
            [numpy_helper.from_array(value, name) for name, value in self.constants.items()],
        )
        self.feeds = [{x.name: point[x.name] for x in self.inputs} for point in values]

    def but(self, **changes):
        names = ("family", "nodes", "inputs", "constants", "outputs", "values")
        return Case(**{name: getattr(self, name) for name in names} | changes)


def generate(seed):
    g = Builder(seed)
    pick = g.r.choice
    family = pick([*FAMILIES, "image", "extents", "control"])
    dtype = pick([F32] * 8 + [F16, F16, F64] + [I32, I64, I8, U8] * (family not in ("image", "text")))
    if family == "image":
        space = pick([["h", "w"]] * 6 + [["l"], [3, "h", "w"]])
        dtype = F32 if dtype == F64 else dtype
        g.pool.append(g.input(["b", pick([1, 3, 4, 8, 12, 16, 17, 32, 32, 40]), *space], dtype))
        g.grow({conv: 1}, 1)
    elif family == "text":
        middle = pick([["l"], ["l"], [pick([1, 2, 3, 4]), "l"]])
        g.pool.append(g.input(["b", *middle, pick([4, 6, 8, 12, 16, 17, 24, 32, 48])], dtype))
    elif family == "large":  # Past the sizes of tasks, blocks and panels.
        g.symbols["l"][2], other = pick([(97, 130), (200, 65), (515, 24), (1031, 9), (8200, 3), (13, 2100), (7, 4500)])
        g.pool.append(
            g.input(pick([[], ["b"] * (other < 1000)]) + pick([["l", other], ["l", other], [other, "l"]]), dtype)
        )
    else:
        sizes = ["b", "l", "m", "h", "w", 1, 2, 3, 4, 5, 8, 9, 16, 33]
        dims = g.r.sample(sizes[:5], pick([1, 1, 2])) + [pick(sizes[5:]), pick(sizes[5:-1])][: pick([0, 1, 1, 2])]
        g.pool.append(g.input(g.r.sample(dims, len(dims)), dtype))
    if g.chance(0.1):  # Something to fold.
        g.pool.append(g.constant(g.pool[0].values[0]))
    g.grow(FAMILIES[family], g.r.randint(5, 12 if family in ("control", "extents") else 22))
    made = [name for node in g.nodes for name in node.output]
    used = {name for node in g.nodes for name in reads(node)}
    outputs = [name for name in made if name not in used][-4:] + [x.name for x in g.wanted]
    outputs += g.r.sample(made, min(len(made), pick([0, 0, 1, 2])))
    values = [{name: x.values[p] for name, x in g.tensors.items() if p in x.values} for p in g.points]
    return Case(family, g.nodes, g.inputs, g.constants, list(dict.fromkeys(outputs)), values)


def describe(case):
    small = [
        f"  {name} = {x.tolist() if x.size < 9 else f'{x.dtype}{list(x.shape)}'}" for name, x in case.constants.items()
    ]
    inputs = ["  " + helper.printable_value_info(x) for x in case.inputs]
    nodes = []
    for node in case.nodes:
        text, graphs = helper.printable_node(node, "  ", subgraphs=True)
        nodes += [text] + [helper.printable_graph(graph, "    ") for graph in graphs]
    return "\n".join([*inputs, *small, *nodes, f"  return {', '.join(case.outputs)}"]).replace("%", "")
