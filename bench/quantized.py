"""Times quantised and float16 models beside the peers, and beside relaxc on the float32 model."""

import argparse
import functools
import re
import statistics
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from engines import Engine, EngineError, Load, load_onnxruntime, load_openvino, load_relaxc
from huggingface_hub import hf_hub_download
from machine import WORK_FOLDER
from models import RELAXC, TURN_SECONDS
from numpy.typing import NDArray
from real_inputs import real_feed
from zoo.catalogue import MODELS
from zoo.quantize import quantized

PEERS: dict[str, Load] = {
    "ONNX Runtime": load_onnxruntime,
    "Exact mode": functools.partial(load_onnxruntime, is_exact=True),
    "OpenVINO": load_openvino,
}
PUBLISHED = "model_quantized.onnx"
TEXT, BATCH = {"batch": 1, "sequence": 128}, {"batch": 8, "sequence": 128}
IMAGE = {"batch": 1, "height": 224, "width": 224}


@dataclass(frozen=True)
class Case:
    model: str
    form: str
    """One of the zoo's forms, the published file, or a flag, for which the peers run float32."""
    dims: dict[str, int]

    @property
    def label(self) -> str:
        shape = f" {self.dims['batch']}x{self.dims['sequence']}" if "sequence" in self.dims else ""
        return f"{self.model}{shape}, {self.form}"

    @property
    def flags(self) -> list[str]:
        return self.form.split() if self.form.startswith("--") else []

    def source(self) -> Path:
        model = MODELS[self.model]
        if self.form == PUBLISHED:
            return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{PUBLISHED}"))
        return model.path() if self.flags else quantized(model, self.form, real_feed(model, **self.dims))


CASES = [
    Case("minilm", PUBLISHED, TEXT),
    Case("minilm", PUBLISHED, BATCH),
    Case("resnet50", "QDQ", IMAGE),
    Case("mobilenetv2", "QDQ", IMAGE),
    Case("minilm", "float16", TEXT),
    Case("minilm", "MatMulNBits", TEXT),
    Case("minilm", "MatMulNBits with 8-bit activations", TEXT),
    Case("minilm", "--quantize int8", TEXT),
    Case("distilbert", "--quantize int8", TEXT),
    Case("vit", "--quantize int8", IMAGE),
    Case("minilm", "--quantize q8", TEXT),
    Case("minilm", "--quantize q4", TEXT),
    Case("resnet50", "--quantize int8", IMAGE),
    Case("resnet18", "QOperator", IMAGE),
    Case("resnext50", "signed QDQ", IMAGE),
    Case("unet", "QDQ", IMAGE | {"height": 256, "width": 256}),
    Case("deeplabv3", "signed QDQ", IMAGE | {"height": 512, "width": 512}),
    Case("distilbert", "signed QDQ", TEXT),
    Case("vit", "dynamic", IMAGE),
    Case("whisper-encoder", "dynamic", {"batch": 1}),
    Case("lstm", "dynamic", {"batch": 1, "sequence": 200}),
]


@functools.cache
def compiled(source: Path, target: str, *flags: str) -> Path:
    artifact = WORK_FOLDER / f"quantized-{compiled.cache_info().currsize}.rlx"
    command = [*RELAXC, "compile", str(source), "-o", str(artifact), "--target", target, *flags]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return artifact


def cosine(a: NDArray[Any], b: NDArray[Any]) -> float:
    x, y = a.astype(np.float64).ravel(), b.astype(np.float64).ravel()
    return float(x @ y / np.linalg.norm(x) / np.linalg.norm(y))


def measure(case: Case, options: argparse.Namespace) -> list[str]:
    model, source = MODELS[case.model], case.source()
    artifact = compiled(source, options.target, *case.flags)
    files = {"relaxc": (load_relaxc, artifact), "float32": (load_relaxc, compiled(model.path(), options.target))}
    files |= {peer: (PEERS[peer], source) for peer in options.peers}
    feed = real_feed(model, **case.dims)
    with ExitStack() as stack:
        engines, outputs = {}, {}
        for name, (load, path) in files.items():
            engine = stack.enter_context(Engine(load, options.threads))
            try:
                engine.open(path)
                outputs[name], engines[name] = engine.start_case(feed), engine
            except EngineError as error:
                if name not in PEERS:
                    raise
                print(f"{name} cannot run {case.label}: {error}", file=sys.stderr)
        turns = [{name: engine.turn(TURN_SECONDS) for name, engine in engines.items()} for _ in range(options.turns)]
    speedups = {name: statistics.median(turn[name] / turn["relaxc"] for turn in turns) for name in engines}
    judged = ["relaxc"] if case.flags else ["relaxc", options.peers[0]]
    return [
        case.label,
        f"{statistics.median(turn['relaxc'] for turn in turns) * 1e3:.1f} ms",
        *(f"{speedups[name]:.2f}x" if name in speedups else "" for name in list(files)[1:]),
        f"{artifact.stat().st_size / source.stat().st_size:.2f}",
        ", ".join(f"{cosine(outputs[name], outputs['float32']):.4f}" for name in judged if name in outputs),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the cases")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--target", default="host")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=7)
    options = parser.parse_args()
    WORK_FOLDER.mkdir(parents=True, exist_ok=True)
    heads = ["Case", "relaxc", "Its float32", *options.peers, "Size over the file's", "Cosine to float32"]
    print(f"| {' | '.join(heads)} |\n{'| --- ' * len(heads)}|")
    for case in CASES:
        if re.search(options.only, case.label):
            print(f"| {' | '.join(measure(case, options))} |", flush=True)
    for artifact in WORK_FOLDER.glob("quantized-*.rlx"):
        artifact.unlink()


if __name__ == "__main__":
    main()
