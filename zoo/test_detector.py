"""Faster R-CNN, whose extents depend on the image and on what it finds. `make zoo` exports it and runs this."""

import numpy as np
import onnxruntime
import pytest

import relaxc

from .catalogue import DETECTOR


@pytest.fixture(scope="module")
def detector():
    if not DETECTOR.exists():
        pytest.skip("Faster R-CNN has not been exported")
    return relaxc.compile(DETECTOR)


@pytest.mark.parametrize("size", [(240, 320), (333, 217), (97, 400), (480, 480)])
def test_one_compilation_finds_what_onnx_runtime_finds_at_any_size(detector, size):
    image = np.random.default_rng(0).random((3, *size), "float32")
    boxes, labels, scores = (result.numpy() for result in detector(image))
    their_boxes, their_labels, their_scores = onnxruntime.InferenceSession(DETECTOR).run(None, {"image": image})
    assert len(scores) == len(their_scores) > 10
    np.testing.assert_allclose(scores, their_scores, atol=1e-3)
    # Detections whose scores all but tie may come in either order.
    distance = np.abs(boxes[:, None] - their_boxes).max(-1) + (labels[:, None] != their_labels)
    assert distance.min(0).max() < 0.1
