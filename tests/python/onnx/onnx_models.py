"""Small ONNX models, and their comparison with ONNX Runtime."""

import functools

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import relaxc

MICROSOFT = "com.microsoft"
SIZES = [(5, 3), (1, 1), (19, 18)]
WITH_EMPTY = [*SIZES, (0, 2)]


class Fed:
    """An input of a model: seeded values from `low` to `high`, or the given ones."""

    def __init__(self, *shape, dtype="float32", low=-2, high=2, values=None):
        self.shape, self.dtype, self.low, self.high, self.values = shape, np.dtype(dtype), low, high, values

    def make(self, rng, symbols):
        if self.values is not None:
            return np.array(self.values, self.dtype)
        values = rng.uniform(self.low, self.high, [symbols.get(extent, extent) for extent in self.shape])
        return np.array(values > 0 if self.dtype == bool else values, self.dtype)


def fed(values, dtype="int64"):
    return Fed(*np.shape(values), dtype=dtype, values=values)


class Graph:
    """`graph.Add(x, y)` adds a node. An operand is an earlier result, a `Fed`, None, or anything else as a constant."""

    def __init__(self, opset):
        self.opset, self.nodes, self.inputs, self.initializers = opset, [], {}, []

    def operand(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        if isinstance(value, Fed):
            return self.inputs.setdefault(value, f"x{len(self.inputs)}")
        self.initializers.append(numpy_helper.from_array(np.asarray(value), f"w{len(self.initializers)}"))
        return self.initializers[-1].name

    def __getattr__(self, op_type):
        def add(*operands, outputs=1, **attributes):
            name = f"{op_type.lower()}{len(self.nodes)}"
            results = [f"{name}:{i}" for i in range(outputs)]
            self.nodes.append(helper.make_node(op_type, map(self.operand, operands), results, name, **attributes))
            return results[0] if outputs == 1 else results

        return add

    def model(self, results):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for x, name in self.inputs.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in ([results] if isinstance(results, str) else results)]
        graph = helper.make_graph(self.nodes, "test", inputs, outputs, self.initializers)
        opsets = [helper.make_opsetid("", self.opset)]
        if any(node.domain == MICROSOFT for node in self.nodes):
            opsets.append(helper.make_opsetid(MICROSOFT, 1))
        return helper.make_model(graph, ir_version=9, opset_imports=opsets)

    def feed(self, n, m, k=1):
        rng = np.random.default_rng(0)
        return {name: x.make(rng, {"n": n, "m": m, "k": k}) for x, name in self.inputs.items()}

    def check(self, results, sizes=SIZES, **options):
        check(self.model(results), [self.feed(*size) for size in sizes], **options)


def peer(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def with_constants(model, feed):
    """A model with no inputs, so that all of it is folded."""
    folded = onnx.ModelProto.FromString(model.SerializeToString())
    folded.graph.ClearField("input")
    folded.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in feed.items())
    return folded


def assert_same(actual, expected, label, rtol=1e-4, atol=1e-5):
    for index, (got, wanted) in enumerate(
        zip(actual if isinstance(actual, tuple) else [actual], expected, strict=True)
    ):
        place = f"output {index}, {label}"
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), place
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(got.numpy(), wanted, rtol=rtol, atol=atol, err_msg=place)
        else:
            np.testing.assert_array_equal(got.numpy(), wanted, err_msg=place)


def check(model, feeds, reference=None, evaluates=True, folds=True, **tolerances):
    """Compiled once, evaluated, and with the first feed as constants, it agrees with `reference` or ONNX Runtime."""
    content = model.SerializeToString()
    reference = reference or functools.partial(peer(model).run, None)
    ways = {"compiled": relaxc.compile(content, threads=2)}
    if evaluates:
        ways["evaluated"] = relaxc.evaluate(content, "main")
    for feed in feeds:
        expected = reference(feed)
        for way, function in ways.items():
            assert_same(function(**feed), expected, f"{way} on {[x.shape for x in feed.values()]}", **tolerances)
        if folds and feed is feeds[0]:
            folded = relaxc.compile(with_constants(model, feed).SerializeToString())
            assert_same(folded(), expected, "folded", **tolerances)


class Weights:
    def __init__(self):
        self.rng = np.random.default_rng(1)

    def __call__(self, *shape, low=-0.4, high=0.4):
        return self.rng.uniform(low, high, shape).astype("float32")
