"""Products of bytes are exact, and narrow weights stay narrow, on every target and for any plan."""

import os

import numpy as np
import pytest
from fences import SIDES, fenced, fences
from narrow_cases import CASES, case_named, codes, extreme, module_of
from support import build_for, compile_for, parse, random, require_target, run_passes, run_python, with_random_plans

import relaxc
from relaxc import _core

SEEDS = int(os.environ.get("RELAXC_RANDOM_PLANS", "1"))
TARGETS = ["x86-64-v4+avx512vnni", "x86-64-v4", "x86-64-v3+avxvnni", "x86-64-v3", "x86-64"]


def check_between_fences(case, executable):
    for side in SIDES:
        with fences(side):
            case.check(lambda x, side=side: executable(fenced(x, side)).numpy().copy())


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", CASES)
def test_against_numpy(name, target):
    case = case_named(name)
    check_between_fences(case, compile_for(target, case.module))


@pytest.mark.parametrize("target", ["host", "x86-64-v3"])
@pytest.mark.parametrize("name", CASES)
def test_random_plans(name, target):
    require_target(target)
    case = case_named(name)
    for seed in range(SEEDS):
        check_between_fences(case, with_random_plans(seed + 100 * list(CASES).index(name), case.module, target))


def assembly_of(module, target, folder):
    (folder / "module.py").write_text(module.script(show_meta=True))
    done = run_python(
        "-m", "relaxc", "compile", "module.py", "-o", "a.rlx", "--target", target, "--dump-dir", "dump", cwd=folder
    )
    assert done.returncode == 0, done.stderr
    return "".join(path.read_text() for path in (folder / "dump").glob("*.s"))


@pytest.mark.parametrize(
    ("name", "target", "used", "unused"),
    [
        ("uint8 by int8", "x86-64-v4+avx512vnni", "vpdpbusd", "vpmadd"),
        ("int8 by int8", "x86-64-v3+avxvnni", "{vex}\tvpdpbusd", "zmm"),
        ("uint8 by int8", "x86-64-v3", "vpmaddwd", "vpmaddubsw"),
        ("uint8 by many columns", "x86-64-v3", "vpmovsxbw", "vpmaddubsw"),
        ("by weights of 7 bits", "x86-64-v3", "vpmaddubsw", "vpmulld"),
        ("by weights of just over 7 bits", "x86-64-v3", "vpmaddwd", "vpmaddubsw"),
        ("a square of unknown depth", "x86-64", "pmaddwd", "ymm"),
        ("a convolution with zero points", "x86-64-v4+avx512vnni", "vpdpbusd", "vpmaddubsw"),
        ("a depthwise convolution with zero points", "x86-64-v4+avx512vnni", "vpdpwssd", "vpmaddubsw"),
        ("blocks of 4 bits of uint8 by bytes", "x86-64-v3", "vpmaddubsw", "vpmulld"),
        ("the extremes in blocks of 32", "x86-64-v3", "vpaddw", "vpmulld"),
        ("the extremes in blocks of 64", "x86-64-v3", "vpmaddubsw", "vpaddw"),
        ("planes of 6 bits by bytes", "x86-64-v3", "vpmaddubsw", "vpmulld"),
        ("blocks of 8 bits of int8 by bytes", "x86-64-v4+avx512vnni", "vpdpbusd", "vpmaddubsw"),
        ("one block by bytes", "aarch64+dotprod", "sdot", "udot"),
        ("uint8 by int8 with zero points", "aarch64+dotprod", "sdot", "udot"),
        ("uint8 by int8", "aarch64+dotprod+i8mm", "usdot", "udot"),
    ],
)
def test_instructions(name, target, used, unused, tmp_path):
    assembly = assembly_of(case_named(name).module, target, tmp_path)
    assert used in assembly
    assert unused not in assembly


LOOPS = """
    @I.ir_module
    class Module:
        @T.prim_func(private=True)
        def product(a: T.handle, B: T.Buffer((4099, 33), "int8"), c: T.handle):
            n = T.int64()
            A = T.match_buffer(a, (n, 4099), "uint8")
            C = T.match_buffer(c, (n, 33), "int32")
            for i, j in T.grid(n, 33):
                C[i, j] = 0
                for k in range(4099):
                    C[i, j] = C[i, j] + T.Cast("int32", A[i, k]) * T.Cast("int32", B[k, j])

        @R.function
        def main(a: R.Tensor(("n", 4099), "uint8"), b: R.Tensor((4099, 33), "int8")):
            n = T.int64()
            return R.call_tir(Module.product, (a, b), R.Tensor((n, 33), "int32"))
"""


@pytest.mark.parametrize("target", TARGETS)
def test_loops_that_are_written_out(target):
    executable = build_for(target, LOOPS)
    for fill in (codes, extreme):
        a, b = fill("uint8", 13, 4099), fill("int8", 4099, 33)
        np.testing.assert_array_equal(executable(a, b).numpy(), a.astype("int64") @ b)


def test_loops_that_are_written_out_get_dot_products(tmp_path):
    assert "vpdpbusd" in assembly_of(parse(LOOPS), "x86-64-v4+avx512vnni", tmp_path)


@pytest.mark.parametrize(
    "name", ["a convolution of three channels", "blocks of 4 bits of int8 by bytes", "uint8 by uint8"]
)
def test_the_scheduled_module_parses_back_and_evaluates(name):
    case = case_named(name)
    scheduled = run_passes(case.module, _core.pipeline(), "x86-64-v3")
    text = scheduled.script(show_meta=True)
    assert "X.dot_" in text
    case.inputs = case.inputs[:1]
    case.check(lambda x: relaxc.evaluate(parse(text))(x).numpy())


NARROW_WEIGHTS = {
    "float16": ('R.linear(x, R.astype(w, "float32"))', "float16"),
    "int8": ('R.linear(x, R.dequantize(w, R.const(0.5), R.const(3, "int8")))', "int8"),
    "4 bits": (
        'R.linear(R.concat([x, x], 1), R.dequantize(R.unpack_bits(w, 4), s, R.const(8, "uint8"), block_size=128))',
        "uint8",
    ),
    "4 bits along the columns": (
        'R.matmul(x, R.dequantize(R.unpack_bits(w, 4), R.const(0.5), R.const(0, "int8")))',
        "int8",
    ),
    "used three times": (
        'R.matmul(R.matmul(R.matmul(x, w, out_dtype="float32"), w, out_dtype="float32"), w, out_dtype="float32")',
        "float16",
    ),
    "a table": ('R.take(R.dequantize(w, R.const(0.5), R.const(3, "int8")), R.astype(x, "int32"), 0)', "int8"),
    "blocks of columns": ('R.matmul(x, R.dequantize(w, s, R.const(0, "int8"), block_size=64))', "int8"),
}


@pytest.mark.parametrize("name", NARROW_WEIGHTS)
def test_an_artifact_is_hardly_larger_than_its_weights(name, tmp_path):
    expression, dtype = NARROW_WEIGHTS[name]
    weights = {"w": random(1024, 1024, dtype=dtype), "s": random(1024, 16, dtype="float16")}
    relaxc.compile(module_of(("n", 1024), f"return {expression}", **weights)).save(tmp_path / "a.rlx")
    assert (tmp_path / "a.rlx").stat().st_size < 1.15 * weights["w"].nbytes


@pytest.mark.parametrize(
    ("usual", "odd", "is_narrowed"),
    [
        (1 + 2**-7, 2.0**-100, True),
        (1 + 2**-10, 3 * 2.0**-24, True),
        (1 + 2**-10, 65504, True),
        (1 + 2**-10, 3 * 2.0**-25, False),
        (1 + 2**-10, 65536, False),
        (1 + 2**-7, 1 + 2**-11, False),
    ],
)
def test_float32_scales_are_narrowed_only_if_none_changes(usual, odd, is_narrowed, tmp_path):
    weights, scales = codes("int8", 2048, 256, least=1), np.full((2048, 8), usual, "float32")
    scales[-1, -1] = odd
    body = 'return R.linear(x, R.dequantize(w, s, R.const(0, "int8"), block_size=32))'
    executable = relaxc.compile(module_of((1, 256), body, w=weights, s=scales))
    last = np.eye(1, 256, 255, "float32")
    np.testing.assert_array_equal(executable(last).numpy()[0], weights[:, -1] * scales[:, -1])
    executable.save(tmp_path / "a.rlx")
    assert ((tmp_path / "a.rlx").stat().st_size < weights.nbytes + scales.nbytes) == is_narrowed
