"""Every stage of the pipeline prints, parses back equal, and means the same."""

import re

import numpy as np
from support import ROOT, assert_close, parse, random, run_passes, run_python

import relaxc
from relaxc import _core

BLOCK = ROOT / "examples" / "transformer_block.py"


def block_in_numpy(x, query, key, value, out, up, bias, down, gamma, beta):
    def heads(w):
        return (x @ w).reshape(*x.shape[:2], 4, 16).transpose(0, 2, 1, 3)

    def norm(y):
        return (y - y.mean(-1, keepdims=True)) / np.sqrt(y.var(-1, keepdims=True) + 1e-5) * gamma + beta

    scores = np.exp(heads(query) @ heads(key).transpose(0, 1, 3, 2) / 4)
    mixed = scores / scores.sum(-1, keepdims=True) @ heads(value)
    attended = norm(mixed.transpose(0, 2, 1, 3).reshape(x.shape) @ out + x)
    return norm(np.maximum(attended @ up + bias, 0) ** 2 @ down + attended)


def test_every_stage_of_the_example():
    shapes = [(1, 3, 64), *[(64, 64)] * 4, (64, 256), (256,), (256, 64), (64,), (64,)]
    args = [random(*shape, seed=seed) / 4 for seed, shape in enumerate(shapes)]
    expected = block_in_numpy(*(arg.astype("float64") for arg in args))
    module = parse(BLOCK.read_text())
    assert_close(relaxc.compile(module)(*args), expected)
    for name in _core.pipeline():
        module = run_passes(module, [name])
        for dialect in ["classic", "current"]:
            reread = parse(module.script(dialect=dialect, show_meta=True))
            relaxc.ir.assert_structural_equal(module, reread)
        assert_close(relaxc.evaluate(reread)(*args), expected)


def test_a_long_function_compiles():
    lines = [f"    x = R.{'nn.softmax(x)' if i % 100 == 0 else 'add(x, y)'}\n" for i in range(1, 3000)]
    signature = 'def main(x: R.Tensor(("n",), "float32"), y: R.Tensor(("n",), "float32")):\n'
    exe = relaxc.compile(parse("@R.function\n" + signature + "".join(lines) + "    return x\n"))
    ones = np.ones(4, "float32")
    assert_close(exe(ones, ones), [99.25] * 4)


def test_the_demo():
    result = run_python(ROOT / "examples" / "demo.py")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("largest difference") == 2


# What each folder may include, besides what those may.
LAYERS = {
    "support": [],
    "target": ["support"],
    "runtime": ["support"],
    "capi": ["runtime"],
    "arith": ["support"],
    "ir": ["arith"],
    "ops": ["ir"],
    "analysis": ["ops"],
    "eval": ["analysis", "runtime"],
    "script": ["analysis"],
    "frontend": ["eval"],
    "onnx": ["frontend"],
    "transform": ["eval", "target"],
    "primitives": ["analysis"],
    "schedule": ["analysis", "target"],
    "codegen": ["analysis", "target", "runtime"],
    "llm": ["onnx", "transform"],
    "driver": ["script", "llm", "schedule", "codegen"],
    "cli": ["driver"],
}


def test_includes_run_one_way():
    def visible(layer):
        return {layer}.union(*map(visible, LAYERS[layer]))

    files = [path for path in (ROOT / "src").rglob("*") if path.is_file()]
    assert files
    for path in files:
        layer, text = path.relative_to(ROOT / "src").parts[0], path.read_text()
        assert set(re.findall(r'#include "(\w+)/', text)) <= visible(layer), path
        assert layer == "codegen" or not re.search(r"#include <(llvm|lld)/", text), path
