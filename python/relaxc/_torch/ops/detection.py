"""The operators of `torchvision` that detectors use."""

from ..._graph import Int, Term
from ..table import Call, translates
from .loops import greatest


@translates("torchvision::nms")
def suppress(c: Call, boxes: Term, scores: Term, overlap: float) -> Term:
    boxes = boxes.widened().unsqueeze(0)
    return boxes.suppressed(boxes.like(scores).reshape([1, 1, boxes.shape[1]]), boxes.like(overlap)).at(1, 2)


def _taps(c: Call, start: Term, span: Term, bins: Int, extent: Int, ratio: int) -> tuple[Term, Term]:
    """The positions along one axis that each bin of each region reads, and their weights: [region, bin, tap]."""
    size = (span / bins).along(0, 3)
    samples = size.like(ratio) if ratio > 0 else size.op("ceil")
    taps = c.graph.iota(2 * (ratio if ratio > 0 else greatest(samples)))
    sample, side = size.like(taps // 2), size.like(taps % 2)
    at = start.along(0, 3) + c.graph.iota(bins, size.dtype).along(0, 2) * size + (sample + 0.5) * size / samples
    counts = (at >= -1) & (at <= extent) & (sample < samples)
    at = at.apply("maximum", 0).apply("minimum", extent - 1)
    place = at.op("floor") + side
    weights = ((1 - (at - place).op("abs")) / samples).where(counts, 0)
    return place.astype("int64").apply("minimum", extent - 1), weights


@translates("torchvision::roi_align")
def align_regions(
    c: Call, x: Term, regions: Term, scale: float, rows: Int, columns: Int, ratio: int, aligns: bool
) -> Term:
    def along(coordinate: int, bins: Int, extent: Int) -> tuple[Term, Term]:
        start, end = (c.working(regions).at(1, i) * scale - 0.5 * aligns for i in (coordinate, coordinate + 2))
        return _taps(c, start, end - start if aligns else (end - start).apply("maximum", 1), bins, extent, ratio)

    # The axes are the region, the row, the column, the taps of those two, and the channel.
    ys, heights = (each.unsqueeze(2).along(0, 5) for each in along(2, rows, x.shape[2]))
    xs, widths = (each.unsqueeze(1).unsqueeze(3) for each in along(1, columns, x.shape[3]))
    images = regions.at(1, 0).astype("int64").between(0, x.shape[0] - 1, "the image of a region").along(0, 5)
    pixels = c.working(x).moved(1, -1).op("index_tensor", [images, ys, xs])
    return (pixels * (heights * widths).along(0, 6)).reduce("sum", [3, 4], False).moved(-1, 1)
