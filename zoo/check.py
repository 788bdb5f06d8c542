"""Compiles each exported model once, and compares it at every recorded shape with PyTorch and with ONNX Runtime.

The error of an output is its largest difference from the reference, as a share of the reference's largest value.
"""

import argparse
import sys
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

import relaxc

from .catalogue import EXPORTERS, MODELS, Model

TOLERANCE = 1e-4


def error(actual: Sequence[NDArray[Any]], expected: Sequence[NDArray[Any]]) -> float:
    errors = [
        np.abs(a - e).max() / np.abs(e).max() if a.shape == e.shape else np.inf
        for a, e in zip(actual, expected, strict=True)
    ]
    return float(np.max(errors))


def check(model: Model, exporter: str) -> tuple[bool, str]:
    """Whether it matches, and the rest of its row in the table."""
    start = time.perf_counter()
    executable = relaxc.compile(model.path(exporter))
    seconds = time.perf_counter() - start
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    peer = onnxruntime.InferenceSession(model.path(exporter), options, providers=["CPUExecutionProvider"])

    errors = []
    for index in range(len(model.shapes)):
        recorded = np.load(model.reference_path(index))
        feed = {spec.name: recorded[spec.name] for spec in model.inputs}
        result = executable(**feed)
        actual = [each.numpy() for each in (result if isinstance(result, tuple) else [result])]
        errors.append([error(actual, [recorded[name] for name in model.outputs]), error(actual, peer.run(None, feed))])
    from_torch, from_peer = worst = np.max(errors, axis=0)
    return bool((worst <= TOLERANCE).all()), f"{len(errors):6} {seconds:7.1f} s {from_torch:9.1e} {from_peer:13.1e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=f"among {', '.join(MODELS)}")
    parser.add_argument("--exporter", action="append", choices=EXPORTERS)
    options = parser.parse_args()

    print(f"{'model':16} {'exporter':19} {'weights':10} shapes   compile   PyTorch  ONNX Runtime")
    failures = 0
    for model in (MODELS[name] for name in options.models):
        for exporter in (each for each in model.exporters if each in (options.exporter or EXPORTERS)):
            try:
                matches, row = check(model, exporter)
            except relaxc.Error as refusal:
                matches, row = False, str(refusal)
            failures += not matches
            weights = model.weights_path().read_text()
            print(f"{model.name:16} {exporter:19} {weights:10} {row}{'' if matches else '  FAILED'}", flush=True)
    sys.exit(f"{failures} failed" if failures else 0)


if __name__ == "__main__":
    main()
