"""An artifact of version 1 of the format, as the first release wrote it, must load and run in every later one."""

import platform

import numpy as np
import pytest
from support import ROOT, assert_close, raises, random

import relaxc

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the stored code is for x86-64")


@pytest.fixture(scope="module", params=["version1.rlx", "version1.py"])
def exe(request):
    """The stored file, and its source through today's compiler."""
    path = ROOT / "tests" / "artifacts" / request.param
    if path.suffix == ".rlx":
        return relaxc.load(path, threads=2, verify_weights=True)
    return relaxc.load(relaxc.compile(path).__getstate__()[0], threads=2)


@pytest.mark.parametrize("rows", [0, 1, 5, 20_000])
def test_kernels_and_weights(exe, rows):
    x = random(rows, 4)
    scores = np.exp(x.astype("float64") @ [[1, 0, -1], [2, 1, 0], [0, -2, 1], [1, 1, 1]])
    scores /= scores.sum(1, keepdims=True)
    assert_close(exe(x), np.sin(scores) + scores.sum(0), 1e-4)


def test_slots_and_constants(exe):
    results = exe["arithmetic"]((7, 2), np.zeros(8, "int8"), (1.5, "any"))
    assert results == ((9, 13, 3, 1, 2, 7, 9), False, "any", 1.5, "text", "int8", None)
    assert exe["ones"]((3,)).numpy().tolist() == [1, 1, 1]
    with raises("shape-mismatch", r"`x` must have extent 8 \(a \+ 1\)"):
        exe["arithmetic"]((7, 2), np.zeros(7, "int8"), (1.5, None))


def test_branches_and_closures(exe):
    assert exe["count"](10, 3).numpy() == 4
    assert exe["apply"](exe["scaler"](3.0), np.array([1, 2], "float32")).numpy().tolist() == [9, 18]


def test_registered_functions(exe):
    seen = []
    relaxc.register_global_func("version1.relay", lambda x: seen.append(x) or x, override=True)
    relaxc.register_global_func("version1.fill", lambda x, out: out.copyfrom(x.numpy() + 1), override=True)
    assert exe["foreign"](np.array([1, 2], "int32")).numpy().tolist() == [2, 3]
    assert len(seen) == 4
    assert exe["relay"]("word") == "word"
    assert exe["notify"](41) == 42


def test_printing_and_failing(exe, capsys):
    assert exe["report"](1) == ()
    with pytest.raises(relaxc.Error, match=r"version1\.py:\d+:9: error\[assertion-failed\]: -2 is not positive"):
        exe["report"](-2)
    assert capsys.readouterr().out == "got 1\ngot -2\n"


def test_asking_about_tensors(exe):
    shape, size, *rest = exe["describe"](np.zeros((2, 3), "int16"), np.zeros((4, 5, 6), "float32"), 1)
    assert (shape, size.numpy(), rest) == ((2, 3), 120, [(3, 5, 6), (2, 32, 1), (0, 0)])


def test_views_and_storage(exe):
    x = np.array([[1, 2], [3, 4]], "int32")
    assert [part.numpy().tolist() for part in exe["views"](x)] == [[3, 4], [1, 2, 3, 4], x.tolist()]
    assert exe["by_hand"](x.ravel()).numpy().tolist() == [3, 4, 5, 6]


def test_a_kernel_that_uses_scratch_memory_and_threads(exe):
    a, b = np.arange(10_000, dtype="int32"), np.zeros(10_000, "int32")
    exe["shifted"](a, 0, b)
    np.testing.assert_array_equal(b, a[::-1] + 1)
    with raises("index-out-of-range", "10000"):
        exe["shifted"](a, 1, b)
