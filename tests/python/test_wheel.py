"""The wheel that `make wheel` leaves in dist/, installed away from the checkout. Skipped if there is none."""

import importlib.util
import os
import subprocess
import sys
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


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """With no program on the path, so no compiler or linker."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, WHEELS[-1]], check=True)

    def run(*command):
        environment = {"PATH": "", "PYTHONPATH": str(folder)}
        result = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=folder, timeout=600)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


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
