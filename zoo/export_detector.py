"""Exports torchvision's Faster R-CNN, with seeded weights, for images of any size."""

import torch
import torchvision

from .catalogue import DETECTOR


def main() -> None:
    if DETECTOR.exists():
        return
    torch.manual_seed(0)
    network = torchvision.models.detection.fasterrcnn_resnet50_fpn(
        weights=None, weights_backbone=None, min_size=320, max_size=512, box_score_thresh=0.02
    )
    with torch.no_grad():
        # Statistics that fit the weights keep the features in range, so that boxes and scores differ.
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
        network.backbone.train()(network.transform([torch.rand(3, 240, 320) for _ in range(2)])[0].tensors)
        network.roi_heads.box_predictor.cls_score.weight *= 8
        DETECTOR.parent.mkdir(parents=True, exist_ok=True)
        torch.onnx.export(
            network.eval(),
            ([torch.rand(3, 240, 320)],),
            DETECTOR,
            dynamo=False,
            opset_version=17,
            input_names=["image"],
            output_names=["boxes", "labels", "scores"],
            dynamic_axes={"image": {1: "height", 2: "width"}},
        )


if __name__ == "__main__":
    main()
