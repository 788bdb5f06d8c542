"""Operators that are algorithms, at sizes that reach their heaps, early exits and radices."""

import numpy as np
import pytest
from onnx_models import Fed, Graph, check, fed


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("k", [1, 5, 64, 200])
def test_top_k_puts_the_earliest_of_equals_first(k, axis, largest):
    g = Graph(11)
    shape = ("n", "m") if axis == 0 else ("m", "n")
    results = g.TopK(Fed(*shape, dtype="int32", low=-40, high=40), [k], axis=axis, largest=largest, outputs=2)

    def reference(feed):
        order = np.argsort(-feed["x0"] if largest else feed["x0"], axis, kind="stable").take(range(k), axis)
        return [np.take_along_axis(feed["x0"], order, axis), order]

    g.check(results, [(k, 2), (k + 1, 1), (5003, 3)], reference=reference, evaluates=False, folds=False)


@pytest.mark.parametrize("values", [np.arange(3000), -np.arange(3000), np.zeros(3000)], ids=["up", "down", "flat"])
def test_top_k_of_ordered_values(values):
    g = Graph(11)
    g.check(g.TopK(fed(values, "float32"), [7], outputs=2), [(1, 1)])


@pytest.mark.parametrize("is_centred", [0, 1])
@pytest.mark.parametrize(
    ("most", "overlap", "least_score"), [(0, 0.5, 0), (3, 0.5, 0.2), (1000, 0.3, -9), (1000, 0, 0.9), (50, 1, 2)]
)
def test_suppression_of_many_boxes(most, overlap, least_score, is_centred):
    g = Graph(11)
    boxes, scores = Fed(2, "n", 4, low=0.1, high=9), Fed(2, "m", "n", low=-1, high=1)
    thresholds = np.float32([overlap]), np.float32([least_score])
    kept = g.NonMaxSuppression(boxes, scores, [most], *thresholds, center_point_box=is_centred)
    g.check(kept, [(1, 1), (700, 3)], evaluates=False, folds=False)


@pytest.mark.parametrize(("parts", "inverse", "onesided"), [(1, 0, 0), (1, 0, 1), (2, 0, 0), (2, 1, 0)])
def test_one_fourier_transform_serves_every_length(parts, inverse, onesided):
    g = Graph(17)
    model = g.model(g.DFT(Fed("m", "n", parts), axis=1, inverse=inverse, onesided=onesided))

    def reference(feed):
        signals = feed["x0"].astype("float64") @ np.array([1, 1j])[:parts]
        bins = np.fft.ifft(signals) if inverse else np.fft.fft(signals)
        bins = bins[:, : signals.shape[1] // 2 + 1] if onesided else bins
        return [np.stack([bins.real, bins.imag], -1).astype("float32")]

    # As a matrix, the last would take 2^36 elements.
    feeds = [g.feed(length, 2) for length in (1, 2, 12, 97, 400, 1001, 2**18)]
    check(model, feeds, reference, evaluates=False, folds=False)
