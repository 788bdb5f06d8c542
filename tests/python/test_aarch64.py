"""Artifacts for AArch64, run by the runtime built for it, under qemu."""

import math
import os
import subprocess

import numpy as np
import pytest
from narrow_cases import CASES, case_named
from support import ROOT, parse, random, run_python
from test_convolutions import convolve, network, weight, windows
from test_pipeline import BLOCK, block_in_numpy

import relaxc

RUNTIME = os.environ.get("RELAXC_AARCH64_RUNTIME")
pytestmark = pytest.mark.skipif(not RUNTIME, reason="needs a cross compiler and qemu: `make aarch64` runs it")


@pytest.fixture
def emulated(tmp_path):
    link = [f"-L{RUNTIME}", f"-Wl,-rpath,{RUNTIME}", "-lrelaxc_runtime"]
    source = ROOT / "tests" / "aarch64" / "call.c"
    subprocess.run(["aarch64-linux-gnu-gcc", f"-I{ROOT}/include", source, *link, "-o", tmp_path / "call"], check=True)

    def compile_for_aarch64(module, target="aarch64", *flags):
        (tmp_path / "module.py").write_text(module.script(show_meta=True))
        compiled = run_python(
            "-m", "relaxc", "compile", "module.py", "-o", "a.rlx", "--target", target, *flags, cwd=tmp_path
        )
        assert compiled.returncode == 0, compiled.stderr

        def call(*arrays):
            shapes = [",".join(map(str, array.shape)) for array in arrays]
            command = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "./call", "a.rlx", *shapes]
            elements = b"".join(array.tobytes() for array in arrays)
            return np.frombuffer(subprocess.check_output(command, input=elements, cwd=tmp_path), "float32")

        return call

    return compile_for_aarch64


def test_a_transformer_block(emulated):
    shapes = [*[(64, 64)] * 4, (64, 256), (256,), (256, 64), (64,), (64,)]
    weights = [random(*shape, seed=seed) / 4 for seed, shape in enumerate(shapes)]
    module = parse(BLOCK.read_text())
    names = [param.name_hint for param in module["main"].params[1:]]
    call = emulated(relaxc.relax.transform.BindParams("main", dict(zip(names, weights, strict=True)))(module))
    for batch, length in [(1, 1), (2, 7), (1, 131)]:
        x = random(batch, length, 64)
        expected = block_in_numpy(x.astype("float64"), *weights)
        np.testing.assert_allclose(call(x), expected.ravel(), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("cpu", ["cortex-a53", "max"])
def test_one_of_several_targets(emulated, monkeypatch, cpu):
    """The first CPU has no dot products, and would trap on one."""
    monkeypatch.setenv("QEMU_CPU", cpu)
    text = """
        @R.function
        def main(x: R.Tensor(("n", 256), "float32"), w: R.Tensor((256, 128), "float32")):
            return R.matmul(x, w)
        """
    x, w = random(5, 256), random(256, 128)
    module = relaxc.relax.transform.BindParams("main", {"w": w})(parse(text))
    call = emulated(module, "aarch64+dotprod,x86-64-v3,aarch64", "--quantize", "int8")
    exact = (x.astype("float64") @ w).ravel()
    assert np.linalg.norm(call(x) - exact) < 2**-6 * np.linalg.norm(exact)


def test_convolutions(emulated):
    stem, dense, depthwise = weight(32, 3, 5, 5), weight(34, 32, 3, 3), weight(34, 1, 3, 3)
    body = """
        y = R.nn.max_pool2d(R.nn.relu(R.nn.conv2d(x, a, padding=2)), 3, 2, 1)
        return R.nn.conv2d(R.nn.conv2d(y, b, padding=1), c, padding=1, groups=34)
    """
    call = emulated(network(3, body, a=stem, b=dense, c=depthwise))
    for x in [random(1, 3, 1, 1), random(2, 3, 21, 34)]:
        y = windows(np.maximum(convolve(x, stem, 1, (2,) * 4), 0), (3, 3), 2, (1,) * 4, -np.inf).max((4, 5))
        expected = convolve(convolve(y, dense, 1, (1,) * 4), depthwise, 1, (1,) * 4, 34)
        np.testing.assert_allclose(call(x), expected.ravel(), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("expression", "reference"),
    [
        ("R.exp(x)", np.exp),
        ("R.log(x)", np.log),
        ("R.tanh(x)", np.tanh),
        ("R.erf(x)", np.vectorize(math.erf)),
        ("R.sin(x)", np.sin),
        ("R.nn.relu(x)", lambda x: np.maximum(x, 0)),
        ('R.astype(R.astype(x, "float16"), "float32")', lambda x: x.astype("float16")),
    ],
)
def test_maths(emulated, expression, reference):
    call = emulated(parse(f'@R.function\ndef main(x: R.Tensor(("n",), "float32")):\n    return {expression}'))
    x = np.concatenate([random(1000) * 20, np.array([0, np.inf, -np.inf, np.nan, 1e-40], "float32")])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(call(x), reference(x.astype("float64")), rtol=1e-6, atol=1e-44)


@pytest.mark.parametrize("target", ["aarch64", "aarch64+dotprod", "aarch64+dotprod+i8mm"])
@pytest.mark.parametrize("name", CASES)
def test_narrow_products(emulated, name, target):
    case = case_named(name)
    case.check(emulated(case.module, target))
