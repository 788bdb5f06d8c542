"""`cmake --install`, and the C example built against what it installs."""

import math
import os
import platform
import subprocess

import pytest
from support import ROOT

BUILD = ROOT / "build" / "dev"

pytestmark = [
    pytest.mark.skipif(not (BUILD / "librelaxc_runtime.so").exists(), reason="`make build` has not been run"),
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the stored code is for x86-64"),
]


def run(*command, **environment):
    result = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **environment}, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after installing, so that nothing can depend on where it was put."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first", "--strip")
    return (folder / "first").rename(folder / "second")


def check_example(program, **environment):
    output = run(program, ROOT / "tests" / "artifacts" / "version1.rlx", "n=6", **environment)
    assert 'main gives R.Tensor((n, 3), "float32")\n  x: R.Tensor((n, 4), "float32")' in output
    assert output.endswith(f"result of shape 6 3, starting with {math.sin(1 / 3) + 2:.4f}\n")


def test_the_cmake_package(prefix, tmp_path):
    run("cmake", "-S", ROOT / "examples" / "c", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    check_example(tmp_path / "run_artifact")


def test_the_pkg_config_file(prefix, tmp_path):
    (description,) = prefix.rglob("relaxc-runtime.pc")
    flags = run("pkg-config", "--cflags", "--libs", "relaxc-runtime", PKG_CONFIG_PATH=description.parent).split()
    source = ROOT / "examples" / "c" / "run_artifact.c"
    run("cc", "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", source, *flags, "-o", tmp_path / "program")
    check_example(tmp_path / "program", LD_LIBRARY_PATH=description.parents[1])


def test_the_library_is_small_and_stands_alone(prefix):
    (library,) = prefix.rglob("librelaxc_runtime.so")
    assert library.stat().st_size < 1_000_000
    needed = [line.split()[1] for line in run("objdump", "-p", library).splitlines() if "NEEDED" in line]
    assert {name.split(".")[0] for name in needed} <= {"libc", "libm", "libstdc++", "libgcc_s", "ld-linux-x86-64"}
    exported = run("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    assert exported
    assert all(name.lower().startswith("relaxc_") for name in exported)


def test_the_command_is_installed_too(prefix):
    assert "kernels" in run(prefix / "bin" / "relaxc", "inspect", ROOT / "tests" / "artifacts" / "version1.rlx")
