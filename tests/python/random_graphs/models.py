"""Small helpers for ONNX models and ONNX Runtime."""

import numpy as np
import onnxruntime as ort
from onnx import helper

F16, F32, F64 = np.dtype("float16"), np.dtype("float32"), np.dtype("float64")
I8, U8, I32, I64, BOOL = (np.dtype(name) for name in ("int8", "uint8", "int32", "int64", "bool"))
OPSET = 23
END = 2**63 - 1


def ints(*values):
    return np.array(values, I64)


def onnx_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def info(name, dtype, shape=None):
    return helper.make_tensor_value_info(name, onnx_type(dtype), shape)


def model_of(nodes, inputs, outputs, constants=()):
    graph = helper.make_graph(nodes, "g", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=11)


def ort_session(model):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_reuse = False
    options.log_severity_level = 4
    return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def reads(node):
    """The names that a node reads, those in its subgraphs included."""
    names = [name for name in node.input if name]
    for graph in (a.g for a in node.attribute if a.HasField("g")):
        own = {value.name for value in graph.input} | {name for inner in graph.node for name in inner.output}
        names += [name for inner in graph.node for name in reads(inner) if name not in own]
    return list(dict.fromkeys(names))


def node_session(node, feed):
    inputs = [info(name, value.dtype, [None] * value.ndim) for name, value in feed.items()]
    return ort_session(model_of([node], inputs, [helper.make_empty_tensor_value_info(name) for name in node.output]))
