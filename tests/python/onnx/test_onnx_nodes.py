"""The node tests of the `onnx` package that use plain tensors, through compiled code and `relaxc.onnx_backend`.

A case passes as ONNX's own runner judges it, unless `refused_nodes.txt` names it. That may name no case that compiles.
"""

import warnings
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.runner import Runner

import relaxc
from relaxc import onnx_backend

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


with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    CASES = {case.name.removeprefix("test_"): case for case in collect_testcases(None) if is_plain(case)}
LINES = Path(__file__).with_name("refused_nodes.txt").read_text().splitlines()
REFUSED = {line for line in LINES if line and not line.startswith("#")}
# Where the answer is exactly 0, these expect the 1.9e-7 that NumPy's FFT leaves in float32, to within 1e-7.
NOISY = {"dft_inverse", "dft_inverse_opset19"}


def arrays(values):
    return [numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value) for value in values]


@pytest.mark.parametrize("name", sorted(CASES.keys() - REFUSED - NOISY))
def test_passes(name):
    case = CASES[name]
    model = onnx_backend.prepare(case.model)
    for inputs, outputs in case.data_sets:
        actual, expected = model.run(arrays(inputs)), arrays(outputs)
        Runner.assert_similar_outputs(expected, actual, case.rtol, case.atol)
        for got, wanted in zip(actual, expected, strict=True):
            assert got.shape == wanted.shape
            assert wanted.dtype.kind not in "biu" or np.array_equal(got, wanted)


@pytest.mark.parametrize("name", sorted(REFUSED))
def test_is_refused(name):
    with pytest.raises(relaxc.Error, match=r"error\[(unsupported|unknown-shape)"):
        onnx_backend.prepare(CASES[name].model)


@pytest.mark.parametrize("name", sorted(NOISY))
def test_gives_the_exact_answer_where_the_case_expects_noise(name):
    case = CASES[name]
    [(inputs, [wanted])] = case.data_sets
    exact = np.fft.ifft(inputs[0].astype("float64") @ [1, 1j], axis=1)
    exact = np.stack([exact.real, exact.imag], axis=-1)
    assert not np.allclose(wanted, exact, case.rtol, case.atol)
    np.testing.assert_allclose(onnx_backend.run_model(case.model, arrays(inputs))[0], exact, case.rtol, case.atol)


def test_at_least_92_percent_pass():
    assert len(CASES.keys() - REFUSED - NOISY) >= 0.92 * len(CASES)
