"""Artifacts with code for several targets."""

import json
import pickle
import platform
import subprocess

import numpy as np
import pytest
from support import ROOT, assert_close, build, parse, raises, random, require_target, run_python
from test_convolutions import convolve, network, weight

import relaxc

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="names the instruction sets of x86-64")

LEVELS = ["x86-64", "x86-64-v3", "x86-64-v4"]
# What GLIBC_TUNABLES has to hide for each to be the best that is left.
HIDDEN = {"x86-64": "-AVX2", "x86-64-v3": "-AVX512F", "x86-64-v4": ""}

FIRST, SECOND = random(301, 400) / 16, random(400, 160) / 16
DENSE, POINTWISE, DEPTHWISE = weight(96, 64, 3, 3), weight(80, 96, 1, 1), weight(80, 1, 3, 3)


def dense():
    text = """
        @R.function
        def main(x: R.Tensor(("n", 301), "float32"), a: R.Tensor((301, 400), "float32"),
                 b: R.Tensor((400, 160), "float32")):
            return R.matmul(R.nn.relu(R.matmul(x, a)), b)
        """
    return relaxc.relax.transform.BindParams("main", {"a": FIRST, "b": SECOND})(parse(text))


def dense_in_numpy(x):
    return np.maximum(x.astype("float64") @ FIRST, 0) @ SECOND


def convolutional():
    """For an image of this size, narrow vectors alone would get larger Winograd tiles than wide ones."""
    body = "return R.nn.conv2d(R.nn.conv2d(R.nn.conv2d(x, a, padding=1), b), c, padding=1, groups=80)"
    return network(64, body, image="8, 8", a=DENSE, b=POINTWISE, c=DEPTHWISE)


def convolutional_in_numpy(x):
    return convolve(convolve(convolve(x, DENSE, 1, (1,) * 4), POINTWISE), DEPTHWISE, 1, (1,) * 4, 80)


MODELS = {
    "dense": (dense, dense_in_numpy, random(19, 301)),
    "convolutional": (convolutional, convolutional_in_numpy, random(2, 64, 8, 8)),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Has an artifact of each model for all four bases."""
    folder = tmp_path_factory.mktemp("targets")
    for name, (make, _, x) in MODELS.items():
        relaxc.compile(make(), ["x86-64-v4", "aarch64", "x86-64", "x86-64-v3"]).save(folder / f"{name}.rlx")
        np.save(folder / f"{name}.npy", x)
    (folder / "dense.py").write_text(dense().script(show_meta=True))
    return folder


@pytest.fixture
def command(folder):
    return lambda line: run_python("-m", "relaxc", *line.split(), cwd=folder)


def report_of(path):
    return json.loads(run_python("-m", "relaxc", "inspect", path, "--format", "json").stdout)


def targets_of(path):
    return [target["name"] for target in report_of(path)["targets"]]


def section(path, tag):
    (found,) = [each for each in report_of(path)["sections"] if each["tag"] == tag]
    return found


def leave_only(level, monkeypatch):
    require_target(level)
    monkeypatch.setenv("GLIBC_TUNABLES", f"glibc.cpu.hwcaps={HIDDEN[level]}")


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("level", LEVELS)
def test_the_best_that_the_machine_has_is_run(folder, command, monkeypatch, model, level):
    leave_only(level, monkeypatch)
    assert (
        run_python("-c", f"import relaxc; print(relaxc.load('{model}.rlx').target)", cwd=folder).stdout == f"{level}\n"
    )
    assert command(f"run {model}.rlx --input x={model}.npy -o out.npz").returncode == 0
    _, reference, x = MODELS[model]
    with np.load(folder / "out.npz") as saved:
        np.testing.assert_allclose(saved["output0"], reference(x), rtol=1e-5, atol=1e-5)


@pytest.mark.skipif(not (ROOT / "build/dev/librelaxc_runtime.so").exists(), reason="`make build` has not been run")
def test_the_c_library_chooses_too(folder, tmp_path, monkeypatch):
    require_target("x86-64-v3")
    library = ROOT / "build" / "dev"
    link = [f"-L{library}", f"-Wl,-rpath,{library}", "-lrelaxc_runtime"]
    subprocess.run(
        ["cc", f"-I{ROOT}/include", ROOT / "tests/aarch64/call.c", *link, "-o", tmp_path / "call"], check=True
    )
    x, results = np.load(folder / "dense.npy"), {}
    for level in LEVELS[:2]:
        leave_only(level, monkeypatch)
        output = subprocess.check_output([tmp_path / "call", folder / "dense.rlx", "19,301"], input=x.tobytes())
        results[level] = np.frombuffer(output, "float32")
        np.testing.assert_allclose(results[level], dense_in_numpy(x).ravel(), rtol=1e-5, atol=1e-5)
    # Only one of them fuses multiplying with adding.
    assert not np.array_equal(*results.values())


@pytest.mark.parametrize("model", MODELS)
def test_the_weights_are_stored_once(folder, tmp_path, model):
    relaxc.compile(MODELS[model][0](), "x86-64-v4").save(tmp_path / "alone.rlx")
    assert targets_of(folder / f"{model}.rlx") == [*LEVELS, "aarch64"]
    assert section(folder / f"{model}.rlx", "WGHT")["size"] < 1.02 * section(tmp_path / "alone.rlx", "WGHT")["size"]


@pytest.mark.parametrize("mode", ["float16", "int8", "q8", "q4"])
def test_so_are_quantised_weights(tmp_path, mode):
    alone = relaxc.compile(dense(), "x86-64", quantize=mode)
    alone.save(tmp_path / "alone.rlx")
    targets = "x86-64,x86-64-v3,x86-64-v3+avxvnni,x86-64-v4+avx512vnni,aarch64+dotprod+i8mm"
    several = relaxc.compile(dense(), targets, quantize=mode)
    several.save(tmp_path / "several.rlx")
    assert section(tmp_path / "several.rlx", "WGHT")["size"] < 1.1 * section(tmp_path / "alone.rlx", "WGHT")["size"]
    x = random(5, 301)
    exact = dense_in_numpy(x)
    errors = [np.linalg.norm(each(x).numpy() - exact) for each in [alone, several]]
    assert errors[1] == pytest.approx(errors[0], rel=0.05)


def test_weights_that_differ_are_kept_for_each(tmp_path, monkeypatch):
    """An instrument may treat the targets differently. Here only the last gets Winograd's weights."""
    runs = []

    @relaxc.instrument.pass_instrument
    class OnlyOnce:
        def should_run(self, mod, info):
            if info.name == "ApplyWinograd":
                runs.append(info)
            return info.name != "ApplyWinograd" or len(runs) == 1

    with relaxc.transform.PassContext(instruments=[OnlyOnce()]):
        relaxc.compile(convolutional(), LEVELS[:2]).save(tmp_path / "both.rlx")
    assert section(tmp_path / "both.rlx", "WGHT")["size"] > DENSE.nbytes * (1 + 16 / 9)
    np.save(tmp_path / "x.npy", x := random(1, 64, 8, 8))
    for level in LEVELS[:2]:
        leave_only(level, monkeypatch)
        run_python("-m", "relaxc", "run", "both.rlx", "--input", "x=x.npy", "-o", f"{level}.npz", cwd=tmp_path)
        with np.load(tmp_path / f"{level}.npz") as saved:
            np.testing.assert_allclose(saved["output0"], convolutional_in_numpy(x), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("targets", ["x86-64", "x86-64,aarch64"])
def test_equal_constants_of_one_target_stay_apart(targets):
    relaxc.register_global_func("test.clear", lambda x: x.copyfrom(np.zeros(2, "int32")), override=True)
    text = """
        @R.function(pure=False)
        def main():
            _ = R.call_packed("test.clear", R.const([1, 2]))
            return R.const([1, 2])
        """
    assert build(text, target=targets)().numpy().tolist() == [1, 2]


def test_neither_order_nor_spelling_nor_repetition_changes_the_file(folder, command):
    expected = (folder / "dense.rlx").read_bytes()
    for targets in [
        "aarch64, x86-64-v3 ,x86-64-v4,x86-64,aarch64",
        ("llvm -mcpu=x86-64-v3", "x86-64,x86-64-v4", "aarch64"),
    ]:
        relaxc.compile(dense(), targets).save(folder / "again.rlx")
        assert (folder / "again.rlx").read_bytes() == expected
    for name, targets in [
        ("a", "x86-64-v3,x86-64"),
        ("b", "x86-64,x86-64-v3,x86-64"),
        ("c", "x86-64"),
        ("d", "x86-64,x86-64"),
    ]:
        assert command(f"compile dense.py -o {name}.rlx --target {targets}").returncode == 0
    a, b, c, d = ((folder / f"{name}.rlx").read_bytes() for name in "abcd")
    assert a == b != c == d


def test_extensions_of_no_use_add_no_target(folder, command):
    targets = "x86-64-v3,x86-64-v3+avxvnni,aarch64+dotprod,aarch64+i8mm"
    assert command(f"compile dense.py -o floats.rlx --target {targets} --dump-dir dump").returncode == 0
    assert targets_of(folder / "floats.rlx") == ["x86-64-v3", "aarch64"]
    assert "fmla" in "".join(path.read_text() for path in (folder / "dump" / "aarch64+i8mm").glob("*.s"))
    assert "vfmadd" in "".join(path.read_text() for path in (folder / "dump" / "x86-64-v3+avxvnni").glob("*.s"))


@pytest.mark.parametrize("target", ["x86-64-v3+avxvnni", "x86-64-v4+avx512vnni"])
def test_and_need_not_be_there_to_call_what_was_compiled(target):
    require_target(target.split("+")[0])
    assert_close(relaxc.compile(dense(), target)(random(2, 301)), dense_in_numpy(random(2, 301)))


def test_saving_and_pickling_keep_every_target(folder, tmp_path):
    pickle.loads(pickle.dumps(relaxc.load(folder / "dense.rlx", huge_pages=True))).save(tmp_path / "copy.rlx")
    assert (tmp_path / "copy.rlx").read_bytes() == (folder / "dense.rlx").read_bytes()


def test_inspect_says_which_would_run(folder, command, monkeypatch):
    leave_only("x86-64-v3", monkeypatch)
    rows = [
        line.removeprefix("target").strip()
        for line in command("inspect dense.rlx").stdout.splitlines()
        if line.startswith("target")
    ]
    assert rows[:2] == ["x86-64, which this machine passes over for a better one", "x86-64-v3, which this machine runs"]
    assert rows[2].startswith("x86-64-v4, which this machine cannot run: it lacks avx512f")
    assert rows[3] == "aarch64, which this machine cannot run: it lacks aarch64"
    report = report_of(folder / "dense.rlx")
    assert (report["target"], report["runs_here"]) == ("x86-64-v3", True)
    assert [target["lacks"][:1] for target in report["targets"]] == [[], [], ["avx512f"], ["aarch64"]]


def test_if_none_runs_the_error_says_what_each_lacks(folder, command, monkeypatch):
    require_target("x86-64-v3")
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-AVX2")
    assert command("compile dense.py -o none.rlx --target aarch64,x86-64-v3").returncode == 0
    for line in ["run none.rlx", "run dense.py --target aarch64,x86-64-v3"]:
        result = command(line)
        assert result.returncode == 1
        assert (
            "for x86-64-v3, but this machine lacks avx2; and for aarch64, but this machine lacks aarch64"
            in result.stderr
        )
    assert not report_of(folder / "none.rlx")["runs_here"]


def test_damage_to_a_target_is_noticed_even_if_it_would_not_run(folder):
    content, alternatives = (folder / "dense.rlx").read_bytes(), section(folder / "dense.rlx", "ALTS")
    for offset in [0, alternatives["size"] // 2, alternatives["size"] - 1]:
        changed = bytearray(content)
        changed[alternatives["offset"] + offset] ^= 1
        with raises("invalid-artifact", 'section "ALTS" does not match its checksum'):
            relaxc.load(changed)


@pytest.mark.parametrize(
    ("targets", "code", "message"),
    [
        ("x86-64,pentium", "invalid-argument", "no target `pentium`.*x86-64-v3\\[\\+avxvnni\\]"),
        ("x86-64,x86-64-v3+dotprod", "invalid-argument", "no target `x86-64-v3\\+dotprod`"),
        ("x86-64,", "invalid-argument", "a name is missing"),
        ("x86-64, ,aarch64", "invalid-argument", "a name is missing"),
        ([], "invalid-argument", "the list of targets is empty"),
        (["x86-64", ""], "invalid-argument", "a name is missing"),
        (["x86-64", None], "invalid-argument", "a target is a string, or a dict with a `kind`, not NoneType"),
        (["x86-64", 3], "invalid-argument", "a target is a string, or a dict with a `kind`, not int"),
        (["x86-64", "cuda"], "unsupported", "not for `cuda`"),
    ],
)
def test_bad_names(targets, code, message):
    with raises(code, message):
        relaxc.compile(dense(), targets)
