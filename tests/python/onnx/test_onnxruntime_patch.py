"""`patch_onnxruntime` and `python -m relaxc.onnxruntime`. Each test has a process of its own, since the patch stays."""

import importlib.util
import textwrap
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from support import run_python

HEADER = '<ir_version: 9, opset_import: ["" : 20]> g '
MODELS = {
    "negate": "(float[n] x) => (float[n] y) { y = Neg (x) }",
    "text": "(string[n] x) => (string[n] y) { y = StringConcat (x, x) }",
    "product": "(float[n, 32] x) => (float[n, 32] y) { i = Identity (x) y = MatMul (i, w) }",
}
WEIGHTS = np.random.default_rng(0).uniform(-1, 1, (32, 32)).astype("float32")
# The real package's extension is mapped into a process once anything has imported it.
IS_REAL_LOADED = "('onnxruntime_pybind11_state' in open('/proc/self/maps').read())"
APP = """
    import sys
    from onnxruntime import InferenceSession

    def engine(_=None):
        session = InferenceSession("negate.onnx")
        return type(session).__module__.split(".")[0], session.run(None, {"x": [1.5]})[0].tolist()
    """
ON_RELAXC = "('relaxc', [-1.5])"


@pytest.fixture
def python(tmp_path):
    """Runs Python in a folder that has the models, and gives the lines that it prints."""
    for name, text in MODELS.items():
        model = onnx.parser.parse_model(HEADER + text)
        if name == "product":
            model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "w"))
        onnx.save(model, tmp_path / f"{name}.onnx")

    def run(*args):
        result = run_python(*(textwrap.dedent(arg) for arg in args), cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()

    return run


@pytest.fixture
def bare(python, tmp_path):
    """The same for code, in an environment that has NumPy and nothing else."""
    (tmp_path / "packages").mkdir()
    for part in Path(np.__file__).parents[1].glob("numpy*"):
        (tmp_path / "packages" / part.name).symlink_to(part)
    return lambda code: python("-S", "-c", "import sys; sys.path.append('packages')\n" + textwrap.dedent(code))


def write(path, *parts):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(map(textwrap.dedent, parts)))


def test_the_patch_gives_our_names_and_leaves_the_real_package_unloaded(python):
    code = f"""
        import relaxc
        relaxc.patch_onnxruntime()
        import onnxruntime as first
        relaxc.patch_onnxruntime()
        import onnxruntime, onnxruntime.capi._pybind_state as C
        from onnxruntime import datasets
        from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
        from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile, NotImplemented
        assert first is onnxruntime and C.OrtValue is onnxruntime.OrtValue is relaxc.OrtValue
        assert onnxruntime.InferenceSession is InferenceSession is relaxc.InferenceSession
        print(InferenceSession("negate.onnx").run(None, {{"x": [2]}})[0])
        for name, kind in [("absent", NoSuchFile), ("text.onnx", NotImplemented)]:
            try:
                InferenceSession(name)
            except kind as error:
                print(error.code)
        print({IS_REAL_LOADED}, sorted({{"onnx", "relaxc.relax", "relaxc.script"}} & set(__import__("sys").modules)))
        print(onnxruntime.SparseTensor.__name__, {IS_REAL_LOADED}, hasattr(onnxruntime, "absent"))
        import onnxruntime as last
        assert last is first and last.InferenceSession is relaxc.InferenceSession
        """
    assert python("-c", code) == ["[-2.]", "io", "unsupported-operator", "False []", "SparseTensor True False"]


def test_the_patch_reaches_a_package_that_was_imported_before(python):
    code = """
        import onnxruntime as early, relaxc, warnings
        from onnxruntime import InferenceSession as Real
        from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile as Early
        relaxc.patch_onnxruntime(fallback=True)
        import onnxruntime, onnxruntime.quantization
        from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile
        assert early is onnxruntime and early.InferenceSession is relaxc.InferenceSession is not Real
        print(Real("negate.onnx").run(None, {"x": [2]})[0])
        try:
            early.InferenceSession("absent", early.SessionOptions())
        except Early as error:
            print(isinstance(error, NoSuchFile))
        print(early.InferenceSession("text.onnx").run(None, {"x": ["a"]})[0])
        """
    assert python("-c", code) == ["[-2.]", "True", "['aa']"]


def test_the_patch_needs_no_real_package(bare, tmp_path):
    code = """
        import importlib.metadata as metadata, importlib.util, relaxc
        print(importlib.util.find_spec("onnxruntime"))
        relaxc.patch_onnxruntime(fallback=True)
        relaxc.patch_onnxruntime(fallback=True)
        print(importlib.util.find_spec("onnxruntime").name, metadata.version("onnxruntime"))
        print(sorted(each.name for each in metadata.distributions() if "relaxc" not in each.name), end=" ")
        print(metadata.packages_distributions()["onnxruntime"])
        import onnxruntime as ort
        from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented
        options = ort.SessionOptions()
        options.optimized_model_filepath = "copy.onnx"
        print(ort.InferenceSession("negate.onnx", options).run(None, {"x": [2]})[0], ort.__version__)
        print(importlib.util.find_spec("onnxruntime.quantization"), hasattr(ort, "SparseTensor"))
        try:
            ort.InferenceSession("text.onnx")
        except NotImplemented as error:
            print(str(error).splitlines()[-1])
        """
    assert bare(code) == [
        "None",
        f"onnxruntime {onnxruntime.__version__}",
        "['numpy', 'onnxruntime'] ['onnxruntime']",
        f"[-2.] {onnxruntime.__version__}",
        "None False",
        "note: falling back to ONNX Runtime failed too: No module named 'onnxruntime'",
    ]
    assert (tmp_path / "copy.onnx").read_bytes() == (tmp_path / "negate.onnx").read_bytes()


QUANTIZE = """
    import sys, numpy
    from onnxruntime import quantization as q

    class Reader(q.CalibrationDataReader):
        feeds = iter([{"x": numpy.eye(32, dtype="float32") * scale} for scale in (1, -2)])
        def get_next(self):
            return next(self.feeds, None)

    out = sys.argv[1]
    q.quant_pre_process("product.onnx", f"{out}-prepared.onnx", skip_symbolic_shape=True)
    q.quantize_dynamic("product.onnx", f"{out}-dynamic.onnx")
    q.quantize_static("product.onnx", f"{out}-static.onnx", Reader())
    from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
    import onnx
    quantizer = MatMulBnb4Quantizer(onnx.load("product.onnx"), MatMulBnb4Quantizer.NF4, 32)
    quantizer.process()
    quantizer.model.save_model_to_file(f"{out}-bnb4.onnx")
    """


def test_the_real_quantizers_write_the_same_files(python, tmp_path):
    python("-c", QUANTIZE, "real")
    python("-m", "relaxc.onnxruntime", "-c", QUANTIZE, "ours")
    for form in ("prepared", "dynamic", "static", "bnb4"):
        assert onnx.load(tmp_path / f"ours-{form}.onnx") == onnx.load(tmp_path / f"real-{form}.onnx"), form
    assert [node.op_type for node in onnx.load(tmp_path / "ours-prepared.onnx").graph.node] == ["MatMul"]


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="ONNX Runtime's optimiser imports PyTorch")
def test_so_does_the_real_optimizer_of_transformers(python):
    code = """
        from onnxruntime.transformers.optimizer import optimize_model
        print([node.op_type for node in optimize_model("product.onnx", opt_level=1, only_onnxruntime=True).nodes()])
        """
    assert python("-m", "relaxc.onnxruntime", "-c", code) == ["['MatMul']"]


@pytest.mark.parametrize("how", [["app/main.py"], ["-m", "app.main"], ["app"], ["-c", None]], ids=str)
def test_the_runner_runs_a_program_as_python_does(python, tmp_path, how):
    ending = "print(__name__, sys.argv, sys.path[:2], globals().get('__file__'))\nprint(engine())"
    for name in ("main.py", "__main__.py"):
        write(tmp_path / "app" / name, APP, ending)
    args = [each or (tmp_path / "app/main.py").read_text() for each in how] + ["--fallback", "-m", "a b"]
    plain, patched = python(*args), python("-m", "relaxc.onnxruntime", *args)
    assert (plain[1], patched[1]) == ("('onnxruntime', [-1.5])", ON_RELAXC)
    assert patched[0] == plain[0]


def test_the_runner_passes_on_the_exit_status_and_explains_its_use(tmp_path):
    assert run_python("-m", "relaxc.onnxruntime", "-c", "raise SystemExit(7)").returncode == 7
    for args, message in [([], "name the"), (["-m"], "name the"), (["-x"], "no option"), (["a.py"], "no script")]:
        result = run_python("-m", "relaxc.onnxruntime", *args, cwd=tmp_path)
        assert result.returncode == 2 and message in result.stderr and "usage:" in result.stderr


def test_the_runner_patches_the_processes_that_a_program_starts(python, tmp_path):
    ending = """
        def doubled(word):
            return InferenceSession("text.onnx").run(None, {"x": [word]})[0][0]

        if __name__ == "__main__":
            import multiprocessing, subprocess
            for method in ("spawn", "forkserver", "fork"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.apply(engine), pool.apply(doubled, "a"), flush=True)
            subprocess.run([sys.executable, "-c", "import app; print(app.engine())"], check=True)
        """
    write(tmp_path / "app.py", APP, ending)
    assert python("-m", "relaxc.onnxruntime", "--fallback", "app.py") == [f"{ON_RELAXC} aa"] * 3 + [ON_RELAXC]


def test_a_child_keeps_its_own_sitecustomize_and_does_not_fall_back_unasked(python, tmp_path):
    write(tmp_path / "site" / "sitecustomize.py", "print('customised')")
    code = """
        import os, subprocess, sys
        os.environ["PYTHONPATH"] += os.pathsep + "site"
        child = "import onnxruntime; onnxruntime.InferenceSession('text.onnx')"
        result = subprocess.run([sys.executable, "-c", child], stderr=subprocess.PIPE, text=True)
        print("NotImplemented" in result.stderr)
        """
    assert python("-m", "relaxc.onnxruntime", "-c", code) == ["customised", "True"]


def test_compare_still_measures_the_real_package_under_the_patch(python):
    code = "import relaxc._peer as peer; print(peer.onnxruntime.InferenceSession.__module__)"
    assert python("-m", "relaxc.onnxruntime", "-c", code) == ["onnxruntime.capi.onnxruntime_inference_collection"]


def test_the_ir_is_imported_when_the_core_first_needs_it(python):
    code = """
        import sys, relaxc
        print("relaxc.ir" in sys.modules, "relax" in dir(relaxc))
        module = relaxc._core.load(b"negate.onnx", [])
        print(type(module["main"].params[0].struct_info.shape[0]).__module__)
        import relaxc.tirx
        print(relaxc.tirx is relaxc.tir)
        """
    assert python("-c", code) == ["False True", "relaxc.tir.expr", "True"]
