"""What ONNX Runtime lets pass though ONNX does not, and applications rely on."""

import numpy as np
import pytest
from onnx_models import Fed, Graph, peer
from support import raises

import relaxc

POOLS = [
    ("MaxPool", {}),
    ("AveragePool", {}),
    ("AveragePool", {"count_include_pad": 1}),
    ("MaxPool", {"outputs": 2}),
]


def assert_sessions_agree(model, feeds):
    ours, theirs = relaxc.InferenceSession(model), peer(model)
    for feed in feeds:
        for actual, expected in zip(ours.run(None, feed), theirs.run(None, feed), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6, strict=True)
    return ours


@pytest.mark.parametrize(("op_type", "options"), POOLS)
def test_an_axis_that_is_a_little_shorter_than_a_pool_has_one_window(op_type, options):
    def pooled(*shape):
        g = Graph(17)
        return g, getattr(g, op_type)(Fed(1, 2, *shape), kernel_shape=[3, 2], strides=[3, 2], **options)

    g, results = pooled(2, 9)
    g.check(results, [(1, 1)])
    g, results = pooled("n", "m")
    assert_sessions_agree(g.model(results), [g.feed(*size) for size in [(2, 9), (7, 8), (1, 1), (6, 1)]])
    with pytest.raises(relaxc.Error, match=rf"\({op_type}\): error\[shape-mismatch"):
        relaxc.compile(g.model(results))(**g.feed(2, 9))


def test_such_a_pool_is_not_compiled_again_for_each_width():
    g = Graph(17)
    model = g.model(g.MaxPool(Fed(1, 2, "n", "m"), kernel_shape=[3, 2], strides=[3, 2]))
    session = assert_sessions_agree(model, [g.feed(2, width) for width in (8, 11, 30)])
    assert len(session._engine._runners) == 2


@pytest.mark.parametrize("end", [2**31 - 1, 2**63 - 1])
def test_the_largest_end_of_a_slice_is_the_start_when_it_goes_backwards(end):
    g = Graph(17)
    g.check(g.Slice(Fed("n"), [-1], [end], [0], [-1]))


def test_a_scalar_may_be_fed_as_a_vector_and_a_stranger_as_none():
    g = Graph(17)
    model = g.model(g.Add(Fed(), Fed("n")))
    feed = g.feed(3, 1)
    assert_sessions_agree(model, [feed | {"x0": np.float32([4])}, feed | {"token_type_ids": None}])


def test_the_ort_format_is_named():
    with raises("invalid-model", r"`\.ort` format"):
        relaxc.InferenceSession(b"\x14\x00\x00\x00ORTM" + bytes(100))


def test_an_error_in_a_feed_names_its_model(tmp_path):
    g = Graph(17)
    (tmp_path / "second.onnx").write_bytes(g.model(g.Neg(Fed(3))).SerializeToString())
    with pytest.raises(relaxc.Error, match=r"second\.onnx: error\[shape-mismatch"):
        relaxc.InferenceSession(tmp_path / "second.onnx").run(None, {"x0": np.ones(2, "float32")})
