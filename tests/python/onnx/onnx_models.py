"""Small ONNX models, and their comparison with ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import relaxc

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
        return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", self.opset)])

    def feed(self, n, m, k=1):
        rng = np.random.default_rng(0)
        return {name: x.make(rng, {"n": n, "m": m, "k": k}) for x, name in self.inputs.items()}

    def check(self, results, sizes=SIZES):
        content = self.model(results).SerializeToString()
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        reference = onnxruntime.InferenceSession(content, options)
        functions = [relaxc.evaluate(content), relaxc.compile(content, threads=2)]
        for size in sizes:
            feed = self.feed(*size)
            expected = reference.run(None, feed)
            for function in functions:
                actual = function(*feed.values())
                for got, wanted in zip(actual if len(expected) > 1 else [actual], expected, strict=True):
                    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), size
                    if wanted.dtype.kind == "f":
                        np.testing.assert_allclose(got.numpy(), wanted, rtol=1e-4, atol=1e-5, err_msg=str(size))
                    else:
                        np.testing.assert_array_equal(got.numpy(), wanted, err_msg=str(size))
