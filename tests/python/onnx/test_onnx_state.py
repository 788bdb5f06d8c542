"""ONNX's caches as state, beside ONNX Runtime, which is given them anew at each call."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from support import random

import relaxc

CACHE = ("b", 2, "capacity", 16)


def model_of(node, inputs, opset, constants=()):
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        for name, (dtype, shape) in inputs.items()
    ]
    graph = helper.make_graph(
        [node], "step", declared, map(helper.make_empty_tensor_value_info, node.output), constants
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def test_tensor_scatter():
    inputs = {"past": ("float32", CACHE), "rows": ("float32", ("b", 2, "n", 16)), "at": ("int64", ("b",))}
    model = model_of(helper.make_node("TensorScatter", list(inputs), ["present"]), inputs, 24)
    past, rows = random(2, 2, 9, 16), random(2, 2, 3, 16)
    expected = past.copy()
    expected[0, :, 6:], expected[1, :, 1:4] = rows
    relaxc.compile(model, state="past")(past, rows, np.array([6, 1]))
    np.testing.assert_array_equal(past, expected)


@pytest.mark.parametrize(
    "options",
    [{}, {"do_rotary": 1, "local_window_size": 3}, {"softcap": 0.7, "scale": 0.4}, {"smooth_softmax": 1}],
    ids=str,
)
def test_grouped_attention(options):
    inputs = {name: ("float32", ("b", "n", width)) for name, width in [("q", 96), ("k", 32), ("v", 32)]}
    inputs |= {"past.k": ("float32", CACHE), "past.v": ("float32", CACHE)}
    inputs |= {"last": ("int32", ("b",)), "total": ("int32", ())}
    tables = [numpy_helper.from_array(random(40, 8, seed=i), name) for i, name in enumerate(["cos", "sin"])]
    names = [*inputs, *(["cos", "sin"] if "do_rotary" in options else [])]
    node = helper.make_node(
        "GroupQueryAttention", names, ["y", "k2", "v2"], domain="com.microsoft", num_heads=6, kv_num_heads=2, **options
    )
    model = model_of(node, inputs, 21, tables if "do_rotary" in options else [])
    state, session = relaxc.State(relaxc.compile(model, state="past.*")), onnxruntime.InferenceSession(model)
    caches = [np.zeros((1, 2, 0, 16), "float32")] * 2
    for count in [5, 1, 1, 27, 1]:
        total = len(state) + count
        feed = {name: random(1, count, inputs[name][1][2], seed=total + ord(name)) for name in "qkv"}
        feed |= {"last": np.int32([total - 1]), "total": np.array(total, "int32")}
        expected, *caches = session.run(None, feed | dict(zip(["past.k", "past.v"], caches, strict=True)))
        np.testing.assert_allclose(state.append(count, **feed).numpy(), expected, atol=1e-5)
