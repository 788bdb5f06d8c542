"""Nodes that today's specification has no place for, and that ONNX Runtime runs."""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_models import Fed, Graph, Weights, check, fed, peer

import relaxc

W = Weights()
IMAGE = Fed(2, 3, "n", "m")
SIZES = [(5, 6), (9, 4)]


def test_an_empty_auto_pad_is_notset():
    g = Graph(19)
    results = [
        g.Conv(IMAGE, W(2, 3, 2, 2), auto_pad="", pads=[1, 0, 0, 1]),
        g.ConvTranspose(IMAGE, W(3, 2, 2, 2), auto_pad=""),
        *(getattr(g, op)(IMAGE, kernel_shape=[2, 2], auto_pad="") for op in ["MaxPool", "AveragePool", "LpPool"]),
    ]
    g.check(results, SIZES)


def test_an_empty_list_has_its_default():
    g = Graph(19)
    result = g.ConvTranspose(IMAGE, W(3, 2, 2, 2))
    without = peer(g.model(result))
    for name in ["pads", "strides", "dilations", "output_shape"]:
        g.nodes[-1].attribute.append(helper.make_attribute(name, [], attr_type=onnx.AttributeProto.INTS))
    g.check(result, SIZES, reference=lambda feed: without.run(None, feed))


@pytest.mark.parametrize("auto_pad", ["VALID", "SAME_UPPER"])
def test_a_pool_passes_over_its_pads_beside_auto_pad(auto_pad):
    g = Graph(19)
    g.check(g.MaxPool(IMAGE, kernel_shape=[3, 3], pads=[1, 1, 1, 1], auto_pad=auto_pad), SIZES)


def test_an_attribute_for_internal_use_is_passed_over():
    g = Graph(17)
    model = g.model([g.Relu(IMAGE, __note=1), g.Twice(IMAGE, domain="local", __note=2)])
    body = [helper.make_node("Add", ["a", "a"], ["b"], __note=3)]
    model.functions.append(helper.make_function("local", "Twice", ["a"], ["b"], body, list(model.opset_import)))
    model.opset_import.append(helper.make_opsetid("local", 1))
    check(model, [g.feed(2, 3)])


def test_any_other_unknown_attribute_is_refused():
    g = Graph(17)
    with pytest.raises(relaxc.Error, match="`_note` is not supported"):
        relaxc.compile(g.model(g.Relu(IMAGE, _note=1)).SerializeToString())


WITHDRAWN = {
    "Affine": lambda g: g.Affine(IMAGE, alpha=1.5, beta=-2.0),
    "ImageScaler": lambda g: g.ImageScaler(IMAGE, scale=0.5, bias=[1.0, -2.0, 3.0]),
    "ParametricSoftplus": lambda g: g.ParametricSoftplus(IMAGE, alpha=2.0, beta=60.0),
    "Scale": lambda g: g.Scale(IMAGE, scale=2.5),
    "ScaledTanh": lambda g: g.ScaledTanh(IMAGE, alpha=2.0, beta=0.5),
    "ThresholdedRelu": lambda g: g.ThresholdedRelu(IMAGE, alpha=0.5),
    "Crop": lambda g: [g.Crop(IMAGE, border=[1, 2, 0, 1]), g.Crop(IMAGE, border=[1, 0, 0, 0], scale=[4, 2])],
    "DynamicSlice": lambda g: [
        g.DynamicSlice(IMAGE, fed([1, -2]), fed([9, -1])),
        g.DynamicSlice(IMAGE, [1], [-1], fed([2])),
    ],
    "MeanVarianceNormalization": lambda g: [
        g.MeanVarianceNormalization(IMAGE, across_channels=across, normalize_variance=scales)
        for across in (0, 1)
        for scales in (0, 1)
    ],
}


@pytest.mark.parametrize("op_type", WITHDRAWN)
def test_a_withdrawn_operator(op_type):
    graph = Graph(8)
    graph.check(WITHDRAWN[op_type](graph), SIZES)


def test_a_crop_must_fit():
    g = Graph(8)
    compiled = relaxc.compile(g.model(g.Crop(IMAGE, border=[1, 0, 0, 0], scale=[4, 4])).SerializeToString())
    with pytest.raises(relaxc.Error, match="Crop"):
        compiled(**g.feed(4, 4))


@pytest.mark.parametrize(("dtype", "low", "high"), [("uint8", 0, 256), ("int8", -128, 128), ("int32", -9999, 9999)])
@pytest.mark.parametrize("scales", [(2, 2), (0.5, 4), (0.25, 0.5)])
def test_linear_resize_of_integers(dtype, low, high, scales):
    g, x = Graph(19), Fed(1, 2, "n", "m", dtype=dtype, low=low, high=high)
    g.check(g.Resize(x, None, np.float32([1, 1, *scales]), mode="linear"), [(8, 12), (4, 6)])


def test_linear_resize_keeps_a_flat_image_of_bytes_flat():
    g = Graph(19)
    result = g.Resize(fed(np.full((1, 1, 7, 11), 255), "uint8"), None, None, [1, 1, 23, 17], mode="linear")
    g.check(result, [(1, 1)], reference=lambda feed: [np.full((1, 1, 23, 17), 255, "uint8")])
