"""What `make wheel` leaves in dist/, installed away from the checkout. Skipped if there is none."""

import email
import importlib.util
import os
import platform
import re
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WHEELS = sorted((ROOT / "dist").glob("relaxc-*.whl"), key=os.path.getmtime)

pytestmark = [pytest.mark.skipif(not WHEELS, reason="`make wheel` has not been run"), pytest.mark.xdist_group("wheel")]

RELAXC = f"""
import numpy, relaxc
assert relaxc.__file__.startswith(__import__("os").getcwd())
assert relaxc.compile({str(ROOT / "tests/artifacts/version1.py")!r})["count"](10, 3).numpy() == 4
"""
# Each does something that needs its own LLVM, Protocol Buffers or thread pool.
PEERS = {
    "torch": "import torch; assert (torch.ones(99, 99) @ torch.ones(99, 99)).sum() == 99**3",
    "onnx": """import onnx.parser
text = '<ir_version: 8, opset_import: ["": 17]> g (float[N] x) => (float[N] y) { y = Relu(x) }'
onnx.checker.check_model(onnx.parser.parse_model(text))""",
    "tvm": """import tvm
from tvm import te
a = te.placeholder((4,))
tvm.compile(te.create_prim_func([a, te.compute((4,), lambda i: a[i] + 1)]), "llvm")""",
}
SESSION = """
import numpy, sys, relaxc.onnxruntime as ort
[y] = ort.InferenceSession(sys.argv[1]).run(None, {"x": numpy.float32([-1, 2])})
assert y.tolist() == [0, 2]
"""
FOLDED_HYPOT = """
import relaxc
module = relaxc.script.from_source('''
@I.ir_module
class Module:
    @T.prim_func
    def f(a: T.Buffer((), "float64"), b: T.Buffer((), "float64")):
        b[()] = T.hypot(a[()], T.float64(4e200))

    @R.function
    def main():
        return R.call_tir(Module.f, (R.const(3e200, "float64"),), out_sinfo=R.Tensor((), "float64"))
''')
print(relaxc.relax.transform.FoldConstant()(module)["main"].body.body.data.numpy())
"""
# Words that each one's licence asks to be passed on.
NOTICES = {
    "CLI11": "University of Cincinnati",
    "DLPack": "DLPack Contributors",
    "fmt": "Victor Zverovich",
    "LLVM": "LLVM Exceptions to the Apache 2.0 License",
    "LLVM-ConvertUTF": "Unicode, Inc.",
    "LLVM-regex": "Regents of the University of California",
    "nanobind": "Wenzel Jakob",
    "nlohmann-json": "Niels Lohmann",
    "protozero": "Mapbox",
    "robin-map": "Thibaut Goetghebuer-Planchon",
    "xxHash": "Yann Collet",
    "Zstandard": "Yann Collet",
}


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(folder):
    """Gives what runs a command there, with no program on the path, so no compiler or linker."""
    output_of(sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, WHEELS[-1])
    environment = {"PATH": "", "PYTHONPATH": str(folder), "RELAXC_CACHE_DIR": str(folder.parent / "cache")}
    return lambda *command: output_of(*command, env=environment, cwd=folder)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return install(tmp_path_factory.mktemp("wheel") / "site")


@pytest.fixture(scope="module")
def files():
    with zipfile.ZipFile(WHEELS[-1]) as wheel:
        return {re.sub(r"^.*\.dist-info", "info", name): wheel.read(name) for name in wheel.namelist()}


@pytest.fixture(scope="module")
def metadata(files):
    return email.message_from_bytes(files["info/METADATA"])


@pytest.fixture(scope="module")
def sdist():
    [path] = (ROOT / "dist").glob("relaxc-*.tar.gz")
    return path


@pytest.fixture
def model(tmp_path):
    import onnx.parser

    text = '<ir_version: 8, opset_import: ["": 17]> g (float[N] x) => (float[N] y) { y = Relu(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "relu.onnx")
    return tmp_path / "relu.onnx"


def sources_in(*folders):
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.is_file()]
    built = {path for path in paths if path.suffix in (".pyc", ".so") or path.parent.suffix == ".dist-info"}
    return {str(path.relative_to(ROOT)) for path in set(paths) - built}


def test_an_index_would_accept_it(sdist):
    output_of(sys.executable, "-m", "twine", "check", "--strict", WHEELS[-1], sdist)
    assert WHEELS[-1].stat().st_size < 100e6


def test_its_manylinux_tag(files):
    tag = WHEELS[-1].stem.rpartition("-")[2]
    report = " ".join(output_of(sys.executable, "-m", "auditwheel", "show", WHEELS[-1]).split())
    assert tag.startswith("manylinux_")
    assert f'consistent with the following platform tag: "{tag}"' in report
    # A library that auditwheel copied in would need a notice.
    assert [name for name in files if re.search(r"\.so\b", name)] == ["relaxc/_core.abi3.so"]
    if platform.libc_ver() == ("glibc", "2.36"):
        assert tag == f"manylinux_2_34_{platform.machine()}"


def test_it_keeps_to_the_stable_abi():
    assert "-cp310-abi3-" in WHEELS[-1].name
    output_of(sys.executable, "-m", "abi3audit", "--strict", WHEELS[-1])


@pytest.mark.parametrize("python", [sys.executable, *os.environ.get("PYTHONS", "").split()])
def test_it_needs_only_what_it_declares(python, model, tmp_path):
    output_of(python, "-m", "venv", tmp_path / "venv")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    options = {"env": environment | {"RELAXC_CACHE_MB": "0"}, "cwd": tmp_path}
    output_of("venv/bin/pip", "install", WHEELS[-1], **options)
    output_of("venv/bin/python", "-c", RELAXC + SESSION, model, **options)


def test_it_has_the_whole_package(files):
    shipped = {f"python/{name}" for name in files if name.startswith("relaxc/") and not name.endswith(("/", ".so"))}
    assert shipped == sources_in("python/relaxc")
    assert {"relaxc/py.typed", "relaxc/_core.pyi", "relaxc/onnxruntime/_children/sitecustomize.py"} <= set(files)


@pytest.mark.parametrize("part", NOTICES)
def test_the_notices(files, metadata, part):
    assert f"notices/{part}.txt" in metadata.get_all("License-File")
    assert NOTICES[part] in files[f"info/licenses/notices/{part}.txt"].decode()


def test_the_extras_that_messages_and_docs_name(metadata):
    texts = [ROOT / "README.md", *(ROOT / "docs").glob("*.md"), *(ROOT / "python/relaxc").rglob("*.py")]
    lists = [found for path in texts for found in re.findall(r"(?:relaxc|'\.)\[([\w,-]+)\]", path.read_text())]
    assert {extra for found in lists for extra in found.split(",")} == set(metadata.get_all("Provides-Extra"))


def test_the_sdist_has_what_a_build_reads(sdist, metadata):
    with tarfile.open(sdist) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    needed = {"CMakeLists.txt", "pyproject.toml", "README.md", *metadata.get_all("License-File")}
    assert needed | sources_in("cmake", "include", "python", "scripts", "src") <= names


def test_two_installations_share_the_cache(model, tmp_path):
    def entries():
        return {path.name: path.stat().st_ino for path in (tmp_path / "cache").iterdir()}

    install(tmp_path / "first")(sys.executable, "-c", RELAXC + SESSION, model)
    written = entries()
    assert len(written) == 1
    install(tmp_path / "second")(sys.executable, "-c", RELAXC + SESSION, model)
    assert entries() == written  # Compiling again would have put another file in its place.


def test_it_has_a_build_id(run):
    look = "from relaxc import _core; print(_core.__file__); print(_core.compiler())"
    path, compiler = run(sys.executable, "-c", look).splitlines()
    [build_id] = re.findall(r"Build ID: (\w{40})", output_of("readelf", "--notes", path))
    assert f"build {build_id}," in compiler


def test_the_runner_patches_child_processes(run):
    child = "import onnxruntime; print(onnxruntime.InferenceSession.__module__)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    assert run(sys.executable, "-m", "relaxc.onnxruntime", "-c", parent).startswith("relaxc.")


def test_folding_reaches_the_systems_hypot(run):
    """By way of python/bindings/older_systems.cpp. The squares would overflow."""
    assert float(run(sys.executable, "-c", FOLDED_HYPOT)) == pytest.approx(5e200, rel=1e-15)


def test_the_command(run):
    run("bin/relaxc", "compile", ROOT / "examples" / "transformer_block.py", "-o", "model.rlx")
    assert "float32 (2, 50, 64)" in run("bin/relaxc", "run", "model.rlx", "--dim", "batch=2", "--dim", "seq=50")


def test_llvm_is_inside_and_hidden(run):
    look = "import ctypes; print(hasattr(ctypes.CDLL(relaxc._core.__file__), 'LLVMInitializeX86Target'))"
    is_exported, *maps = run(sys.executable, "-c", f"{RELAXC}{look}; print(open('/proc/self/maps').read())").split()
    assert is_exported == "False"
    assert not [name for name in maps if "libLLVM" in name or "libz3" in name]


@pytest.mark.parametrize("peer", PEERS)
def test_it_shares_a_process(run, peer):
    if not importlib.util.find_spec(peer):
        pytest.skip(f"{peer} is not installed")
    for first, second in [(RELAXC, PEERS[peer]), (PEERS[peer], RELAXC)]:
        run(sys.executable, "-c", "\n".join([first, second, first]))
