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


def spelled_atan2(g, y, x):
    zero, pi = np.float32(0), np.float32(np.pi)
    angle = g.Atan(g.Div(y, x))
    return g.Where(g.Less(x, zero), g.Where(g.Greater(y, zero), g.Add(angle, pi), g.Sub(angle, pi)), angle)


def test_the_phase_of_a_real_signal_is_numpys_where_it_has_no_imaginary_part():
    g = Graph(17)
    bins = g.Transpose(g.STFT(Fed("m", "n", 1), np.int64(5), None, np.int64(20)), perm=[0, 2, 1, 3])
    real, imaginary = (g.Gather(bins, np.int64(part), axis=3) for part in (0, 1))

    def reference(feed):
        frames = np.lib.stride_tricks.sliding_window_view(feed["x0"][..., 0].astype("float64"), 20, axis=1)[:, ::5]
        return [np.angle(np.fft.rfft(frames)).astype("float32").transpose(0, 2, 1)]

    feeds = [g.feed(400, 2), {"x0": np.zeros((1, 40, 1), "float32")}]
    assert all((reference(feeds[0])[0][:, last] == np.float32(np.pi)).any() for last in (0, 10))
    check(g.model(spelled_atan2(g, imaginary, real)), feeds, reference)


def test_anywhere_else_that_spelling_of_atan2_is_taken_literally():
    g = Graph(17)
    y, x = fed([0, 0, 1, -1], "float32"), fed([-1, 0, -1, -1], "float32")
    g.check([spelled_atan2(g, y, x), g.DFT(Fed(1, 4, 1), axis=1)], [(1, 1)])
