"""The `run`, `bench` and `print --passes` commands."""

import json

import numpy as np
import pytest
from support import parse, random, run_python

import relaxc

PROGRAM = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor(("n", 3), "float32"), y: R.Tensor(("n", "m"), "float32")):
        return R.matmul(R.permute_dims(x), y), R.shape_of(y)

    @R.function
    def twice(x: R.Tensor(dtype="int16", ndim=3)):
        return x + x
"""


@pytest.fixture
def relaxc_command(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    return lambda line: run_python("-m", "relaxc", *line.split(), cwd=tmp_path)


def test_run_reads_npy_and_writes_npz(relaxc_command, tmp_path):
    x, y = random(5, 3), random(5, 2)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", y)
    result = relaxc_command("run --input x=x.npy --input y=y.npy program.py -o out.npz --threads 1")
    assert (result.returncode, result.stderr) == (0, "")
    assert "output0: float32 (3, 2) [[" in result.stdout
    with np.load(tmp_path / "out.npz") as saved:
        np.testing.assert_allclose(saved["output0"], x.T @ y, rtol=1e-5)
        assert saved["output1"].tolist() == [5, 2]


def test_npy_of_either_order_and_endianness(relaxc_command, tmp_path):
    x = random(2, 3, 4, dtype="int16")
    np.save(tmp_path / "x.npy", np.asfortranarray(x.astype(">i2")))
    assert relaxc_command("run program.py --function twice --input x=x.npy -o out.npz").returncode == 0
    with np.load(tmp_path / "out.npz") as saved:
        np.testing.assert_array_equal(saved["output0"], x + x)


def test_missing_inputs_are_generated_and_announced(relaxc_command, tmp_path):
    np.save(tmp_path / "x.npy", random(5, 3))
    result = relaxc_command("run program.py --input x=x.npy")
    assert "`m` is taken to be 1" in result.stderr
    assert "generated `y`, a tensor of float32 with shape (5, 1)" in result.stderr
    assert "output1: [4, 7]" in relaxc_command("run program.py --dim n=4 --dim m=7").stdout


def test_bench_with_a_profile_and_dumps(relaxc_command, tmp_path):
    result = relaxc_command("bench program.py --dim n=400 --dim m=700 --profile --trace t.json --dump-dir dump")
    assert result.returncode == 0
    assert all(word in result.stdout for word in ["compiled in", "main: median", "matmul", "GFLOP/s", "GB/s"])
    (product,) = [e for e in json.loads((tmp_path / "t.json").read_text())["traceEvents"] if "matmul" in e["name"]]
    assert product["args"]["operations"] == 2 * 400 * 700 * 3
    assert product["args"]["bytes"] == 4 * (400 * 3 + 400 * 700 + 3 * 700)
    assert product["dur"] > 0
    assert {path.suffix for path in (tmp_path / "dump").iterdir()} == {".py", ".plan", ".ll", ".s"}


def test_a_profile_does_not_count_the_padding_that_is_skipped(relaxc_command, tmp_path):
    (tmp_path / "dilated.py").write_text("""
@R.function
def main(x: R.Tensor((1, "n", 32), "float32"), w: R.Tensor((16, 32, 3), "float32")):
    return R.nn.conv1d(x, w, padding=9, dilation=9, data_layout="NWC")
""")
    assert relaxc_command("bench dilated.py --dim n=10 --trace t.json").returncode == 0
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    # The middle tap meets all ten positions, and each of the others one.
    assert sum(event["args"]["operations"] for event in events) == 2 * 16 * 32 * 12


def test_binding_parameters(relaxc_command, tmp_path):
    x, y = random(5, 3), random(5, 2)
    np.save(tmp_path / "y.npy", y)
    printed = relaxc_command("print program.py --passes BindParams --input y=y.npy --with-constants").stdout
    assert 'def main(x: R.Tensor((5, 3), "float32"))' in printed
    np.testing.assert_allclose(relaxc.compile(parse(printed))(x)[0].numpy(), x.T @ y, rtol=1e-5)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("run absent.onnx", 1, "absent.onnx: error[io]: cannot open the file: No such file"),
        ("run .", 1, "error[invalid-model]: this folder holds no language model"),
        ("run program.py --input x=program.py", 1, "program.py: error[invalid-npy]"),
        ("run program.py --input x=cut.npy", 1, "too short for shape (5, 3)"),
        ("run program.py --input z=x.npy", 1, "no parameter `z`"),
        ("run program.py --dim k=1", 1, "no dimension `k`"),
        ("run program.py --input x=x.npy --dim n=2", 1, "`n` is set to 2, but the inputs make it 5"),
        ("run program.py --function twice", 1, "`x` cannot be generated"),
        ("run program.py --function thrice", 1, "the public functions are: main, twice"),
        ("run program.py --target pentium", 1, "no target `pentium`"),
        ("run program.py -o absent/out.npz", 1, "error[io]: cannot create"),
        ("print program.py --passes FuseOp", 1, "did you mean `FuseOps`"),
        ("run program.py --dim n", 2, "NAME=N"),
        ("run program.py --dim n=-1", 2, "NAME=N"),
        ("bench program.py --threads 0", 2, "--threads"),
    ],
)
def test_errors(relaxc_command, tmp_path, line, status, message):
    np.save(tmp_path / "x.npy", random(5, 3))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-1])
    result = relaxc_command(line)
    assert result.returncode == status
    assert message in result.stderr
