"""The `compare` command."""

import re
import shlex
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import ONE_KERNEL, ROOT, build, random, run_python

WEIGHTS = random(512, 256)
NATIVE = ROOT / "build" / "dev" / "relaxc"


def value(name, shape=None, dtype=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def save(path, nodes, inputs, outputs, ir_version=8, **weights):
    initializers = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "graph", inputs, outputs, initializers)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=ir_version), path)


@pytest.fixture
def command(tmp_path):
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"]), helper.make_node("Greater", ["y", "zero"], ["is_above"])]
    outputs = [value("y"), value("is_above", dtype=TensorProto.BOOL)]
    save(tmp_path / "model.onnx", nodes, [value("x", ["n", 512])], outputs, w=WEIGHTS, zero=np.float32(0))
    return lambda line: run_python("-m", "relaxc", *shlex.split(line), cwd=tmp_path)


def numbers(pattern, text):
    return [float(each) for each in re.search(pattern, text).groups()]


def test_the_errors_are_those_that_numpy_finds(command, tmp_path):
    np.save(tmp_path / "x.npy", x := random(9, 512))
    result = command("compare model.onnx --input x=x.npy --quantize q4 -o ours.npz --threads 2")
    assert (result.returncode, result.stderr) == (0, "")
    with np.load(tmp_path / "ours.npz") as saved:
        ours, exact = saved["y"].astype("float64").ravel(), (x.astype("float64") @ WEIGHTS).ravel()
    largest, relative, cosine = numbers(
        r"y: float32 \(9, 256\), largest error (\S+), relative error (\S+), cosine (\S+)\n", result.stdout
    )
    norm = np.linalg.norm
    assert largest == pytest.approx(np.abs(ours - exact).max(), rel=0.005)
    assert relative == pytest.approx(norm(ours - exact) / norm(exact), rel=0.005)
    assert cosine == pytest.approx(ours @ exact / norm(ours) / norm(exact), abs=1e-6)
    assert (
        f"is_above: bool (9, 256), different in {np.sum((ours > 0) != (exact > 0))} of 2304 elements" in result.stdout
    )

    def median(engine):
        number, unit = re.search(rf"{engine}: median (\S+) (\w+), .* on 2 threads\n", result.stdout).groups()
        return float(number) * {"µs": 1e-6, "ms": 1e-3, "s": 1}[unit]

    (speed_up,) = numbers(r"speed-up: (\S+)x", result.stdout)
    assert speed_up == pytest.approx(median(r"ONNX Runtime \S+") / median("relaxc, q4"), rel=0.02, abs=0.01)


def test_inputs_are_made_as_run_makes_them(command, tmp_path):
    compared, ran = (command(f"{name} model.onnx --dim n=3 -o {name}.npz") for name in ["compare", "run"])
    assert compared.stderr == ran.stderr == "note: generated `x`, a tensor of float32 with shape (3, 512)\n"
    assert (tmp_path / "compare.npz").read_bytes() == (tmp_path / "run.npz").read_bytes()
    assert numbers(r"relative error (\S+),", compared.stdout)[0] < 1e-6
    assert "is_above: bool (3, 256), equal" in compared.stdout


def test_a_sequence_and_values_that_are_not_finite(command, tmp_path):
    nodes = [helper.make_node("Neg", ["x"], ["y"]), helper.make_node("SequenceConstruct", ["x", "y"], ["both"])]
    both = helper.make_tensor_sequence_value_info("both", TensorProto.FLOAT, None)
    save(tmp_path / "odd.onnx", nodes, [value("x", [4])], [both])
    np.save(tmp_path / "x.npy", np.array([np.nan, np.inf, -np.inf, 1], "float32"))
    printed = command("compare odd.onnx --input x=x.npy").stdout
    assert printed.startswith("both_0: float32 (4,), equal\nboth_1: float32 (4,), equal\n")


def test_a_nan_in_only_one_engine_is_told(command, tmp_path):
    """All but the first row of weights are too small for float16, so an infinity meets zero."""
    save(
        tmp_path / "tiny.onnx",
        [helper.make_node("MatMul", ["x", "w"], ["y"])],
        [value("x", [1, 512])],
        [value("y")],
        w=np.where(np.arange(512)[:, None] == 0, 1, np.full((512, 256), 1e-12, "float32")),
    )
    np.save(tmp_path / "x.npy", np.full((1, 512), np.inf, "float32"))
    printed = command("compare tiny.onnx --input x=x.npy --quantize float16").stdout
    assert printed.startswith("y: float32 (1, 256), different by a NaN or an infinity in 256 of 256 elements\n")


def test_what_is_not_onnx_is_refused(command, tmp_path):
    (tmp_path / "script.py").write_text(ONE_KERNEL)
    build(ONE_KERNEL).save(tmp_path / "model.rlx")
    (tmp_path / "folder").mkdir()
    for name in ["script.py", "model.rlx", "folder"]:
        result = command(f"compare {name}")
        assert result.returncode == 1
        assert f"{name}: error[invalid-argument]: this is not an ONNX model" in result.stderr


def test_a_model_that_only_relaxc_runs(command, tmp_path):
    save(tmp_path / "late.onnx", [helper.make_node("Neg", ["x"], ["y"])], [value("x", [4])], [value("y")], 99)
    result = command("compare late.onnx")
    assert (result.returncode, result.stdout) == (1, "")
    assert re.search("late.onnx: error.unsupported.: ONNX Runtime cannot run the model: .*IR version", result.stderr)


def test_without_onnx_runtime(command, tmp_path):
    program = "import sys; sys.modules['onnxruntime'] = None; from relaxc.__main__ import main; main()"
    result = run_python("-c", program, "compare", "model.onnx", cwd=tmp_path)
    assert result.returncode == 1
    assert "`compare` needs ONNX Runtime" in result.stderr
    assert "pip install onnxruntime" in result.stderr


@pytest.mark.skipif(not NATIVE.exists(), reason="`make build` has not been run")
def test_the_native_command_says_what_to_run(command, tmp_path):
    assert "compare" in subprocess.check_output([NATIVE, "--help"], text=True)
    (tmp_path / "model.onnx").rename(tmp_path / "it's a $model.onnx")
    words = ["compare", "it's a $model.onnx", "--dim", "n=2"]
    result = subprocess.run([NATIVE, *words], capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 1
    line = re.search("run: python -m relaxc (.*)", result.stderr)[1]
    assert shlex.split(line) == words
    assert "speed-up" in command(line).stdout
