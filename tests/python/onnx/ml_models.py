"""Models of the domain `ai.onnx.ml`, and their comparison with ONNX Runtime."""

import numpy as np
import onnx
from onnx import helper
from onnx_models import MICROSOFT, check, peer

import relaxc
from relaxc.relax.frontend.onnx import from_onnx

ML = "ai.onnx.ml"
TRANSFORMS = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"]


def node(op_type, inputs=("x",), outputs=("y",), domain=ML, **attributes):
    """An attribute that is None is left out."""
    attributes = {
        name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in attributes.items()
    }
    return helper.make_node(op_type, inputs, outputs, domain=domain, **attributes)


def typed(name, dtype, shape=None):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def model_of(nodes, inputs, outputs=None, opset=3, constants=None):
    """An output that is only a name has no declared type. By default they are those of the last node."""
    outputs = [
        onnx.ValueInfoProto(name=each) if isinstance(each, str) else each for each in outputs or nodes[-1].output
    ]
    initializers = [onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()]
    opsets = [helper.make_opsetid(*each) for each in [("", 19), (ML, opset), (MICROSOFT, 1)]]
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers)
    return helper.make_model(graph, ir_version=9, opset_imports=opsets)


def on_rows(op, features, dtype="float32", opset=3):
    return model_of([op], [typed("x", dtype, ["n", features])], opset=opset)


def session(model, threads=2, cache=False):
    options = relaxc.SessionOptions()
    options.intra_op_num_threads, options.enable_cache = threads, cache
    return relaxc.InferenceSession(model.SerializeToString(), options)


def assert_close(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)
        else:
            np.testing.assert_array_equal(got, wanted)


def assert_is_plain_ir(model, x):
    """The evaluator, which checks every index, runs it too, and it prints and parses back."""
    check(model, [{"x": x}])
    module = from_onnx(model.SerializeToString())
    relaxc.ir.assert_structural_equal(relaxc.script.from_source(module.script(show_meta=True)), module)


def assert_agrees(model, *samples):
    ours, theirs = session(model), peer(model)
    for x in samples:
        feed = x if isinstance(x, dict) else {"x": x}
        assert_close(ours.run(None, feed), theirs.run(None, feed))
