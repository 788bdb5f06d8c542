"""Architectures that are run with seeded weights: their speed and their arithmetic do not depend on training."""

from collections.abc import Callable
from typing import Any

import torch
import torchvision
from torch import Tensor, nn


def calibrated(network: nn.Module, *shape: int) -> nn.Module:
    """Without statistics that fit the weights, the activations vanish and any answer would match."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d | nn.BatchNorm3d):
            module.momentum = None
            nn.init.normal_(module.bias, std=0.5)
    with torch.no_grad():
        network.train()(torch.randn(shape))
    return network.eval()


def _layer(inputs: int, outputs: int, size: int, stride: int = 1, activation: type[nn.Module] = nn.SiLU) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


class UNet(nn.Module):
    """Ronneberger, Fischer and Brox's, with padding, batch norms and half the channels."""

    WIDTHS = (32, 64, 128, 256, 512)

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(self._twice, (3, *self.WIDTHS), self.WIDTHS))
        rising = self.WIDTHS[-2::-1]
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in rising)
        self.up = nn.ModuleList(self._twice(2 * width, width) for width in rising)
        self.classify = nn.Conv2d(self.WIDTHS[0], 2, 1)

    @staticmethod
    def _twice(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(*(_layer(width, outputs, 3, activation=nn.ReLU) for width in (inputs, outputs)))

    def forward(self, x: Tensor) -> Tensor:
        skipped = [self.down[0](x)]
        for level in self.down[1:]:
            skipped.append(level(nn.functional.max_pool2d(skipped[-1], 2)))
        x = skipped.pop()
        for enlarge, level in zip(self.enlarge, self.up, strict=True):
            x = level(torch.cat([skipped.pop(), enlarge(x)], 1))
        return self.classify(x)


class Recurrent(nn.Module):
    """Scores each token from a recurrent network's output."""

    def __init__(self, layers: nn.LSTM | nn.GRU) -> None:
        super().__init__()
        self.layers = layers
        self.classify = nn.Linear(layers.hidden_size * (1 + layers.bidirectional), 40)

    def forward(self, x: Tensor) -> Tensor:
        return self.classify(self.layers(x)[0])


class CrossStage(nn.Module):
    """Half the channels go through `depth` bottlenecks, and half around them."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, *, residual: bool = False) -> None:
        super().__init__()
        half = outputs // 2
        self.residual = residual
        self.through, self.around = _layer(inputs, half, 1), _layer(inputs, half, 1)
        self.necks = nn.ModuleList(nn.Sequential(_layer(half, half, 1), _layer(half, half, 3)) for _ in range(depth))
        self.join = _layer(outputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        y = self.through(x)
        for neck in self.necks:
            y = y + neck(y) if self.residual else neck(y)
        return self.join(torch.cat([y, self.around(x)], 1))


class Suppression(torch.autograd.Function):
    """ONNX's NonMaxSuppression, on boxes that are given by their centres and sizes."""

    MOST, OVERLAP, LEAST_SCORE = 100, 0.45, 0.25

    @classmethod
    def forward(cls, _: Any, boxes: Tensor, scores: Tensor) -> Tensor:
        image, kind, box = torch.where(scores > cls.LEAST_SCORE)
        group = image * scores.shape[1] + kind
        # Boxes of different groups are moved too far apart to overlap.
        corners = torchvision.ops.box_convert(boxes[image, box], "cxcywh", "xyxy").double() + 1e4 * group[:, None]
        kept = torchvision.ops.nms(corners, scores[image, kind, box].double(), cls.OVERLAP)
        group, order = group[kept].sort(stable=True)
        rank = torch.arange(group.shape[0]) - torch.searchsorted(group, group)
        return torch.stack([image, kind, box], 1)[kept[order][rank < cls.MOST]]

    @classmethod
    def symbolic(cls, graph: Any, boxes: Any, scores: Any) -> Any:
        limits = [graph.op("Constant", value_t=torch.tensor([x])) for x in (cls.MOST, cls.OVERLAP, cls.LEAST_SCORE)]
        return graph.op("NonMaxSuppression", boxes, scores, *limits, center_point_box_i=1)


class Detector(nn.Module):
    """A one-stage detector the size of YOLOv5n. At 640x640 it scores 25,200 boxes in 80 classes."""

    ANCHORS, CLASSES = 3, 80

    def __init__(self) -> None:
        super().__init__()

        def halving(width: int, depth: int) -> nn.Module:
            return nn.Sequential(_layer(width // 2, width, 3, 2), CrossStage(width, width, depth, residual=True))

        self.to_eighth = nn.Sequential(_layer(3, 16, 6, 2), halving(32, 1), halving(64, 2))
        self.to_sixteenth = halving(128, 3)
        self.to_pyramid = nn.Sequential(halving(256, 1), _layer(256, 128, 1))
        self.from_pyramid = nn.Sequential(_layer(512, 256, 1), _layer(256, 128, 1))
        self.up = nn.ModuleList([nn.Sequential(CrossStage(256, 128), _layer(128, 64, 1)), CrossStage(128, 64)])
        self.shrink = nn.ModuleList(_layer(width, width, 3, 2) for width in (64, 128))
        self.down = nn.ModuleList(CrossStage(width, width) for width in (128, 256))
        self.heads = nn.ModuleList(nn.Conv2d(width, self.ANCHORS * (5 + self.CLASSES), 1) for width in (64, 128, 256))
        for head in self.heads:  # As in a trained one, few boxes are likely to hold anything.
            nn.init.normal_(head.weight, std=1.2 * head.in_channels**-0.5)
            head.bias.data.view(self.ANCHORS, -1)[:, 4:] = -2.6

    def features(self, x: Tensor) -> list[Tensor]:
        def joined(small: Tensor, large: Tensor) -> Tensor:
            return torch.cat([nn.functional.interpolate(small, scale_factor=2.0), large], 1)

        eighth = self.to_eighth(x)
        sixteenth = self.to_sixteenth(eighth)
        pyramid = [self.to_pyramid(sixteenth)]
        for _ in range(3):
            pyramid.append(nn.functional.max_pool2d(pyramid[-1], 5, 1, 2))
        top = self.from_pyramid(torch.cat(pyramid, 1))
        middle = self.up[0](joined(top, sixteenth))
        levels = [self.up[1](joined(middle, eighth))]
        for shrink, down, beside in zip(self.shrink, self.down, (middle, top), strict=True):
            levels.append(down(torch.cat([shrink(levels[-1]), beside], 1)))
        return levels

    def forward(self, x: Tensor) -> Tensor:
        """For each box that is kept, its centre, its size, its score and its class."""
        found = []
        for head, level, stride in zip(self.heads, self.features(x), (8, 16, 32), strict=True):
            side = int(level.shape[-1])
            y = head(level).view(-1, self.ANCHORS, 5 + self.CLASSES, side, side).permute(0, 1, 3, 4, 2).sigmoid()
            centre, size, rest = y.split((2, 2, 1 + self.CLASSES), 4)
            cells = torch.stack(torch.meshgrid(torch.arange(side), torch.arange(side), indexing="xy"), 2)
            y = torch.cat([(centre * 2 + cells - 0.5) * stride, (size * 2) ** 2 * (4 * stride), rest], 4)
            found.append(y.flatten(1, 3))
        boxes, likelihood, kinds = torch.cat(found, 1).split((4, 1, self.CLASSES), 2)
        scores = (kinds * likelihood).transpose(1, 2)
        image, kind, box = Suppression.apply(boxes, scores).unbind(1)
        return torch.cat([boxes[image, box], scores[image, kind, box, None], kind[:, None].float()], 1)


class Segmenter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = torchvision.models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x)["out"]


ARCHITECTURES: dict[str, Callable[[], nn.Module]] = {
    "resnext50": lambda: calibrated(torchvision.models.resnext50_32x4d(), 4, 3, 224, 224),
    "deeplabv3": lambda: calibrated(Segmenter(), 8, 3, 256, 256),
    "unet": lambda: calibrated(UNet(), 2, 3, 96, 96),
    "lstm": lambda: Recurrent(nn.LSTM(128, 256, num_layers=2, bidirectional=True, batch_first=True)),
    "gru": lambda: Recurrent(nn.GRU(128, 256, batch_first=True)),
    "detector": lambda: calibrated(Detector(), 1, 3, 640, 640),
}
