"""Names what pictures show, with ResNet-50. One compilation serves pictures of every shape, so none is cropped.

pip install huggingface_hub pillow
make zoo MODELS=resnet50
python examples/classify_image.py photo.jpg ...
"""

import argparse
import json
import os
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image

import relaxc

ZOO = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "relaxc" / "zoo"
SHORTER_SIDE = 224
# Those of ImageNet, on which the model was trained.
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def pixels(path: str) -> NDArray[np.float32]:
    """As [1, channel, height, width]."""
    image = Image.open(path).convert("RGB")
    scale = SHORTER_SIDE / min(image.size)
    image = image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.BICUBIC)
    return ((np.asarray(image, np.float32) / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)[None]


def main() -> None:
    parser = argparse.ArgumentParser(description="Names what pictures show.")
    parser.add_argument("images", nargs="+")
    parser.add_argument("--model", default=ZOO / "resnet50" / "torchscript" / "model.onnx")
    options = parser.parse_args()

    labels = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_text())["id2label"]
    session = relaxc.InferenceSession(options.model)
    for path in options.images:
        [[logits]] = session.run(["logits"], {"pixel_values": pixels(path)})
        odds = np.exp(logits - logits.max())
        print(path)
        for index in np.argsort(-logits)[:3]:
            print(f"{odds[index] / odds.sum():7.1%}  {labels[str(index)]}")


if __name__ == "__main__":
    main()
