"""The cache in which `InferenceSession` keeps compiled models."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import raises, run_python

import relaxc
from relaxc import _core
from relaxc.onnxruntime import _compiled, _notice

SIZE = 100_000


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RELAXC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("RELAXC_CACHE_MB", raising=False)
    with relaxc.transform.PassContext():  # Without the instrument of the other tests, which would bypass the cache.
        yield tmp_path / "cache"


@pytest.fixture
def compilations(monkeypatch):
    calls = []
    monkeypatch.setattr(
        _compiled, "compile", lambda *args, **options: calls.append(1) or relaxc.compile(*args, **options)
    )
    return calls


def adding(number, shape=("n", 1)):
    """A model of 0.4 MB, whose weights are in a subgraph."""
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, s) for name, s in [("x", shape), ("y", None)])
    weights = numpy_helper.from_array(np.full(SIZE, number, "float32"), "w")
    branch = helper.make_graph([helper.make_node("Add", ["x", "w"], ["y"])], "branch", [], [y], [weights])
    choice = helper.make_node("If", ["yes"], ["z"], then_branch=branch, else_branch=branch)
    z = helper.make_tensor_value_info("z", TensorProto.FLOAT, None)
    graph = helper.make_graph([choice], "adding", [x], [z], [numpy_helper.from_array(np.array(True), "yes")])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def answer(model, options=None, shape=(2, 1)):
    model = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    (z,) = relaxc.InferenceSession(model, options).run(None, {"x": np.ones(shape, "float32")})
    assert z.shape == (*shape[:-1], SIZE)
    (value,) = np.unique(z)
    return value - 1


def test_the_key_is_the_content_and_not_the_path_or_the_threads(folder, tmp_path, compilations):
    onnx.save(adding(1), tmp_path / "model.onnx")
    assert answer(tmp_path / "model.onnx") == answer(adding(1), relaxc.SessionOptions(intra_op_num_threads=1)) == 1
    assert len(compilations) == 1
    onnx.save(adding(2), tmp_path / "model.onnx")
    assert answer(tmp_path / "model.onnx") == 2
    assert folder.stat().st_mode & 0o077 == 0


def test_external_data_is_part_of_the_key(tmp_path, compilations):
    onnx.save(adding(1), tmp_path / "model.onnx", save_as_external_data=True, location="data")
    assert answer(tmp_path / "model.onnx") == answer(tmp_path / "model.onnx") == 1
    assert len(compilations) == 1
    data = np.fromfile(tmp_path / "data", "float32")
    (data * 5).tofile(tmp_path / "data")
    assert answer(tmp_path / "model.onnx") == 5
    (tmp_path / "data").unlink()
    with raises("io", "No such file"):
        answer(tmp_path / "model.onnx")


def test_so_are_the_shapes_the_cpu_and_the_compiler(folder, monkeypatch):
    assert answer(adding(1, None), shape=(2, 1)) == answer(adding(1, None), shape=(2, 3, 1)) == 1
    assert answer(adding(1)) == 1
    count = len(list(folder.iterdir()))
    assert relaxc.__version__ in _core.compiler()
    monkeypatch.setattr(_core, "compiler", lambda: "another")
    assert answer(adding(1)) == 1
    assert len(list(folder.iterdir())) == count + 1


def test_every_byte_and_every_boundary_counts():
    data = np.zeros(9 << 20, "uint8")

    def digest(*parts):
        return _core.digest(b"", [_core.tensor(part) for part in parts])

    digests = [digest(data), digest(data[:5], data[5:]), digest(data[:6], data[6:]), digest(data, data[:0])]
    for position in (0, (4 << 20) - 1, 4 << 20, -1):
        data[position] = 1
        digests.append(digest(data))
        data[position] = 0
    assert len(set(digests)) == len(digests)
    assert digest(data.copy()) == digests[0]


def test_a_copy_of_the_package_finds_the_same_entries(folder, tmp_path):
    onnx.save(adding(1), tmp_path / "model.onnx")
    assert answer(tmp_path / "model.onnx") == 1
    entries = set(folder.iterdir())
    shutil.copytree(Path(relaxc.__file__).parent, tmp_path / "relaxc", copy_function=shutil.copy)
    code = "import os, relaxc; assert os.getcwd() in relaxc.__file__; relaxc.InferenceSession('model.onnx')"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert set(folder.iterdir()) == entries


def test_a_long_compilation_is_logged_once_and_a_cached_one_never(tmp_path, monkeypatch, caplog):
    onnx.save(adding(1), tmp_path / "model.onnx")
    compile = _compiled.compile

    def slowly(*args, **options):
        deadline = time.monotonic() + 60
        while not caplog.records and time.monotonic() < deadline:
            time.sleep(0.01)
        return compile(*args, **options)

    monkeypatch.setattr(_notice, "_LONG_SECONDS", 0)
    monkeypatch.setattr(_compiled, "compile", slowly)
    caplog.set_level("INFO", "relaxc")
    assert answer(tmp_path / "model.onnx") == answer(tmp_path / "model.onnx") == 1
    [message] = caplog.messages
    assert f"compiling {tmp_path / 'model.onnx'}" in message


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:5000], lambda b: b[:-1000] + bytes(1000)])
def test_a_damaged_entry_is_replaced(folder, compilations, damage):
    answer(adding(3))
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert answer(adding(3)) == answer(adding(3)) == 3
    assert len(compilations) == 2


def test_a_session_outlives_the_overwriting_of_its_entry(folder, compilations):
    weights = np.arange(5_000_001, dtype="float32")  # Enough for huge pages, and for a part of one.
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, weights.shape) for name in "xy")
    nodes, initializers = [helper.make_node("Add", ["x", "w"], ["y"])], [numpy_helper.from_array(weights, "w")]
    graph = helper.make_graph(nodes, "large", [x], [y], initializers)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()
    relaxc.InferenceSession(model)
    session = relaxc.InferenceSession(model)
    assert len(compilations) == 1
    (entry,) = folder.iterdir()
    entry.write_bytes(b"")
    np.testing.assert_array_equal(session.run(None, {"x": np.ones_like(weights)})[0], weights + 1)


def test_the_least_recently_used_go_first_and_strangers_stay(folder, compilations, monkeypatch):
    monkeypatch.setenv("RELAXC_CACHE_MB", "1")
    folder.mkdir()
    others = ["mine.rlx", "relaxc-0123456789abcdef.tmp", "relaxc-fedcba9876543210.tmp"]
    for name, times in zip(others, [(0, 0), None, (0, 0)], strict=True):
        (folder / name).touch()
        os.utime(folder / name, times)
    for number, count in [(1, 1), (2, 2), (1, 2), (3, 3), (1, 3), (2, 4)]:
        assert (answer(adding(number)), len(compilations)) == (number, count)
        for entry in folder.glob("[0-9a-f]*.rlx"):  # The file system's clock may be coarse.
            os.utime(entry, (0, entry.stat().st_mtime - 10))
    assert sum(entry.stat().st_size for entry in folder.iterdir()) <= 1 << 20
    assert [(folder / name).exists() for name in others] == [True, True, False]


def test_processes_can_write_and_evict_at_once(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("RELAXC_CACHE_MB", "1")
    for number in range(3):
        onnx.save(adding(number), tmp_path / f"{number}.onnx")
    program = """if True:
        import numpy, relaxc
        for number in [0, 1, 2] * 2:
            (z,) = relaxc.InferenceSession(f"{number}.onnx").run(None, {"x": numpy.zeros((1, 1), "float32")})
            assert (z == number).all()"""
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: run_python("-c", program, cwd=tmp_path), range(3)))
    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * 3
    assert {entry.suffix for entry in folder.iterdir()} == {".rlx"}


def test_it_can_be_turned_off_or_be_unusable(folder, monkeypatch):
    assert answer(adding(1), relaxc.SessionOptions(enable_cache=False)) == 1
    monkeypatch.setenv("RELAXC_CACHE_MB", "0")
    assert answer(adding(1)) == 1
    assert not folder.exists()
    monkeypatch.setenv("RELAXC_CACHE_MB", "1GB")
    with raises("invalid-argument", "RELAXC_CACHE_MB"):
        answer(adding(1))
    monkeypatch.delenv("RELAXC_CACHE_MB")
    folder.touch()
    assert answer(adding(1)) == 1
