"""The node tests of the `onnx` package that use plain tensors, through compiled code.

A case passes at its own tolerances, unless `refused_nodes.txt` or `inexact_nodes.txt` names it. Neither list may name
a case that passes.
"""

import re
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import test_onnx_operators
from onnx import ModelProto, TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

import relaxc

PLAIN = {
    getattr(TensorProto, name)
    for name in ["BOOL", "FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE"]
    + [f"{u}INT{n}" for u in ("", "U") for n in (8, 16, 32, 64)]
}
RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}


def is_plain(case):
    graph = case.model.graph
    return (
        all(value.type.tensor_type.elem_type in PLAIN for value in [*graph.input, *graph.output])
        and not any(node.op_type in RANDOM or node.domain.endswith("training") for node in graph.node)
        and not case.name.startswith("test_training_")
    )


def listed(name):
    lines = Path(__file__).with_name(name).read_text().splitlines()
    return {line for line in lines if line and not line.startswith("#")}


with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    CASES = {case.name.removeprefix("test_"): case for case in collect_testcases(None) if is_plain(case)}
REFUSED = listed("refused_nodes.txt")
INEXACT = listed("inexact_nodes.txt")
# It counts the part of a window that overhangs the padding, which ONNX Runtime does not.
DISPUTED = {"averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"}
EPSILON = {
    TensorProto.BFLOAT16: 2**-7,
    TensorProto.FLOAT16: 2**-10,
    TensorProto.FLOAT: 2**-23,
    TensorProto.DOUBLE: 2**-52,
}


def as_array(value):
    array = numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)
    return array.astype("float32") if array.dtype.name == "bfloat16" else array


def content(case):
    """The model. NumPy has no bfloat16 of its own, so that goes in and out as float32, which loses nothing."""
    model = ModelProto.FromString(case.model.SerializeToString())
    graph = model.graph
    for value in graph.input:
        if value.type.tensor_type.elem_type == TensorProto.BFLOAT16:
            graph.node.insert(0, helper.make_node("Cast", [value.name + "'"], [value.name], to=TensorProto.BFLOAT16))
            value.name += "'"
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    for value in graph.output:
        if value.type.tensor_type.elem_type == TensorProto.BFLOAT16:
            graph.node.append(helper.make_node("Cast", [value.name], [value.name + "'"], to=TensorProto.FLOAT))
            value.name += "'"
    return model.SerializeToString()


def results(case):
    """Each output, with what the case expects of it."""
    function = relaxc.compile(content(case), threads=1)
    for inputs, outputs in case.data_sets:
        actual = function(*map(as_array, inputs))
        for got, wanted in zip(actual if len(outputs) > 1 else [actual], map(as_array, outputs), strict=True):
            assert (got.numpy().dtype, got.shape) == (wanted.dtype, wanted.shape)
            yield got.numpy(), wanted


def check(case):
    for got, wanted in results(case):
        if wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(got, wanted)
        else:
            np.testing.assert_allclose(got.astype("float64"), wanted.astype("float64"), case.rtol, case.atol)


@pytest.mark.parametrize("name", sorted(CASES.keys() - REFUSED - INEXACT - DISPUTED))
def test_passes(name):
    check(CASES[name])


@pytest.mark.parametrize("name", sorted(REFUSED))
def test_is_refused(name):
    with pytest.raises(relaxc.Error, match=r"unsupported|unknown-shape") as raised:
        relaxc.compile(CASES[name].model.SerializeToString())
    assert not isinstance(raised.value, relaxc.error.InternalError)


@pytest.mark.parametrize("name", sorted(INEXACT))
def test_differs_only_by_rounding(name):
    case = CASES[name]
    pairs = list(results(case))
    epsilon = EPSILON[case.model.graph.output[0].type.tensor_type.elem_type]
    assert not all(np.allclose(got.astype("float64"), wanted, case.rtol, case.atol) for got, wanted in pairs)
    for got, wanted in pairs:
        np.testing.assert_allclose(got, wanted, rtol=epsilon, atol=epsilon)


@pytest.mark.parametrize("name", sorted(DISPUTED))
def test_agrees_with_onnx_runtime_instead(name):
    case = CASES[name]
    feed = {value.name: array for value, array in zip(case.model.graph.input, case.data_sets[0][0], strict=True)}
    [reference] = onnxruntime.InferenceSession(content(case)).run(None, feed)
    [(got, wanted)] = results(case)
    assert not np.allclose(got, wanted, case.rtol, case.atol)
    np.testing.assert_allclose(got, reference, case.rtol, case.atol)


def test_every_operator_has_a_case():
    # The unit tests keep this page current.
    page = (Path(__file__).parents[3] / "docs" / "onnx.md").read_text()
    here = {node.op_type for name in CASES.keys() - REFUSED for node in CASES[name].model.graph.node}
    symbolic = {each.values[0] for each in test_onnx_operators.CASES}
    assert set(re.findall(r"`([\w.]+)` \(\d+\)", page)) == here | symbolic
