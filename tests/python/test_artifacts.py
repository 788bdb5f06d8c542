"""Saving, loading and pickling, and the `compile` and `inspect` commands."""

import importlib.util
import json
import multiprocessing
import pickle
import platform
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import ROOT, assert_close, build, parse, raises, random, run_python

import relaxc

WEIGHTS = random(301, 70)
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="names the instruction sets of x86-64")


def reference(x):
    return np.maximum(x.astype("float64") @ WEIGHTS, 0)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """A folder with model.onnx and model.rlx."""
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["p"], name="/layer/MatMul"), helper.make_node("Relu", ["p"], ["y"])],
        "dense",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 301])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["batch", 70])],
        [numpy_helper.from_array(WEIGHTS, "w")],
    )
    folder = tmp_path_factory.mktemp("compiled")
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    relaxc.compile(folder / "model.onnx").save(folder / "model.rlx")
    return folder


@pytest.fixture
def folder(compiled, tmp_path):
    return Path(shutil.copytree(compiled, tmp_path / "copy"))


@pytest.fixture
def command(folder):
    return lambda line: run_python("-m", "relaxc", *line.split(), cwd=folder)


@pytest.mark.parametrize("huge_pages", [False, True])
def test_weights_are_mapped_unless_they_are_to_be_copied(folder, huge_pages):
    exe = relaxc.load(folder / "model.rlx", threads=3, huge_pages=huge_pages)
    assert (str(folder / "model.rlx") in Path("/proc/self/maps").read_text()) != huge_pages
    assert exe.threads == 3
    assert_close(exe(x=random(5, 301)), reference(random(5, 301)))


@pytest.mark.parametrize("threads", [1, 2])
def test_large_weights_are_copied_whole(tmp_path, threads):
    weights = random(3_300_001)
    module = parse(f'@R.function\ndef main(w: R.Tensor({weights.shape}, "float32")):\n    return w')
    relaxc.compile(relaxc.relax.transform.BindParams("main", {"w": weights})(module)).save(tmp_path / "large.rlx")
    exe = relaxc.load(tmp_path / "large.rlx", threads=threads, huge_pages=True)
    np.testing.assert_array_equal(exe().numpy(), weights)


def test_the_same_model_gives_the_same_bytes_in_any_process_and_folder(folder, command):
    expected = (folder / "model.rlx").read_bytes()
    assert command("compile model.onnx -o again.rlx").returncode == 0
    relaxc.load(expected).save(folder / "resaved.rlx")
    assert (folder / "again.rlx").read_bytes() == (folder / "resaved.rlx").read_bytes() == expected


def test_replacing_the_file_does_not_disturb_whoever_has_loaded_it(folder):
    exe = relaxc.load(folder / "model.rlx")
    build("@R.function\ndef main():\n    return R.const(1)").save(folder / "model.rlx")
    assert_close(exe(random(2, 301)), reference(random(2, 301)))
    assert relaxc.load(folder / "model.rlx")().numpy() == 1


@pytest.mark.parametrize("is_killed", [False, True], ids=["disk-full", "killed"])
def test_a_write_that_is_cut_short_leaves_the_old_file(folder, is_killed):
    (folder / "old.rlx").write_text("old")
    program = f"""if True:
        import resource, signal, relaxc
        signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if is_killed else "SIG_IGN"})
        exe = relaxc.load("model.rlx")
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        exe.save("old.rlx")"""
    result = run_python("-c", program, cwd=folder)
    assert (folder / "old.rlx").read_text() == "old"
    if is_killed:
        assert result.returncode == -signal.SIGXFSZ
    else:
        assert "old.rlx: error[io]: cannot write the file" in result.stderr
        assert not list(folder.glob("*.tmp"))


def test_a_function_may_write_to_a_mapped_constant_without_harm_to_the_file(folder):
    relaxc.register_global_func("test.overwrite", lambda x: x.copyfrom(np.zeros(2, "int32")), override=True)
    text = '@R.function(pure=False)\ndef main():\n    return R.call_packed("test.overwrite", R.const([1, 2]))'
    build(text).save(folder / "writes.rlx")
    assert relaxc.load(folder / "writes.rlx")().numpy().tolist() == [0, 0]
    relaxc.load(folder / "writes.rlx", verify_weights=True)


def flipped(content, position):
    changed = bytearray(content)
    changed[position] ^= 0x10
    return changed


def test_damage_to_any_byte_is_noticed():
    exe = build('@R.function\ndef main(x: R.Tensor((2,), "int32")):\n    return x + R.const([1, 2])')
    content = exe.__getstate__()[0]
    for position in range(len(content)):
        with raises("(invalid|incompatible)-artifact", ""):
            relaxc.load(flipped(content, position), verify_weights=True)
        with raises("invalid-artifact", "truncated" if position >= 8 else "not a relaxc artifact"):
            relaxc.load(content[:position])
    with raises("invalid-artifact", "stray bytes after its end"):
        relaxc.load(content + b"\n")


def test_weights_are_read_only_on_request(folder, command):
    (folder / "model.rlx").write_bytes(flipped((folder / "model.rlx").read_bytes(), -100))
    relaxc.load(folder / "model.rlx")
    for line in ["inspect", "run"]:
        result = command(f"{line} model.rlx --verify-weights")
        assert result.returncode == 1
        assert 'model.rlx: error[invalid-artifact]: the artifact is damaged: section "WGHT"' in result.stderr


def test_files_of_the_wrong_kind(folder):
    content = (folder / "model.rlx").read_bytes()
    with raises("incompatible-artifact", "version 2 of the format"):
        relaxc.load(content[:8] + b"\x02" + content[9:])
    with raises("invalid-artifact", "not a relaxc artifact.*relaxc compile"):
        relaxc.load(folder / "model.onnx")
    with raises("invalid-argument", "compiled artifact.*relaxc.load"):
        relaxc.compile(folder / "model.rlx")
    with raises("io", "No such file"):
        relaxc.load(folder / "absent.rlx")
    with raises("invalid-argument", "a path or bytes, not int"):
        relaxc.load(3)
    with raises("invalid-argument", "not NoneType"):
        relaxc.load(content).save(None)


@on_x86
def test_a_cpu_without_the_features_is_refused(command, monkeypatch):
    assert command("compile model.onnx --target x86-64-v3 -o wide.rlx").returncode == 0
    assert command("compile model.onnx --target aarch64 -o arm.rlx").returncode == 0
    assert "error[incompatible-artifact]: the code is for aarch64" in command("run arm.rlx").stderr
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-AVX2")
    result = command("run wide.rlx")
    assert result.returncode == 1
    assert "the code is for x86-64-v3, but this machine lacks" in result.stderr
    assert "avx2" in result.stderr
    assert "which this machine cannot run" in command("inspect wide.rlx").stdout
    assert command("run model.onnx").returncode == 0


def test_run_and_bench_take_an_artifact(folder, command):
    np.save(folder / "x.npy", random(3, 301))
    assert command("run model.rlx --input x=x.npy -o out.npz --huge-pages").returncode == 0
    with np.load(folder / "out.npz") as saved:
        np.testing.assert_allclose(saved["y"], reference(random(3, 301)), atol=1e-5)
    assert command("run model.rlx --dim batch=4").stdout == command("run model.onnx --dim batch=4").stdout
    profile = command("bench model.rlx --dim batch=400 --profile").stdout
    assert profile.startswith("loaded in")
    assert "model.onnx: node" in profile


def test_inputs_are_generated_from_formulas_in_the_signature(folder, command):
    text = """
        @R.function
        def main(t: R.Tuple(R.Shape(["n"]), R.Prim(value="m")), x: R.Tensor(("n * 2 + m // 2",), "int8")):
            return R.shape_of(x), t[1]
        """
    build(text).save(folder / "formula.rlx")
    assert command("run formula.rlx --dim n=3 --dim m=5").stdout == "output0: [8]\noutput1: 5\n"


def test_dim_fixes_a_dimension(folder, command):
    assert command("compile model.onnx --dim batch=2 -o fixed.rlx --dump-dir dump").returncode == 0
    assert list((folder / "dump").glob("*.s"))
    exe = relaxc.load(folder / "fixed.rlx")
    assert_close(exe(random(2, 301)), reference(random(2, 301)))
    with raises("shape-mismatch", "must have extent 2"):
        exe(random(3, 301))


def test_inspect(command):
    assert 'takes   x: R.Tensor((batch, 301), "float32")' in command("inspect model.rlx").stdout
    report = json.loads(command("inspect model.rlx --format json").stdout)
    assert (report["format_version"], report["producer"]) == (1, f"relaxc {relaxc.__version__}")
    assert report["sections"][-1]["tag"] == "WGHT"
    assert report["sections"][-1]["offset"] % 4096 == 0
    (main,) = report["functions"]
    described = [(each["name"], each["shape"], each["device"]) for each in [*main["parameters"], main["result"]]]
    assert described == [("x", ["batch", 301], "cpu"), ("y", ["batch", 70], "cpu")]
    assert "version1.relay" in command(f"inspect {ROOT}/tests/artifacts/version1.rlx").stdout


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("compile model.onnx", 2, "--output is required"),
        ("compile model.onnx -o ./model.onnx", 1, "would replace the file that it is made from"),
        ("compile model.onnx -o out.rlx --dim bach=1", 1, "`bach`"),
        ("compile model.rlx -o out.rlx", 1, "this is a compiled artifact"),
        ("inspect model.onnx", 1, "model.onnx: error[invalid-artifact]: not a relaxc artifact"),
        ("run model.rlx --target x86-64", 1, "compiled already"),
        ("run model.onnx --verify-weights", 1, "only an artifact"),
    ],
)
def test_errors(command, line, status, message):
    result = command(line)
    assert result.returncode == status
    assert message in result.stderr


def test_a_pickle_holds_all_that_it_needs(folder):
    exe = relaxc.load(folder / "model.rlx", threads=3)
    pickled = pickle.dumps((exe, exe["main"]))
    assert len(pickled) < 1.1 * (folder / "model.rlx").stat().st_size
    (folder / "model.rlx").unlink()
    copy, function = pickle.loads(pickled)
    assert copy.threads == 3
    for each in [copy, function]:
        assert_close(pickle.loads(pickle.dumps(each(random(2, 301)))), reference(random(2, 301)))


def test_a_pool_of_processes_returns_results_and_errors(folder):
    exe = relaxc.load(folder / "model.rlx")
    batches = [random(rows, 301) for rows in range(4)]
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        for x, y in zip(batches, pool.map(exe, batches), strict=True):
            assert_close(y, reference(x))
        with raises("shape-mismatch", "301") as caught:
            pool.apply(exe, [random(1, 2)])
    assert caught.value.code == "shape-mismatch"


@pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="Ray is not installed")
def test_the_ray_example():
    result = run_python(ROOT / "examples" / "ray_batches.py")
    assert result.returncode == 0, result.stderr
    assert "8 batches ran in 2 workers" in result.stdout


@on_x86
def test_python_compiles_for_a_machine_that_this_is_not(compiled, tmp_path):
    executable = relaxc.compile(compiled / "model.onnx", "aarch64")
    executable.save(tmp_path / "python.rlx")
    run_python("-m", "relaxc", "compile", compiled / "model.onnx", "-o", tmp_path / "cli.rlx", "--target", "aarch64")
    assert (tmp_path / "python.rlx").read_bytes() == (tmp_path / "cli.rlx").read_bytes()
    with pytest.raises(relaxc.Error, match="aarch64"):
        executable(random(2, 301))
