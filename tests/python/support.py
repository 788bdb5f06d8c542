"""What the Python tests share."""

import functools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import relaxc

ROOT = Path(__file__).parents[2]
TARGETS = ["x86-64-v4", "x86-64-v3", "x86-64"]
LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
ONE_KERNEL = """
    @I.ir_module
    class Module:
        @R.function
        def main(x: R.Tensor((1,), "float32")):
            return R.abs(x)
"""
# Code that has no dot product does not need a target's extensions.
ONE_DOT = """
    @R.function
    def main(x: R.Tensor((32, 32), "uint8")):
        return R.matmul(x, x, out_dtype="int32")
"""


def parse(text):
    return relaxc.script.from_source(textwrap.dedent(text))


def run_passes(module, names, target="host"):
    for name in names:
        options = [target] if name == "ScheduleKernels" else []
        module = getattr(relaxc.relax.transform, name)(*options)(module)
    return module


def build(text, **options):
    return relaxc.compile(parse(text), **options)


def random(*shape, dtype="float32", seed=0):
    rng = np.random.default_rng([seed, *shape])
    scale = 1 if np.dtype(dtype).kind == "f" else 20
    return np.asarray(rng.uniform(-scale, scale, shape)).astype(dtype)


def assert_close(actual, expected, tolerance=1e-5):
    actual = actual.numpy()
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def raises(code, match):
    return pytest.raises(relaxc.Error, match=rf"(?s)error\[{code}\]: .*{match}")


def build_for(target, text):
    return compile_for(target, parse(text))


@functools.cache
def can_run(target):
    try:
        relaxc.compile(parse(ONE_DOT), target=target)(np.zeros((32, 32), "uint8"))
    except relaxc.Error as error:
        if "but this machine lacks" not in str(error):
            raise
        return False
    return True


def require_target(target):
    if not can_run(target):
        pytest.skip(f"this machine cannot run {target}")


def compile_for(target, module):
    require_target(target)
    return relaxc.compile(module, target=target, threads=2)


def with_random_plans(seed, module, target="host"):
    with relaxc.transform.PassContext(config={"relaxc.plan_seed": seed + 1}):
        return relaxc.compile(module, target=target, threads=2)


def run_python(*args, cwd=None):
    environment = {**os.environ, "PYTHONPATH": str(Path(relaxc.__file__).parents[1])}
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, env=environment, cwd=cwd, timeout=300)
