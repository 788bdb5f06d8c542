import math

import numpy as np
from op_cases import NONEMPTY, Case, Failure, Input, each, given, real, whole


def iou(a, b):
    (a_low, a_high), (b_low, b_high) = (np.sort(np.reshape(box, (2, 2)), 0) for box in (a, b))
    common = np.prod(np.maximum(np.minimum(a_high, b_high) - np.maximum(a_low, b_low), 0))
    return common and common / (np.prod(a_high - a_low) + np.prod(b_high - b_low) - common)


def kept_boxes(boxes, scores):
    """At most 4 of each class, above a score of 0.2 and with an overlap of at most 0.3."""
    for image, kind in np.ndindex(scores.shape[:2]):
        kept = []
        for box in np.argsort(-scores[image, kind], kind="stable"):
            if scores[image, kind, box] > 0.2 and all(iou(boxes[image, box], boxes[image, k]) <= 0.3 for k in kept):
                kept.append(box)
        yield from ((image, kind, box) for box in kept[:4])


def all_classes_as_onnx(boxes, scores):
    found, rows = list(kept_boxes(boxes, scores)), np.zeros((scores.size, 3), "int64")
    rows[: len(found)] = np.reshape(found, (-1, 3))
    return rows, np.array([len(found)])


def all_classes_as_tensorflow(boxes, scores):
    room = (len(scores), math.prod(scores.shape[1:]))
    rows, best, counts = np.zeros((*room, 2), "int64"), np.zeros(room), np.zeros(len(scores), "int64")
    for image, kind, box in kept_boxes(boxes, scores):
        rows[image, counts[image]], best[image, counts[image]] = (kind, box), scores[image, kind, box]
        counts[image] += 1
    return rows, best, counts


def detections(*shape):
    """A class from -1 to 1, a score and four corners."""

    def fill(rng, extents, _):
        values = rng.uniform(0, 1, extents)
        values[..., 0] = rng.integers(-1, 2, extents[:-1])
        return values

    return Input("float32", (*shape, 6), fill)


def valid_counts(data):
    moved, sources = np.full_like(data, -1), np.full(data.shape[:2], -1, "int32")
    counts = np.zeros(len(data), "int32")
    for image, rows in enumerate(data):
        (valid,) = np.nonzero((rows[:, 1] > 0.25) & (rows[:, 0] >= 0))
        counts[image], moved[image, : len(valid)], sources[image, : len(valid)] = len(valid), rows[valid], valid
    return counts, moved, sources


def suppressed(data, most=None, top=None, across_classes=False, sigma=0, compact=False):
    counts, moved, sources = valid_counts(data)
    rows, chosen, totals = np.full_like(data, -1), np.full_like(sources, -1), np.zeros((len(data), 1), "int32")
    for image, boxes in enumerate(moved):
        order = list(np.argsort(-boxes[: counts[image], 1], kind="stable")[:top])
        left = {box: boxes[box, 1] for box in order}
        while left and totals[image, 0] != most and max(left.values()) > (0.3 if sigma else 0):
            best, rank = max(left, key=left.get), totals[image, 0]
            rows[image, rank if compact or sigma else order.index(best)] = [
                boxes[best, 0],
                left.pop(best),
                *boxes[best, 2:],
            ]
            chosen[image, rank] = sources[image, best]
            totals[image] += 1
            for other in [box for box in left if across_classes or boxes[box, 0] == boxes[best, 0]]:
                shared = iou(boxes[best, 2:], boxes[other, 2:])
                left[other] *= math.exp(-0.5 * shared**2 / sigma) if sigma else 1
                if shared >= 0.25:
                    del left[other]
    return rows, chosen, totals


def suppression(options, reference):
    call = f"R.vision.non_max_suppression(c[1], c[0], c[2], iou_threshold=0.25, {options})"
    return Case(f"c = R.vision.get_valid_counts(x, 0.25); {call}", reference, detections("m", "n"))


def multibox(logits, offsets, anchors):
    size, centre = anchors[..., 2:] - anchors[..., :2], (anchors[..., 2:] + anchors[..., :2]) / 2
    offsets = offsets.reshape(len(offsets), anchors.shape[1], 4) * [0.1, 0.2, 0.3, 0.4]
    centre, half = (centre + offsets[..., :2] * size)[..., ::-1], (np.exp(offsets[..., 2:]) * size / 2)[..., ::-1]
    scores = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    scores[:, 0] = 0
    return np.clip(np.concatenate([centre - half, centre + half], -1), 0, 1), np.where(scores >= 0.25, scores, 0)


REGIONS = [[0, 0, 0, 9, 7], [1, 2.2, 1.4, 2.9, 1.8], [1, -5, 3.2, 6.4, 30], [0, 40, 40, 50, 50]]


def sample(image, y, x):
    """Bilinear, and 0 more than a pixel outside."""
    height, width = image.shape[1:]
    if not (-1 <= y <= height and -1 <= x <= width):
        return np.zeros(len(image))
    rows, columns = (
        np.maximum(1 - abs(np.arange(n) - np.clip(at, 0, n - 1)), 0) for at, n in [(y, height), (x, width)]
    )
    return image @ columns @ rows


def aligned(images, regions, summary, ratio=0, least=1):
    result = np.zeros((len(regions), images.shape[1], 2, 3))
    for region, row, column in np.ndindex(len(regions), 2, 3):
        image, left, top, right, bottom = regions[region] * [1, 0.5, 0.5, 0.5, 0.5]
        ys, xs = (
            start + size * (cell + (np.arange(count) + 0.5) / count)
            for start, cell, size in [
                (top, row, max(bottom - top, least) / 2),
                (left, column, max(right - left, least) / 3),
            ]
            for count in [ratio or math.ceil(size)]
        )
        result[region, :, row, column] = summary([sample(images[int(image)], y, x) for y in ys for x in xs], 0)
    return result


def pooled(images, regions):
    result = np.zeros((len(regions), images.shape[1], 2, 2))
    for region, row, column in np.ndindex(len(regions), 2, 2):
        image, left, top, right, bottom = np.round(regions[region]).astype(int)
        ys, xs = (
            slice(*np.maximum([start + math.floor(cell * size), start + math.ceil((cell + 1) * size)], 0))
            for start, cell, size in [(top, row, (bottom - top + 1) / 2), (left, column, (right - left + 1) / 2)]
        )
        if (cell := images[image, :, ys, xs]).size:
            result[region, :, row, column] = cell.max((1, 2))
    return result


ALL_CLASSES = "R.vision.all_class_non_max_suppression(x, y, R.const(4), R.const(0.3), R.const([0.2]), {!r})"
BOXES = [real(2, "n", 4, low=0, high=1), real(2, "m", "n", low=0, high=1)]
IMAGES = [real(2, 3, "n", "m"), given(REGIONS)]
CASES = [
    Case(ALL_CLASSES.format("onnx"), all_classes_as_onnx, *BOXES),
    Case(ALL_CLASSES.format("tensorflow"), all_classes_as_tensorflow, *BOXES),
    Case("R.vision.get_valid_counts(x, 0.25)", valid_counts, detections("m", "n")),
    suppression("", lambda x: suppressed(x)[1:]),
    suppression("max_output_size=3, force_suppress=True", lambda x: suppressed(x, 3, across_classes=True)[1:]),
    suppression("top_k=9, return_indices=False", lambda x: suppressed(x, top=9)[0]),
    suppression("return_indices=False, invalid_to_bottom=True", lambda x: suppressed(x, compact=True)[0]),
    suppression("soft_nms_sigma=0.05, score_threshold=0.3", lambda x: suppressed(x, sigma=0.05)),
    Case(
        "R.vision.multibox_transform_loc(x, y, z, True, 0.25, (0.1, 0.2, 0.3, 0.4), False)",
        multibox,
        *(real("m", 3, "n"), real("m", "n * 4"), real(1, "n", 4, low=0, high=1)),
    ),
    Case("R.vision.roi_align(x, y, (2, 3), 0.5)", lambda x, y: aligned(x, y, np.mean), *IMAGES, sizes=NONEMPTY),
    Case(
        'R.vision.roi_align(R.permute_dims(x, [0, 2, 3, 1]), y, (2, 3), 0.5, 2, True, "NHWC", "max")',
        lambda x, y: aligned(x, y, np.max, ratio=2, least=0).transpose(0, 2, 3, 1),
        *IMAGES,
        sizes=NONEMPTY,
    ),
    Case("R.vision.roi_pool(x, y, 2, 1.0)", pooled, *IMAGES, sizes=NONEMPTY),
    Failure("R.vision.roi_pool(x, y, 2, 1.0)", "index-out-of-range", real(1, 1, 4, 4), given(REGIONS)),
    Failure(
        "R.vision.non_max_suppression(x, y, z)", "shape-mismatch", real(1, 2, "n"), whole(1), whole(1, 2), size=(5, 3)
    ),
]


@each(CASES)
def test_case(case):
    case.check()
