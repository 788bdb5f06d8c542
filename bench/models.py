"""Times relaxc beside its peers on the models of the zoo. Only the ratios of one run mean anything."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from chart import draw_speedups
from engines import PEERS, Engine, EngineError, load_relaxc
from machine import ROOT, WORK_FOLDER, Peak, measure_peak
from zoo.catalogue import EXPORTERS, MODELS, Feed, Model

RELAXC = [sys.executable, "-m", "relaxc"]
TURN_SECONDS = 0.3
# A process's peak memory starts at its parent's, so a small one stands between.
MEASURED = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Case:
    label: str
    dims: dict[str, int]

    @property
    def is_decoding(self) -> bool:
        return self.dims.get("past", 0) > 0


def _text(name: str, batch: int, length: int, **dims: int) -> Case:
    return Case(f"{name} {batch}x{length}", {"batch": batch, "sequence": length, **dims})


def _steps(name: str) -> list[Case]:
    return [Case(f"{name}, token after {past}", {"batch": 1, "sequence": 1, "past": past}) for past in (128, 512)]


CLASSIFIERS_AND_TRANSFORMERS = {
    "minilm": [_text("MiniLM", *shape) for shape in [(1, 16), (1, 128), (8, 128), (1, 512)]],
    "distilbert": [_text("DistilBERT", 1, 128)],
    "vit": [Case("ViT-base", {"batch": 1})],
    "whisper-encoder": [Case("Whisper-tiny encoder", {"batch": 1})],
    "resnet18": [Case("ResNet-18", {"batch": 1, "height": 224, "width": 224})],
    "resnet50": [Case("ResNet-50", {"batch": 1, "height": 224, "width": 224})],
    "mobilenetv2": [Case("MobileNetV2", {"batch": 1})],
    "distilgpt2": [_text("distilgpt2, prompt", 1, 128, past=0), *_steps("distilgpt2")],
    "smollm2": _steps("SmolLM2-135M"),
}
OTHER_ARCHITECTURES = {
    "resnext50": [Case("ResNeXt-50", {"batch": 1})],
    "deeplabv3": [Case("DeepLabV3-MobileNet 512x512", {"batch": 1, "height": 512, "width": 512})],
    "wav2vec2": [Case("wav2vec2, 4.6 s", {"batch": 1, "samples": 73600})],
    "unet": [Case("U-Net 256x256", {"batch": 1, "height": 256, "width": 256})],
    "lstm": [_text("Two-layer bidirectional LSTM", 1, 200)],
    "gru": [_text("GRU", 1, 200)],
    "detector": [Case("Detector with suppression", {})],
}
GROUPS = {"Classifiers and transformers": CLASSIFIERS_AND_TRANSFORMERS, "Other architectures": OTHER_ARCHITECTURES}
CASES = CLASSIFIERS_AND_TRANSFORMERS | OTHER_ARCHITECTURES


@dataclass(frozen=True)
class Result:
    case: Case
    times: dict[str, list[float]]
    """Of each turn, by engine."""
    share_of_peak: float

    def speedups(self, peer: str) -> list[float]:
        return [theirs / ours for ours, theirs in zip(self.times["relaxc"], self.times[peer], strict=True)]

    def row(self, peers: Sequence[str]) -> str:
        cells = [self.case.label, f"{statistics.median(self.times['relaxc']) * 1e3:.1f} ms"]
        cells.append(f"{self.share_of_peak:.0%} of {'bandwidth' if self.case.is_decoding else 'FMA'}")
        for peer in peers:
            if peer not in self.times:
                cells += ["", ""]
                continue
            ratios = self.speedups(peer)
            cells.append(f"{statistics.median(self.times[peer]) * 1e3:.1f} ms")
            cells.append(f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})")
        return f"| {' | '.join(cells)} |"


def compile_cold(source: Path, artifact: Path) -> str:
    """Compiles in a new process, and returns a row with what that took."""
    command = [*RELAXC, "compile", str(source), "-o", str(artifact)]
    seconds, kilobytes = map(float, subprocess.check_output([sys.executable, "-c", MEASURED, *command]).split())
    weights = sum(path.stat().st_size for path in source.parent.iterdir())
    return f"{seconds:.1f} s | {weights / 1e6:.0f} MB | {kilobytes * 1024 / 1e6:.0f} MB"


def count_operations(model: Model, artifact: Path, case: Case) -> int:
    with tempfile.TemporaryDirectory() as folder:
        command = [*RELAXC, "bench", str(artifact), "--trace", f"{folder}/trace.json"]
        for name, array in model.feed(**case.dims).items():
            np.save(f"{folder}/{name}.npy", array)
            command += ["--input", f"{name}={folder}/{name}.npy"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        events = json.loads(Path(folder, "trace.json").read_text())["traceEvents"]
    return sum(event["args"]["operations"] for event in events)


def check_outputs(engines: dict[str, Engine], case: Case, feed: Feed) -> None:
    """Drops the peers that cannot run the case."""
    ours = engines["relaxc"].start_case(feed)
    for peer in list(engines)[1:]:
        try:
            theirs = engines[peer].start_case(feed)
        except EngineError as error:
            print(f"{peer} cannot run {case.label}: {error}", file=sys.stderr)
            del engines[peer]
            continue
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4 * np.abs(theirs).max(), err_msg=peer)


def time_model(model: Model, artifact: Path, options: argparse.Namespace) -> Iterator[Result]:
    with ExitStack() as stack:
        engines = {"relaxc": stack.enter_context(Engine(load_relaxc, options.threads))}
        engines["relaxc"].open(artifact)
        for peer in options.peers:
            engine = stack.enter_context(Engine(PEERS[peer], options.threads))
            try:
                engine.open(model.path(options.exporter))
                engines[peer] = engine
            except EngineError as error:
                print(f"{peer} cannot load {model.name}: {error}", file=sys.stderr)
        for case in CASES[model.name]:
            check_outputs(engines, case, model.feed(**case.dims))
            operations = count_operations(model, artifact, case)
            peaks = [measure_peak(options.threads)]
            times: dict[str, list[float]] = {name: [] for name in engines}
            for _ in range(options.turns):
                for name, engine in engines.items():
                    times[name].append(engine.turn(TURN_SECONDS))
            peaks.append(measure_peak(options.threads))
            peak = Peak(*map(max, *peaks))
            rate = operations / statistics.median(times["relaxc"]) / 1e9
            # For one token, each multiplication and addition reads four bytes of a weight or of the cache.
            yield Result(case, times, 2 * rate / peak.gigabytes if case.is_decoding else rate / peak.gflops)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=["onnxruntime", "openvino"])
    parser.add_argument("--exporter", choices=EXPORTERS, default=EXPORTERS[0])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=7)
    options = parser.parse_args()

    peak = measure_peak(options.threads)
    print(f"Threads: {options.threads}. Peak: {peak.gflops:.0f} GFLOP/s, {peak.gigabytes:.0f} GB/s.\n")
    print("| Case | relaxc | Share of peak |" + "".join(f" {peer} | Speed-up |" for peer in options.peers))
    print("| --- " * (3 + 2 * len(options.peers)) + "|")
    results: list[Result] = []
    compilations = []
    for name in options.models:
        artifact = WORK_FOLDER / f"{name}.rlx"
        compilations.append(f"| {name} | {compile_cold(MODELS[name].path(options.exporter), artifact)} |")
        for result in time_model(MODELS[name], artifact, options):
            print(result.row(options.peers), flush=True)
            results.append(result)
        artifact.unlink()

    speedups = {
        peer: {
            result.case.label: statistics.median(result.speedups(peer)) for result in results if peer in result.times
        }
        for peer in options.peers
    }
    for title, group in GROUPS.items():
        labels = [case.label for cases in group.values() for case in cases]
        for peer, by_case in speedups.items():
            if ratios := [by_case[label] for label in labels if label in by_case]:
                mean = statistics.geometric_mean(ratios)
                print(f"\n{title}: geometric mean {mean:.2f}x {peer}, worst {min(ratios):.2f}x", end="")
    print("\n\n| Model | Compilation | Weights | Peak memory |\n| --- | --- | --- | --- |", *compilations, sep="\n")
    is_standard = options == parser.parse_args([])
    draw_speedups(speedups, options.threads, (ROOT / "docs" if is_standard else WORK_FOLDER) / "speedups.svg")


if __name__ == "__main__":
    main()
