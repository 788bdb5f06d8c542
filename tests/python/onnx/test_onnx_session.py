"""`InferenceSession` beside ONNX Runtime's, the backend interface, and progress on a terminal."""

import os
import pty
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnx import helper
from support import raises

import relaxc
from relaxc import onnx_backend
from relaxc.onnxruntime._compiled import CompiledModel

MODEL = """
    <ir_version: 9, opset_import: ["" : 18], producer_name: "tests", model_version: 3, metadata_props: ["a" : "b"]>
    scaled (float[batch, 3] x, int64[?] ids, float[3] scale) => (float[batch, 3] y, int64[2] shape, int64[?] same)
    <float[3] scale = {1, 2, 3}> {
        y = Mul (x, scale)
        shape = Shape (x)
        same = Identity (ids)
    }"""
FEED = {"x": np.ones((2, 3), "float32"), "ids": np.int64([4, 5])}


def content(text):
    header = "" if "ir_version" in text else '<ir_version: 9, opset_import: ["" : 18]>'
    return onnx.parser.parse_model(header + text).SerializeToString()


def assert_runs_alike(model, *calls):
    ours, theirs = relaxc.InferenceSession(model), onnxruntime.InferenceSession(model)
    for names, feed in calls:
        actual = ours.run(names, feed)
        assert isinstance(actual, list)
        for got, wanted in zip(actual, theirs.run(names, feed), strict=True):
            assert type(got) is type(wanted)
            np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.fixture
def compilations(monkeypatch):
    calls, original = [], CompiledModel._compile
    monkeypatch.setattr(CompiledModel, "_compile", lambda *args: calls.append(args) or original(*args))
    return calls


def test_it_describes_a_model_as_onnx_runtime_does(tmp_path):
    (tmp_path / "model").write_bytes(content(MODEL))
    ours, theirs = relaxc.InferenceSession(tmp_path / "model"), onnxruntime.InferenceSession(tmp_path / "model")
    for method in ["get_inputs", "get_outputs", "get_overridable_initializers"]:
        actual, expected = ([(x.name, x.type, x.shape) for x in getattr(s, method)()] for s in (ours, theirs))
        assert actual == expected
    for name, value in vars(ours.get_modelmeta()).items():
        assert value == getattr(theirs.get_modelmeta(), name)
    assert ours.get_providers() == ["CPUExecutionProvider"]


def test_outputs_are_chosen_by_name_and_inputs_may_be_lists_or_strided(compilations):
    strided = {"ids": [1, 2, 3], "x": np.arange(12, dtype="float32").reshape(3, 4).T}
    assert_runs_alike(content(MODEL), (None, FEED), ([], FEED), (["same", "y"], strided), (["y", "y"], FEED))
    assert len(compilations) == 1


def test_an_initializer_that_is_an_input_can_be_overridden(compilations):
    feeds = [FEED | {"scale": np.float32([7, 8, k])} for k in range(3)]
    assert_runs_alike(content(MODEL), *((None, feed) for feed in [*feeds, FEED]))
    assert len(compilations) == 2


def test_dimensions_that_share_a_name_may_differ(compilations):
    model = content("g (float[n] a, float[n] b) => (float[?] y) { y = Concat <axis = 0> (a, b) }")
    feeds = [{"a": np.ones(a, "float32"), "b": np.zeros(b, "float32")} for a, b in [(2, 2), (1, 3), (4, 2), (5, 5)]]
    assert_runs_alike(model, *((None, feed) for feed in feeds))
    assert len(compilations) == 2


def test_ranks_may_be_undeclared_or_depend_on_extents():
    calls = [(None, {"x": np.ones(shape, "float32")}) for shape in [(2, 1), (1, 1), (3, 4)]]
    assert_runs_alike(content("g (float[n, m] x) => (float[] y) { y = Squeeze (x) }"), *calls)
    assert_runs_alike(content("g (float[] x) => (float[] y) { y = Neg (x) }"), *calls, (None, {"x": np.float32([1])}))


def test_a_sequence_is_a_list():
    model = content("g (float[2, n] x) => (seq(float[1, n]) y) { y = SplitToSequence (x) }")
    assert_runs_alike(model, (None, {"x": FEED["x"]}))
    assert relaxc.InferenceSession(model).get_outputs()[0].type == "seq(tensor(float))"


def test_results_have_memory_of_their_own():
    model = content(
        "g (float[n] x) => (float[n] a, float[n] b, float[n] c) { a = Identity (x) b = Neg (x) c = Identity (b) }"
    )
    x, run = np.float32([1, 2]), relaxc.InferenceSession(model).run
    a, b, c = run(None, {"x": x})
    a += 1
    b += 1
    run(None, {"x": x * 9})
    assert [each.tolist() for each in (x, a, b, c)] == [[1, 2], [2, 3], [0, -1], [-1, -2]]


def test_bfloat16_goes_in_and_out():
    x = np.array([[1.5, -3], [2e30, 0]], ml_dtypes.bfloat16).T
    [y] = relaxc.InferenceSession(content("g (bfloat16[n, 2] x) => (bfloat16[n, 2] y) { y = Neg (x) }")).run(
        None, {"x": x}
    )
    assert (y.dtype, y.tolist()) == (x.dtype, (-x).tolist())


def test_options_and_providers():
    options = relaxc.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    with pytest.warns(UserWarning, match="'CUDAExecutionProvider' is not available"):
        made = relaxc.InferenceSession(content(MODEL), options, [("CUDAExecutionProvider", {}), "CPUExecutionProvider"])
    assert made._engine._as_declared.threads == 1
    with pytest.raises(AttributeError):
        options.intra_op_threads = 2


def test_many_threads_can_run_one_session():
    run = relaxc.InferenceSession(content(MODEL)).run
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda k: run(["y"], FEED | {"scale": np.float32([k] * 3)})[0][0, 0], range(40))
    assert list(results) == list(range(40))


def test_bad_calls_say_what_is_wrong():
    run = relaxc.InferenceSession(content(MODEL)).run
    with pytest.raises(ValueError, match=r"required inputs \['ids'\] are missing"):
        run(None, {"x": FEED["x"]})
    for code, message, names, changes in [
        ("invalid-argument", "no output `z`; it has: y, shape, same", ["z"], {}),
        ("invalid-argument", "no input `z`", None, {"z": FEED["x"]}),
        ("dtype-mismatch", "`x` must have dtype float32", None, {"x": np.ones((2, 3))}),
        ("dtype-mismatch", "`x`", None, {"x": np.array([["a"]])}),
        ("type-mismatch", "`x`", None, {"x": None}),
        ("rank-mismatch", "`x` must have rank 2", None, {"x": np.ones(3, "float32")}),
        ("shape-mismatch", "`x` must have extent 3", None, {"x": np.ones((2, 4), "float32")}),
    ]:
        with raises(code, message):
            run(names, FEED | changes)
    with raises("invalid-argument", "a path or bytes, not int"):
        relaxc.InferenceSession(3)
    with raises("invalid-model", "not an ONNX model"):
        relaxc.InferenceSession(b"")


def test_the_backend_runs_models_and_nodes():
    model = onnx.ModelProto.FromString(content(MODEL))
    assert onnx_backend.prepare(model).run(list(FEED.values()))["shape"].tolist() == [2, 3]
    assert onnx_backend.run_model(model, FEED)[0].tolist() == [[1, 2, 3]] * 2
    clip = helper.make_node("Clip", ["x", "", "most"], ["y"])
    assert onnx_backend.run_node(clip, [np.float32([1, 5]), np.float32(2)])[0].tolist() == [1, 2]
    assert (onnx_backend.supports_device("CPU"), onnx_backend.supports_device("CUDA:0")) == (True, False)
    with raises("unsupported", "not on `CUDA`"):
        onnx_backend.prepare(model, "CUDA")


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_long_compilation_shows_progress_only_on_a_terminal(is_terminal, tmp_path):
    # The compilation lasts for as long as nothing reads the pipe that stands in the place of its first dump.
    (tmp_path / "model.onnx").write_bytes(content(MODEL))
    os.mkfifo(tmp_path / "000-input.py")
    reader, writer = pty.openpty() if is_terminal else os.pipe()
    command = [sys.executable, "-m", "relaxc", "compile", "model.onnx", "-o", "model.rlx", "--dump-dir", "."]
    process = subprocess.Popen(
        command, stderr=writer, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(Path(relaxc.__file__).parents[1])}
    )
    os.close(writer)
    try:
        if is_terminal:
            assert os.read(reader, 1000).startswith(b"\r\x1b[KCompiling: ")
        else:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(2.5)
        (tmp_path / "000-input.py").read_text()
        assert process.wait() == 0
        assert os.read(reader, 100_000).endswith(b"\r\x1b[K") if is_terminal else not os.read(reader, 1000)
    finally:
        process.kill()
        os.close(reader)
