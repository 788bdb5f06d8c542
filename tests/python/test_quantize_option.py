"""`--quantize` and `quantize=`, wherever a model is compiled."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import raises, random, run_python

import relaxc

WEIGHTS = random(512, 256)
X = random(3, 512)
EXACT = X.astype("float64") @ WEIGHTS
HALVED = X.astype("float64") @ WEIGHTS.astype("float16")


def distance(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.fixture
def model(tmp_path):
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["y"])],
        "dense",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 512])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["batch", 256])],
        [numpy_helper.from_array(WEIGHTS, "w")],
    )
    path = tmp_path / "model.onnx"
    path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString())
    return path


@pytest.fixture
def command(model):
    return lambda line: run_python("-m", "relaxc", *line.split(), cwd=model.parent)


@pytest.mark.parametrize(("mode", "bits"), [("float16", 11), ("int8", 7), ("q8", 7), ("q4", 4)])
def test_the_command_and_python_round_alike(model, command, tmp_path, mode, bits):
    assert command(f"compile model.onnx -o cli.rlx --quantize {mode}").returncode == 0
    exe = relaxc.compile(model, quantize=mode)
    exe.save(tmp_path / "python.rlx")
    assert (tmp_path / "cli.rlx").read_bytes() == (tmp_path / "python.rlx").read_bytes()
    assert 2.0 ** -(bits + 3) < distance(exe(X).numpy(), EXACT) < 2.0 ** -(bits - 1)


def test_run_and_bench(command, tmp_path):
    np.save(tmp_path / "x.npy", X)
    for name in ["run", "bench"]:
        assert command(f"{name} model.onnx --input x=x.npy --quantize float16 -o {name}.npz").returncode == 0
        with np.load(tmp_path / f"{name}.npz") as saved:
            assert distance(saved["y"], HALVED) < 1e-6


def test_a_session_caches_each_mode_apart(model, tmp_path, monkeypatch):
    monkeypatch.setenv("RELAXC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("RELAXC_CACHE_MB")
    with relaxc.transform.PassContext():  # Without the instrument of the other tests, which would bypass the cache.
        for mode, expected in [(None, EXACT), ("float16", HALVED)] * 2:
            (y,) = relaxc.InferenceSession(model, relaxc.SessionOptions(quantize=mode)).run(None, {"x": X})
            assert distance(y, expected) < 1e-6
    assert len(list((tmp_path / "cache").iterdir())) == 2


def test_errors(model, command, tmp_path):
    relaxc.compile(model).save(tmp_path / "model.rlx")
    for line, message in [
        ("run model.rlx --quantize int8", "compiled already, so it takes no `--quantize`"),
        ("bench model.rlx --quantize q4", "compiled already, so it takes no `--quantize`"),
        ("compile model.rlx -o out.rlx --quantize q4", "this is a compiled artifact"),
        ("compile model.onnx -o out.rlx --quantize small", "the choices are: float16, int8, q8, q4"),
    ]:
        result = command(line)
        assert result.returncode == 1
        assert message in result.stderr
    for mode, message in [("int4", "no quantisation `int4`"), ("", "no quantisation ``"), (True, "not bool")]:
        with raises("invalid-argument", message):
            relaxc.compile(model, quantize=mode)
        with raises("invalid-argument", message):
            relaxc.InferenceSession(model, relaxc.SessionOptions(quantize=mode))
