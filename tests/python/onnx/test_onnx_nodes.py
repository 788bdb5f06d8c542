"""The node tests of the `onnx` package that use tensors of numbers, through compiled code and `relaxc.onnx_backend`.

A case passes as ONNX's own runner judges it, unless `refused_nodes.txt` names it. That may name no case that compiles.
"""

import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.runner import Runner
from onnx_models import with_constants

import relaxc
from relaxc import onnx_backend

PLAIN = {
    getattr(TensorProto, name)
    for name in ["BOOL", "FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE"]
    + ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ", "FLOAT8E8M0", "FLOAT4E2M1"]
    + [f"{u}INT{n}" for u in ("", "U") for n in (2, 4, 8, 16, 32, 64)]
}


def is_plain(case):
    graph = case.model.graph
    return all(value.type.tensor_type.elem_type in PLAIN for value in [*graph.input, *graph.output])


with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    CASES = {case.name.removeprefix("test_"): case for case in collect_testcases(None) if is_plain(case)}
LINES = Path(__file__).with_name("refused_nodes.txt").read_text().splitlines()
REFUSED = {line for line in LINES if line and not line.startswith("#")}
# Where the answer is exactly 0, these expect the 1.9e-7 that NumPy's FFT leaves in float32, to within 1e-7.
NOISY = {"dft_inverse", "dft_inverse_opset19"}
# These expect the very numbers that NumPy drew, which the specification does not ask for.
DRAWN = {name for name in CASES if name.startswith(("bernoulli", "training_dropout")) and "zero_ratio" not in name}
PASSING = sorted(CASES.keys() - REFUSED - NOISY - DRAWN)
BY_OPERATOR = {}
for name in PASSING:
    if len(nodes := CASES[name].model.graph.node) == 1 and "expanded" not in name:
        BY_OPERATOR.setdefault(nodes[0].op_type, []).append(name)
SAMPLE = sorted({names[i] for names in BY_OPERATOR.values() for i in (0, len(names) // 2, -1)})


def arrays(values):
    return [numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value) for value in values]


def assert_passes(case, actual, outputs):
    Runner.assert_similar_outputs(arrays(outputs), actual, case.rtol, case.atol)
    for got, wanted in zip(actual, arrays(outputs), strict=True):
        assert got.shape == wanted.shape
        assert wanted.dtype.kind not in "biu" or np.array_equal(got, wanted)


@pytest.mark.parametrize("name", PASSING)
def test_passes(name):
    model = onnx_backend.prepare(CASES[name].model)
    for inputs, outputs in CASES[name].data_sets:
        assert_passes(CASES[name], model.run(arrays(inputs)), outputs)


@pytest.mark.parametrize("name", SAMPLE)
def test_passes_when_folded_from_constants(name):
    case = CASES[name]
    inputs, outputs = case.data_sets[0]
    feed = {value.name: array for value, array in zip(case.model.graph.input, arrays(inputs), strict=True)}
    assert_passes(case, onnx_backend.run_model(with_constants(case.model, feed), []), outputs)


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


@pytest.mark.parametrize("name", sorted(DRAWN))
def test_gives_a_possible_answer_where_the_case_expects_one_draw(name):
    [(inputs, outputs)] = CASES[name].data_sets
    actual = onnx_backend.run_model(CASES[name].model, arrays(inputs))
    assert [(x.dtype, x.shape) for x in actual] == [(x.dtype, x.shape) for x in outputs]
    if_drawn = 1 if name.startswith("bernoulli") else inputs[0] / (1 - inputs[1])
    assert np.all((actual[0] == 0) | np.isclose(actual[0], if_drawn))


def test_at_least_92_percent_pass():
    assert len(PASSING) >= 0.92 * len(CASES)


def test_every_operator_has_a_case():
    # The unit tests keep this page current.
    page = (Path(__file__).parents[3] / "docs" / "onnx.md").read_text()
    tested = {node.op_type for name in PASSING for node in CASES[name].model.graph.node}
    others = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    listed = re.findall(r"^\| `(\w+)` \| \d+ \|$", page, re.MULTILINE)
    assert len(listed) > 200
    assert [name for name in listed if name not in tested and not re.search(rf"\b{name}\b", others)] == []
