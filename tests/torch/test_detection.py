import pytest
import torch
from torchvision import ops

import relaxc


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def boxes_of(count):
    corners = torch.rand(count, 2) * 30 - 4
    return torch.cat([corners, corners + torch.rand(count, 2) * 20], 1)


def assert_serves_all_sizes(function, inputs_of):
    examples = inputs_of(7)
    shapes = [[torch.export.Dim.AUTO] * each.ndim for each in examples]
    compiled = relaxc.compile(torch.export.export(Calling(function), examples, dynamic_shapes=shapes))
    for count in (0, 1, 7, 200):
        inputs = inputs_of(count)
        torch.testing.assert_close(torch.from_dlpack(compiled(*inputs)), function(*inputs))


@pytest.mark.parametrize("overlap", [0.0, 0.3, 0.7])
def test_suppression(overlap):
    assert_serves_all_sizes(
        lambda boxes, scores: ops.nms(boxes, scores, overlap), lambda n: (boxes_of(n), torch.randn(n))
    )


@pytest.mark.parametrize("ratio", [-1, 2])
@pytest.mark.parametrize("aligned", [False, True])
def test_aligned_regions(ratio, aligned):
    assert_serves_all_sizes(
        lambda x, regions: ops.roi_align(x, regions, (3, 4), 0.5, ratio, aligned),
        lambda n: (torch.randn(2, 6, 11, 9 + n % 3), torch.cat([torch.randint(2, (n, 1)), boxes_of(n)], 1)),
    )
