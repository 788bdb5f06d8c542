"""Compiles a PyTorch model by both routes, and compares each with eager PyTorch.

pip install torch
python examples/from_pytorch.py [model.rlx]
"""

import sys

import torch

import relaxc


def report(route: str, x: torch.Tensor, result: torch.Tensor, expected: torch.Tensor) -> None:
    print(f"{route}, at {tuple(x.shape)}: the largest difference is {(result - expected).abs().max():.1e}")


@torch.no_grad()
def main() -> None:
    path = sys.argv[1] if len(sys.argv) > 1 else "model.rlx"
    model = torch.nn.TransformerEncoderLayer(128, 4, 512, activation="gelu", batch_first=True).eval()
    inputs = [torch.randn(2, 10, 128), torch.randn(5, 77, 128)]

    fast = torch.compile(model, backend="relaxc", dynamic=True, options={"fallback": False})
    for x in inputs:
        report("torch.compile", x, fast(x), model(x))

    sizes = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length")}
    relaxc.compile(torch.export.export(model, (inputs[0],), dynamic_shapes=[sizes])).save(path)
    deployed = relaxc.load(path)  # This needs no PyTorch.
    for x in inputs:
        report("torch.export", x, torch.from_dlpack(deployed(x.numpy())), model(x))


if __name__ == "__main__":
    main()
