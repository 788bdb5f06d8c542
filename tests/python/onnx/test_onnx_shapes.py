"""Shapes that a model computes."""

import re

import numpy as np
import pytest
from onnx import numpy_helper
from onnx_models import WITH_EMPTY, Fed, Graph, Weights
from support import run_passes

import relaxc


def extent(graph, x, axis):
    return graph.Unsqueeze(graph.Gather(graph.Shape(x), axis), [0])


def imported(graph, result):
    return relaxc._core.import_onnx(graph.model(result).SerializeToString()).script()


def planned(graph, result):
    scripts = []

    @relaxc.ir.instrument.pass_instrument
    class Printer:
        def run_after_pass(self, module, info):
            scripts.append(module["main"].script())

    with relaxc.transform.PassContext(instruments=[Printer()]):
        relaxc.compile(graph.model(result).SerializeToString())
    return scripts[-1]


def test_a_chain_that_computes_a_shape_leaves_only_the_reshape():
    graph, x = Graph(17), Fed("n", "m", 12)
    width = graph.Div(extent(graph, x, -1), [3])
    result = graph.Reshape(x, graph.Concat(extent(graph, x, 0), extent(graph, x, 1), [-1], width, axis=0))
    graph.check(result)
    text = imported(graph, result)
    assert "R.shape([n, m, 3, 4])" in text
    assert not any(leftover in text for leftover in ["match_cast", "shape_to_tensor", "concat"])


def test_the_idiom_of_expand_with_minus_one_is_followed():
    graph, x, mask = Graph(17), Fed("n", "m"), Fed(1, 1, "m")
    target = graph.Concat(extent(graph, x, 0), [2, -1], axis=0)
    ones = graph.ConstantOfShape(graph.Shape(target), value=numpy_helper.from_array(np.int64([1])))
    result = graph.Expand(mask, graph.Where(graph.Equal(target, graph.Mul(ones, -1)), ones, target))
    graph.check(result, WITH_EMPTY)
    assert "R.shape([n, 2, m])" in imported(graph, result)


def test_expanding_to_a_sum_of_extents_keeps_that_sum():
    graph, x, y = Graph(17), Fed("n"), Fed("m")
    both = graph.Concat(x, y, axis=0)
    result = graph.Add(both, graph.Expand(graph.Slice(both, [0], [2**63 - 1]), graph.Shape(both)))
    graph.check(result, WITH_EMPTY)
    assert not any(leftover in imported(graph, result) for leftover in ["Select", "match_cast", "slice", "broadcast"])


def test_an_extent_that_is_used_as_data_needs_no_tensor_of_the_shape():
    graph, x = Graph(17), Fed("n", "m", dtype="int64")
    result = graph.Add(x, graph.Gather(graph.Shape(x), 1))
    graph.check(result)
    assert "shape_to_tensor" not in imported(graph, result)


def test_extents_after_a_convolution_equal_the_quotients_that_a_model_works_out():
    graph, x = Graph(17), Fed(1, 1, "n", "m")
    y = graph.Conv(x, np.ones((2, 1, 3, 3), "float32"), strides=[2, 2], pads=[1] * 4)
    height, width = (graph.Add(graph.Div(graph.Sub(extent(graph, x, axis), [1]), [2]), [1]) for axis in (2, 3))
    result = graph.Reshape(y, graph.Concat([2], graph.Mul(height, width), axis=0))
    graph.check(result)
    assert "match_cast" not in imported(graph, result)


def test_the_root_of_a_constant_extent_is_a_constant():
    graph, x = Graph(17), Fed("n", 16)
    side = graph.Cast(graph.Pow(graph.Cast(extent(graph, x, 1), to=1), np.float32(0.5)), to=7)
    assert "R.shape([n, 4, 4])" in imported(graph, graph.Reshape(x, graph.Concat([0], side, side, axis=0)))


def test_the_bounds_of_a_slice_need_no_constant_length_if_its_axes_have_one():
    graph = Graph(17)
    graph.check(graph.Slice(Fed("n", 4), Fed("m", dtype="int64", low=0, high=2), [3], [1]), [(5, 1)])


def test_a_reduction_of_a_shape_is_followed():
    graph, x = Graph(17), Fed("n", "m", 3)
    rows = graph.ReduceProd(graph.Slice(graph.Shape(x), [0], [-1]))
    result = graph.Reshape(x, graph.Concat(rows, [3], axis=0))
    graph.check(result)
    assert "match_cast" not in imported(graph, result)


def test_an_extent_that_turns_out_to_be_zero_copies_the_input():
    graph = Graph(17)
    result = graph.Reshape(Fed(6, 2), graph.Concat(graph.Shape(Fed("n")), [-1], axis=0))
    graph.check(result, [(0, 0), (3, 0), (12, 0)])


def test_a_computed_shape_can_be_data_too():
    graph, x = Graph(17), Fed("n", "m")
    shape = graph.Sub(graph.Shape(x), [7, 0])
    graph.check([shape, graph.Div(shape, 2), graph.Div(x, graph.Sqrt(graph.Cast(extent(graph, x, 1), to=1)))])


def test_extents_that_can_only_broadcast_if_equal_are_checked_to_be():
    graph, x = Graph(17), Fed("n", 2)
    result = graph.Add(x, graph.Slice(np.arange(16, dtype="float32").reshape(8, 2), [0], extent(graph, x, 0)))
    graph.check(result, [(0, 0), (1, 0), (8, 0)])
    assert "Select" not in imported(graph, result)
    with pytest.raises(relaxc.Error, match=r"node 'add\d+' \(Add\): error\[shape-mismatch\]"):
        relaxc.compile(graph.model(result).SerializeToString())(np.zeros((9, 2), "float32"))


def doubled(graph, image):
    return graph.Resize(image, None, np.array([1, 1, 2, 2], "float32"))


@pytest.mark.parametrize("order", [list, reversed])
def test_an_extent_that_cannot_be_one_is_the_results(order):
    graph = Graph(17)
    result = graph.Sub(*order([Fed(3, "n", 1), doubled(graph, Fed(1, 3, "m", 2))]))
    graph.check(result, [(6, 3), (1, 3), (2, 1), (1, 1)])
    assert '-> R.Tensor((1, 3, "m * 2", 4)' in imported(graph, result)
    with pytest.raises(
        relaxc.Error,
        match=r"node 'sub\d+' \(Sub\): .*`operand_to_broadcast` must have extent 6 .* axis 1, .*\(3, 5, 1\)",
    ):
        relaxc.compile(graph.model(result).SerializeToString())(**graph.feed(5, 3))


def test_a_feature_pyramid_keeps_its_channels_last():
    graph, weights = Graph(17), Weights()
    levels = [Fed(1, 16, "n", "m")]
    for _ in range(3):
        levels.append(graph.Conv(levels[-1], weights(16, 16, 3, 3), strides=[2, 2], pads=[1] * 4))
    merged = graph.Add(levels[2], doubled(graph, levels[3]))
    result = graph.Conv(graph.Add(levels[1], doubled(graph, merged)), weights(16, 16, 3, 3), pads=[1] * 4)
    graph.check(result, [(8, 16), (15, 24), (2, 8), (1, 1)], atol=1e-3)
    module = relaxc._core.import_onnx(graph.model(result).SerializeToString())
    placed = run_passes(module, ["PlaceChannelsLast", "SimplifyDataMovement", "DeadCodeElimination"])
    assert placed.script().count("R.permute_dims") == 2  # Of the input and of the result.


def test_an_operand_that_may_be_one_is_never_written_out_at_full_size():
    graph, weights, gate = Graph(17), Weights(), Fed(1, 16, "n", "n")
    result = doubled(graph, Fed(1, 16, "m", "m"))
    for _ in range(3):
        result = graph.Conv(graph.Mul(result, gate), weights(16, 16, 2, 2), pads=[1, 1, 0, 0])
    graph.check(result, [(1, 4), (8, 4)], atol=1e-3)
    assert not re.search(
        r"cls\.(fused_)?(permute_dims\d*_)?broadcast_to\d*(_permute_dims\d*)?\(", planned(graph, result)
    )


def test_broadcasts_of_unrelated_extents_do_not_grow_the_shapes():
    graph, x, y = Graph(17), Fed("n"), Fed("m")
    result = x
    for _ in range(20):
        result = graph.Sub(y, graph.Add(result, x))
    graph.check(result, [(4, 4), (1, 4), (4, 1)])
    assert max(map(len, imported(graph, result).splitlines())) < 400


def test_an_imported_model_prints_and_parses_back():
    graph, x = Graph(17), Fed("past + 1", None, 4)
    result = graph.Reshape(graph.Slice(x, [1], [-1]), Fed(2, dtype="int64"))
    module = relaxc._core.import_onnx(graph.model(result).SerializeToString())
    assert relaxc.ir.structural_equal(relaxc.script.from_source(module.script(show_meta=True)), module)
